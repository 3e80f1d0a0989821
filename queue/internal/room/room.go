// Package room makes a publisher wait while its queue holds too many bytes.
package room

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

// A receiver that keeps up makes room sooner than this, and needs no mention.
const reportAfter = time.Second

// Room keeps the bytes in a queue under a limit. It is for one goroutine.
type Room struct {
	// Limit is the most bytes, or 0 for any number.
	Limit int64
	// Waits gets the wait, under the name What.
	Waits *waits.Set
	What  string
	// Fresh is how long a measurement holds, since other senders fill the queue too.
	Fresh time.Duration
	// A full queue is measured after pauses that grow from Shortest to Longest.
	Shortest, Longest time.Duration
	// IsFinal, if set, tells the failures of a measurement that waiting cannot cure.
	IsFinal func(error) bool

	queued int64 // as last measured, and what was added since
	stale  time.Time
}

// Await returns once size more bytes fit, or the queue is empty.
func (r *Room) Await(ctx context.Context, size int64, measure func() (int64, error)) error {
	fits := func() bool { return r.queued == 0 || r.queued+size <= r.Limit }
	isKnownToFit := func() bool { return fits() && time.Now().Before(r.stale) }
	if r.Limit == 0 || isKnownToFit() {
		r.queued += size
		return nil
	}
	defer r.Waits.GiveUp(r.What)
	began := time.Now()
	for {
		start := time.Now()
		var err error
		r.queued, err = measure()
		var rest time.Duration
		if err == nil {
			rest = 10 * time.Since(start) // a queue of many small pieces is measured less often
		}
		r.stale = time.Now().Add(max(r.Fresh, rest))
		switch {
		case err == nil && fits():
			r.queued += size
			r.Waits.Over(r.What)
			return nil
		case err == nil:
			err = fmt.Errorf("it is full: it holds %s, and %s is %s",
				humanize.IBytes(uint64(r.queued)), optionname.Of("max-queued"), humanize.IBytes(uint64(r.Limit)))
		case r.IsFinal != nil && r.IsFinal(err):
			return fmt.Errorf("measuring the queue for %s: %w", optionname.Of("max-queued"), err)
		}
		waited := time.Since(began)
		if waited > reportAfter {
			r.Waits.Report(r.What, err)
		}
		if err := retry.Sleep(ctx, max(rest, min(waited/4, r.Longest), r.Shortest)); err != nil {
			return err
		}
	}
}
