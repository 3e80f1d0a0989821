package amqp

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// drainedTimeout bounds the question whether the queue is empty.
	drainedTimeout = 10 * time.Second
	// lateDeliveryWait is the time allowed for a piece that a cluster's leader has handed out and
	// the node that we talk to has yet to send.
	lateDeliveryWait = 10 * time.Millisecond
	// uncountedWait takes its place for a queue that this account may not count.
	uncountedWait = 250 * time.Millisecond
)

// consumer reads from one subscription after another. It replaces a lost one
// only when asked for a piece: a receiver that is stuck, say on a full disk,
// must not use up its pieces' delivery limit by fetching them again and again.
type consumer struct {
	queue *remoteQueue
	alive context.Context
	stop  context.CancelFunc
	// background has the goroutines that talk to the broker while the caller works.
	background sync.WaitGroup

	current     *subscription      // nil during an outage
	replacement chan *subscription // not nil during an outage
	pauses      retry.Backoff
	tuner       prefetchTuner

	peeked    *arrival // taken from the inbox, not yet returned
	delivered *arrival // the caller has its body
	lastTag   uint64
	unacked   tally
}

func (q *remoteQueue) Consumer(ctx context.Context) (queue.Consumer, error) {
	c, err := q.newConsumer(ctx)
	switch {
	case err != nil:
		return nil, err
	case q.isReply:
		return replyConsumer{c}, nil
	}
	return &mainConsumer{consumer: c, deferrals: map[string]queue.Publisher{}, recall: recall{queue: c.queue}}, nil
}

func (q *remoteQueue) newConsumer(ctx context.Context) (*consumer, error) {
	q = q.withWaits("consumer")
	c := &consumer{queue: q, tuner: prefetchTuner{prefetch: cmp.Or(q.prefetch, firstPrefetch)}, pauses: newBackoff(maxReconnectPause)}
	c.alive, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	err := q.connectFirst(ctx, func(ctx context.Context) (err error) {
		c.current, err = c.subscribe(ctx, c.tuner.prefetch, false)
		return err
	})
	if err != nil {
		c.stop()
		q.waits.Close()
		return nil, q.withConsumerRights(err)
	}
	return c, nil
}

