package repair

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/carrier"
)

// takeReceiptsWhenFull has a run take its receipts off a disk that is full, and not only
// at its end. The receipts of small files can fill a disk that their pieces have left.
func (r *Repairer) takeReceiptsWhenFull() {
	if r.job.Options.KeepsWatching() { // it listens all the time
		return
	}
	for _, q := range r.job.Queues {
		q.WhenFull = func(ctx context.Context) {
			consumer, err := q.Replies(r.job.Stored.Token).Consumer(ctx)
			if err != nil {
				return
			}
			defer consumer.Close()
			_ = carrier.ReadReplies(ctx, consumer, true, r.takeReceipts) // the end of the run reports what fails
		}
	}
}
