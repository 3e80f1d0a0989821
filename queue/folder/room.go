package folder

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	// Other senders fill the folder too, so a measurement goes stale.
	measureEvery = 100 * time.Millisecond
	// A receiver that keeps up makes room sooner than this, and needs no mention.
	reportAfter = time.Second
)

// room keeps the bytes in the folder under a limit.
type room struct {
	limit  int64
	waits  *waits.Set
	what   string
	queued int64 // as last measured, and what was added since
	stale  time.Time
}

func (r *room) await(ctx context.Context, size int64, measure func() (int64, error)) error {
	fits := func() bool { return r.queued == 0 || r.queued+size <= r.limit }
	isKnownToFit := func() bool { return fits() && time.Now().Before(r.stale) }
	if r.limit == 0 || isKnownToFit() {
		r.queued += size
		return nil
	}
	defer r.waits.GiveUp(r.what)
	began := time.Now()
	for {
		start := time.Now()
		var err error
		r.queued, err = measure()
		// A folder of many small pieces is measured less often.
		rest := 10 * time.Since(start)
		r.stale = time.Now().Add(max(measureEvery, rest))
		if err == nil && fits() {
			r.queued += size
			r.waits.Over(r.what)
			return nil
		}
		if err == nil {
			err = fmt.Errorf("it is full: it holds %s, and %s is %s",
				humanize.IBytes(uint64(r.queued)), optionname.Of("max-queued"), humanize.IBytes(uint64(r.limit)))
		}
		waited := time.Since(began)
		if waited > reportAfter {
			r.waits.Report(r.what, err)
		}
		if err := retry.Sleep(ctx, max(rest, min(waited/4, pollEvery), 5*time.Millisecond)); err != nil {
			return err
		}
	}
}
