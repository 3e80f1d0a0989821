package receive

import (
	"context"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// subscribers returns those that the options ask for.
func (r *Receiver) subscribers() []subscriber {
	all := []subscriber{&feed{storedName: "receipts", wants: receipt.IsOwed, send: r.sendReceipts}}
	if r.Sink() != nil {
		all = append(all, &feed{storedName: "events", wants: isEvent, send: r.writeEvents})
	}
	if len(r.options.OnArrival) > 0 {
		all = append(all, &arrivals{run: r.runCommand, retries: r.isDaemon()})
	}
	return all
}

func isEvent(outcome aggregator.Outcome) bool {
	return !outcome.Repeat && eventKinds[outcome.Kind] != ""
}

func (r *Receiver) writeEvents(ctx context.Context, outcomes []aggregator.Outcome) error {
	events := make([]report.Event, len(outcomes))
	for i, outcome := range outcomes {
		events[i] = r.event(outcome)
	}
	return r.Record(ctx, retry.Always, events...)
}
