package repair

import (
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

var errNoReceipt = fault.Errorf(fault.NoReceipt, "no receipt has come")

// OverdueProblem describes a transfer whose receipt is overdue.
func OverdueProblem(t *sendstate.Transfer) health.Problem {
	text := fmt.Sprintf("no receipt has come for %s (TransferId %s) through %s: check the receiver", t.Template.SourceName, t.ID, t.Queue)
	return health.Problem{Kind: health.NoReceipt, Subject: t.ID, Text: text, Since: t.Due.UTC()}
}

// reportOverdue makes a problem and an event of each receipt that has become overdue.
func (r *Repairer) reportOverdue(ctx context.Context) error {
	j := r.job
	known := map[string]health.Problem{}
	for _, p := range j.Problems.List(health.NoReceipt) {
		known[p.Subject] = p
	}
	ids, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) ([]string, error) { return tx.Overdue(j.Stored.Run, health.MaxListed) })
	if err != nil {
		return err
	}
	var problems []health.Problem
	var events []report.Event
	for _, id := range ids {
		if p, isKnown := known[id]; isKnown {
			problems = append(problems, p)
			continue
		}
		t, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(id) })
		if err != nil {
			return err
		}
		if t == nil { // another sender has purged it
			continue
		}
		problem := OverdueProblem(t)
		event := j.TransferEvent(report.ReceiptOverdue, t, errNoReceipt)
		j.Warn(event, "%s", problem.Text)
		problems = append(problems, problem)
		events = append(events, event)
	}
	j.Problems.Replace(health.NoReceipt, problems)
	return j.Record(ctx, events...)
}

// A run that has timed out names this many of its transfers.
const maxNamed = 20

// reportTimeout returns nil if the last receipt came just in time.
func (r *Repairer) reportTimeout(ctx context.Context) error {
	j := r.job
	var count int64
	err := j.EachTransfer(ctx, sendstate.Tx.Awaiting, func(t *sendstate.Transfer) error {
		count++
		if count <= maxNamed {
			j.Remark(j.TransferEvent(report.ReceiptOverdue, t, errNoReceipt), "no receipt has come for %s (TransferId %s)", j.Input.URL(t.File), t.ID)
		}
		return nil
	})
	if err != nil || count == 0 {
		return err
	}
	return j.Timeout(", with no receipt for "+report.Count(count, "file"), "go on waiting")
}