func (c *consumer) subscribe(ctx context.Context, prefetch int, returning bool) (*subscription, error) {
	routes := c.queue.ownRoutes()
	inbox := newInbox()
	l, err := c.queue.open(ctx, routes, inbox)
	if err != nil {
		return nil, err
	}
	s := newSubscription(l, inbox, routes)
	claimed := make(chan error, 1)
	c.background.Go(func() {
		err := c.start(s, c.share(s, prefetch), returning)
		if err != nil {
			s.close()
		}
		claimed <- err
	})
	select {
	case err = <-claimed:
	case <-inbox.full: // pieces have come, so it has worked; the broker's answer waits behind them
	case <-ctx.Done():
		err = context.Cause(ctx)
		s.abort(err)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (c *consumer) start(s *subscription, prefetch int, returning bool) error {
	if !c.queue.singleActive {
		return s.subscribe(s.alive, prefetch)
	}
	return c.queue.newStandby(c.queue.options.Patient, returning).claim(s.alive, s, prefetch)
}

// resubscribe starts to replace the subscription if it has failed.
func (c *consumer) resubscribe() {
	if c.current == nil || c.current.alive.Err() == nil {
		return
	}
	c.queue.log().Warn("lost the broker; reconnecting", "reason", context.Cause(c.current.alive).Error())
	replacement := make(chan *subscription, 1)
	prefetch := c.tuner.prefetch
	pause := c.pauses.Next()
	c.current = nil
	c.replacement = replacement
	c.peeked = nil
	c.delivered = nil
	c.unacked = tally{} // their tags ended with the link
	c.background.Go(func() {
		defer close(replacement)
		// Both fail only on Close.
		_ = retry.Sleep(c.alive, pause)
		_ = c.queue.reconnect(c.alive, forBroker, func(ctx context.Context) error {
			s, err := c.subscribe(ctx, prefetch, true)
			if err == nil {
				c.queue.log().Info("connected to the broker again")
				replacement <- s
			}
			return err
		})
	})
}

// await reports whether c.peeked holds an arrival before the time is up.
func (c *consumer) await(ctx context.Context, wait time.Duration) (bool, error) {
	if c.alive.Err() != nil {
		return false, errClosed
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		c.resubscribe()
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if c.peeked != nil {
			return true, nil
		}
		var arrivals <-chan *arrival
		var lost <-chan struct{}
		if c.current != nil {
			arrivals = c.current.inbox.arrivals
			lost = c.current.alive.Done()
		}
		select {
		case c.peeked = <-arrivals:
		case c.current = <-c.replacement:
			c.replacement = nil
		case <-lost:
		case <-ctx.Done():
		case <-timer.C:
			if len(arrivals) == 0 && len(c.replacement) == 0 {
				return false, nil
			}
			timer.Reset(0)
		}
	}
}

func (c *consumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	c.releaseDelivered()
	if arrived, err := c.await(ctx, wait); !arrived {
		return queue.Delivery{}, cmp.Or(err, queue.ErrIdle)
	}
	return c.deliver(), nil
}

func (c *consumer) releaseDelivered() {
	if c.delivered != nil {
		c.current.inbox.release(c.delivered)
		c.delivered = nil
	}
}

// deliver returns the arrival that await has found.
func (c *consumer) deliver() queue.Delivery {
	c.delivered = c.peeked
	c.peeked = nil
	c.lastTag = c.delivered.tag
	c.unacked.add(len(c.delivered.body))
	delivery := c.delivered.delivery(c.queue.queue)
	if c.queue.prefetch == 0 && delivery.Piece != nil {
		hasChanged := c.tuner.add(weight(delivery.Piece))
		if hasChanged {
			c.resize(c.current, c.tuner.prefetch)
		}
	}
	// Ask for an Ack at half of the prefetch. The other half keeps coming while the caller syncs.
	delivery.AckNow = 2*c.unacked.pieces >= int(c.current.prefetch.Load()) || 2*c.unacked.bytes >= prefetchBytes
	return delivery
}

// resize subscribes with another prefetch, unless a standby would take over meanwhile.
func (c *consumer) resize(s *subscription, prefetch int) {
	c.background.Go(func() {
		if !c.queue.singleActive || s.wouldStayActive(s.alive) {
			_ = s.subscribe(s.alive, c.share(s, prefetch)) // a failure ends the link
		}
	})
}

func (c *consumer) Ack(context.Context) error {
	if c.alive.Err() != nil {
		return errClosed
	}
	if c.unacked.pieces > 0 {
		c.unacked = tally{}
		c.pauses.Reset()
		if err := c.current.channel.Ack(c.lastTag, true); err != nil {
			c.current.abort(c.current.explain(err))
		}
	}
	return nil
}

func (c *consumer) Drained(ctx context.Context) (bool, error) {
	if arrived, err := c.await(ctx, 0); arrived || err != nil || c.current == nil {
		return false, err
	}
	s := c.current
	answer := make(chan bool, 1)
	c.background.Go(func() { answer <- s.isEmpty() })
	select {
	case c.peeked = <-s.inbox.arrivals:
	case <-time.After(drainedTimeout):
	case <-ctx.Done():
	case empty := <-answer:
		if empty {
			arrived, err := c.await(ctx, lateDeliveryWait)
			return !arrived && err == nil && c.current == s, err
		}
	}
	return false, ctx.Err()
}

func (c *consumer) Close() error {
	c.stop()
	if c.current != nil {
		c.current.leave()
	}
	if c.replacement != nil {
		if s := <-c.replacement; s != nil {
			s.leave()
		}
	}
	c.background.Wait()
	c.queue.waits.Close()
	c.current = nil
	c.replacement = nil
	c.peeked = nil
	c.delivered = nil
	return nil
}
