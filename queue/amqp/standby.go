package amqp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	// busyGrace lets the broker notice that the previous receiver has gone.
	busyGrace       = 3 * time.Second
	maxStandbyPause = time.Second
	// staleAfter is how long a consumer may leave a queue unchanged before a
	// receiver that is reconnecting takes it for its own lost subscription.
	staleAfter = 10 * time.Second
)

var errContended = errors.New("another receiver subscribed at the same moment")

// standby waits for a queue's consumer to leave. It polls rather than wait as
// the broker's inactive consumer: AMQP does not say when that wait is over, and an existing
// queue may let all its consumers be active.
type standby struct {
	daemon    bool
	returning bool // this receiver was active until it lost its connection
	since     time.Time
	pauses    retry.Backoff
	waits     *waits.Set

	last    queueCount
	changed time.Time
}

func (q *remoteQueue) newStandby(daemon, returning bool) *standby {
	return &standby{
		daemon: daemon, returning: returning, since: time.Now(),
		pauses: newBackoff(maxStandbyPause), waits: q.waits,
	}
}

// awaitTurn waits until the queue has no consumer, and returns the count that showed it.
func (b *standby) awaitTurn(ctx context.Context, s *subscription) (queueCount, error) {
	for {
		found, err := s.countQueues(ctx)
		if err != nil || found.mostConsumers == 0 || b.isConsumerStale(found) {
			return found, err
		}
		if time.Since(b.since) > busyGrace {
			if !b.daemon && !b.returning {
				return found, queue.ErrBusy
			}
			b.waits.Report(forTurn, fmt.Errorf("%w, so this one is a standby", queue.ErrBusy))
			b.waits.Over(forBroker) // it has answered
		}
		if retry.Sleep(ctx, b.pauses.Next()) != nil {
			return found, context.Cause(ctx)
		}
	}
}

// isConsumerStale reports whether the queue's consumer seems to be this receiver's own, from
// before it lost its connection. A quorum queue without x-single-active-consumer counts
// the consumers of a dead node until that node is back.
func (b *standby) isConsumerStale(found queueCount) bool {
	if found != b.last {
		b.last = found
		b.changed = time.Now()
	}
	canWait := b.daemon && found.ready == 0 // so there is no need to guess
	return b.returning && !canWait && time.Since(b.changed) > staleAfter
}

// claim subscribes as the only consumer. Of two that do so at once, both back
// off, or else the broker serves one alone: a quorum queue with a single active
// consumer does not count the other.
func (b *standby) claim(ctx context.Context, s *subscription, prefetch int) error {
	if s.queueLookDenied != nil {
		return s.subscribe(ctx, prefetch) // it cannot count, so the broker must keep the consumers apart
	}
	before, err := b.awaitTurn(ctx, s)
	if err != nil {
		return err
	}
	s.readyAtStart.Store(int64(before.ready))
	if err := s.subscribe(ctx, prefetch); err != nil {
		return err
	}
	after, err := s.countQueues(ctx)
	switch {
	case err != nil:
		return err
	case after.mostConsumers > before.mostConsumers+1:
		return errContended
	}
	b.waits.Over(forTurn)
	return nil
}
