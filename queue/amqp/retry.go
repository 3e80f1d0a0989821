package amqp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// Unless the queue is patient, a first connection starts no new try after
	// firstTries, and breaks off the last one at firstTimeout.
	firstTries   = 5 * time.Second
	firstTimeout = 25 * time.Second

	maxReconnectPause = 3 * time.Second
)

// connectFirst makes the first connection. It gives up at once on a refusal, and after
// a few seconds on any other error unless the queue is patient.
func (q *remoteQueue) connectFirst(ctx context.Context, connect func(context.Context) error) error {
	if q.invalid != nil {
		return q.invalid
	}
	bounded := ctx
	started := time.Now()
	if !q.options.Patient {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeoutCause(ctx, firstTimeout, fmt.Errorf("no answer within %v", firstTimeout))
		defer cancel()
	}
	err := q.keepTrying(bounded, forBroker, connect, func(err error) bool {
		isOutOfTime := !q.options.Patient && time.Since(started) > firstTries
		return isFinal(err) || isOutOfTime
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case isFinal(err):
		return fmt.Errorf("%s: %w", q, err)
	}
	return fmt.Errorf("cannot reach the broker at %s: %w", q, err)
}

// isFinal reports whether a first connection would fail in the same way again.
func isFinal(err error) bool { return isRefusal(err) || errors.Is(err, queue.ErrBusy) }

// reconnect tries until the context ends, even after a refusal. Settings that worked once
// may work again, as when a password is being changed.
func (q *remoteQueue) reconnect(ctx context.Context, what string, connect func(context.Context) error) error {
	return q.keepTrying(ctx, what, connect, func(error) bool { return false })
}

func (q *remoteQueue) keepTrying(ctx context.Context, what string, connect func(context.Context) error, giveUp func(error) bool) error {
	defer q.waits.GiveUp(what)
	pauses := newBackoff(maxReconnectPause)
	for {
		err := connect(ctx)
		if err == nil {
			q.waits.Over(what)
			return nil
		}
		if ctx.Err() != nil || giveUp(err) {
			return err
		}
		q.waits.Report(what, err)
		if retry.Sleep(ctx, pauses.Next()) != nil {
			return err
		}
	}
}

// newBackoff gives the pauses between tries at the broker.
func newBackoff(longest time.Duration) retry.Backoff {
	return retry.Backoff{First: 20 * time.Millisecond, Longest: longest, Jitter: true}
}
