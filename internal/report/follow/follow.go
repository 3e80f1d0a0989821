// Package follow has what the readers that keep up with an agent's history share: a position in
// it, a file for their state, and the loop that runs them beside the agent.
package follow

import (
	"context"
	"errors"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const (
	interval = 500 * time.Millisecond
	// A step that fails is tried again after a pause that doubles up to this.
	longestPause = time.Minute
)

// Step does what is due. The last one follows the agent's end, and puts nothing off.
type Step func(ctx context.Context, isLast bool) error

// Run repeats a step until stop is called or the context ends. While the step fails, the waiter
// shows that as a problem. If the context has not ended, stop takes a last step and returns its error.
func Run(ctx context.Context, waiter *retry.Waiter, step Step) (stop func() error) {
	try := func(isLast bool) error {
		err := step(ctx, isLast)
		switch {
		case ctx.Err() != nil || errors.Is(err, ErrNotYet):
			return nil //nolint:nilerr // neither is a failure
		case err != nil:
			waiter.Say(err)
		default:
			waiter.Over()
		}
		return err
	}
	// Stopping ends a pause, and lets a step that is under way finish.
	pauses, endPauses := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		backoff := retry.Backoff{First: time.Second, Longest: longestPause}
		for pauses.Err() == nil {
			pause := interval
			if try(false) == nil {
				backoff.Reset()
			} else {
				pause = backoff.Next()
			}
			_ = retry.Sleep(pauses, pause) // the loop's condition sees its end
		}
	}()
	return func() error {
		defer Abandon(waiter)
		endPauses()
		<-done
		if ctx.Err() == nil {
			return try(true)
		}
		return nil
	}
}

// Abandon closes a waiter's problem without calling it cured. After a reload the agent lives on,
// and the next reader may wait for something else.
func Abandon(waiter *retry.Waiter) {
	waiter.Log.Debug("no longer waiting for "+waiter.For, health.About(waiter.For))
}
