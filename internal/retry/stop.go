package retry

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// StopGrace is how long a stopping agent has to record and acknowledge what it holds.
const StopGrace = 5 * time.Second

// WithGrace returns a context that ends StopGrace after its parent, or by cancel.
func WithGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(StopGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// Always takes every error to be worth waiting out.
func Always(error) bool { return true }

// WorthWaiting says which errors an agent waits out: a full disk always, and in a daemon all.
func WorthWaiting(isDaemon bool) func(error) bool {
	if isDaemon {
		return Always
	}
	return durable.IsFull
}
