package receive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
)

// A receipt that cannot be sent for this long is dropped, so that it holds up no
// other. Its sender asks again.
const receiptPatience = time.Minute

func (r *Receiver) subscribe() {
	r.outbox.all = []*subscriber{{name: "receipts", wants: receipt.IsOwed, hear: r.sendReceipts}}
	if r.Sink() != nil {
		wants := func(o aggregator.Outcome) bool { return !o.Repeat && eventKinds[o.Kind] != "" }
		r.outbox.all = append(r.outbox.all, &subscriber{name: "events", wants: wants, hear: r.writeEvents})
	}
	if len(r.options.OnArrival) > 0 {
		r.outbox.arrivals = &arrivals{run: r.runCommand, retries: r.isDaemon()}
	}
}

func (r *Receiver) sendReceipts(ctx context.Context, outcomes []aggregator.Outcome, heard func(aggregator.Outcome)) error {
	byToken := map[string][]*message.Piece{}
	for _, outcome := range outcomes {
		var url string
		if r.place.Destination() != nil && r.options.Table == nil && outcome.Kind == aggregator.Landed {
			url = r.place.Locate(outcome.Name)
		}
		piece, err := receipt.Piece(outcome, url, r.keys)
		if err != nil {
			r.Remark(r.event(outcome), "no receipt goes out for %s: %v", outcome.Properties.TargetName, err)
			continue
		}
		byToken[outcome.Properties.ReplyTo] = append(byToken[outcome.Properties.ReplyTo], piece)
	}
	for token, pieces := range byToken {
		began := time.Now()
		mayPass := func(err error) bool { return !errors.Is(err, fs.ErrPermission) && time.Since(began) < receiptPatience }
		waiter := retry.Waiter{Log: r.Log, For: "the queue of receipts"}
		err := waiter.While(ctx, mayPass, func() error { return carrier.PublishOnce(ctx, r.queue.Replies(token), pieces) })
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.Log.Warn(fmt.Sprintf("%s could not be sent: %v", report.Count(int64(len(pieces)), "receipt"), err))
			// It stays a problem until a receipt goes out.
			r.Problems.Open(health.Problem{Kind: health.Waiting, Subject: waiter.For, Text: "receipts cannot be sent: " + err.Error()})
		} else {
			r.Problems.Close(health.Waiting, waiter.For)
		}
	}
	heard(outcomes[len(outcomes)-1])
	return nil
}

func (r *Receiver) writeEvents(ctx context.Context, outcomes []aggregator.Outcome, heard func(aggregator.Outcome)) error {
	list := make([]report.Event, len(outcomes))
	for i, outcome := range outcomes {
		list[i] = r.event(outcome)
	}
	if err := r.Record(ctx, retry.Always, list...); err != nil {
		return err
	}
	heard(outcomes[len(outcomes)-1])
	return nil
}
