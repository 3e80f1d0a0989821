package receive

import (
	"context"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// subscribers returns those that the options ask for. The history and the event log have a
// feed each, so that one that fails does not hold up the other.
func (r *Receiver) subscribers() []subscriber {
	r.KeepHistory(history.Of(r.stateFolder(), history.Receiver, r.options.Label))
	all := []subscriber{
		&feed{storedName: "receipts", wants: receipt.IsOwed, send: r.sendReceipts},
		&feed{storedName: "history", wants: isEvent, begin: r.beginHistory, send: r.writeHistory},
	}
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

func (r *Receiver) beginHistory() { history.Begin(r.stateFolder()) }

func (r *Receiver) writeHistory(ctx context.Context, outcomes []aggregator.Outcome) error {
	return r.WriteHistory(ctx, retry.Always, r.eventsOf(outcomes)...)
}

func (r *Receiver) writeEvents(ctx context.Context, outcomes []aggregator.Outcome) error {
	return r.WriteEventLog(ctx, retry.Always, r.eventsOf(outcomes)...)
}

func (r *Receiver) eventsOf(outcomes []aggregator.Outcome) []report.Event {
	events := make([]report.Event, len(outcomes))
	for i, outcome := range outcomes {
		events[i] = r.event(outcome)
		events[i].StartTime = outcome.Properties.StartTime.UTC()
	}
	return events
}
