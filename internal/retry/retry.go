// Package retry paces the attempts of an agent that waits for something, and
// logs why it waits without flooding the log.
package retry

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
)

const remindEvery = time.Minute

// Waiter tracks one wait. Its zero value, with Log and For set, is ready.
type Waiter struct {
	Log *slog.Logger
	For string // what is waited for, such as "the queue /srv/q"

	backoff Backoff
	logged  time.Time
}

// Say logs the cause, at most once a minute. It is an open problem until Over.
func (w *Waiter) Say(cause error) {
	if time.Since(w.logged) >= remindEvery {
		w.logged = time.Now()
		w.Log.Warn(fmt.Sprintf("waiting for %s: %v", w.For, cause), health.About(w.For))
	}
}

// Wait logs the cause and pauses, longer each time.
func (w *Waiter) Wait(ctx context.Context, cause error) error {
	w.Say(cause)
	return Sleep(ctx, w.backoff.Next())
}

// Over ends the wait, if there was one.
func (w *Waiter) Over() {
	if !w.logged.IsZero() {
		w.Log.Info("done waiting for "+w.For, health.About(w.For))
	}
	w.backoff.Reset()
	w.logged = time.Time{}
}

// While repeats try for as long as its error is worth waiting for. If the context
// ends first, it returns the last try's error.
func (w *Waiter) While(ctx context.Context, isWorthWaiting func(error) bool, try func() error) error {
	for {
		err := try()
		if err == nil {
			w.Over()
			return nil
		}
		if !isWorthWaiting(err) || ctx.Err() != nil {
			return err
		}
		if w.Wait(ctx, err) != nil {
			return err
		}
	}
}

// Until repeats try until it succeeds. It fails only with the context's error.
func (w *Waiter) Until(ctx context.Context, try func() error) error {
	if w.While(ctx, func(error) bool { return true }, try) != nil {
		return ctx.Err()
	}
	return nil
}

// Sleep pauses, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
