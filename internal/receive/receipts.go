package receive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// A receipt that cannot be sent for this long is dropped, so that it holds up no
// other. Its sender asks again.
const receiptPatience = time.Minute

func (r *Receiver) sendReceipts(ctx context.Context, outcomes []aggregator.Outcome) error {
	byToken := map[string][]*message.Piece{}
	for _, outcome := range outcomes {
		piece, err := receipt.Piece(outcome, r.storeURL(outcome), r.keys)
		if err != nil {
			r.Remark(r.event(outcome), "no receipt goes out for %s: %v", outcome.Properties.TargetName, err)
			continue
		}
		token := outcome.Properties.ReplyTo
		byToken[token] = append(byToken[token], piece)
	}
	for token, receipts := range byToken {
		r.publishReceipts(ctx, token, receipts)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// storeURL returns where a file has landed, if that is in a store.
func (r *Receiver) storeURL(outcome aggregator.Outcome) string {
	isStore := r.place.Destination() != nil && r.options.Table == nil
	if isStore && outcome.Kind == aggregator.Landed {
		return r.place.Locate(outcome.Name)
	}
	return ""
}

// publishReceipts sends one sender's receipts. A failure stays a problem until a receipt goes out.
func (r *Receiver) publishReceipts(ctx context.Context, token string, receipts []*message.Piece) {
	began := time.Now()
	isWorthWaiting := func(err error) bool {
		// The driver has waited for room already, and another try would repeat the receipts that found some.
		isFinal := errors.Is(err, fs.ErrPermission) || errors.Is(err, queue.ErrReadOnly) || durable.IsFull(err)
		return !isFinal && time.Since(began) < receiptPatience
	}
	waiter := retry.Waiter{Log: r.Log, For: "the queue of receipts"}
	err := waiter.While(ctx, isWorthWaiting, func() error { return carrier.PublishOnce(ctx, r.queue.Replies(token), receipts) })
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, queue.ErrReadOnly): // nothing is wrong, and the driver has said it
		waiter.Over()
	case durable.IsFull(err):
		r.Log.Warn(fmt.Sprintf("some receipts did not fit on the disk of %s: their sender will ask for them again", r.queue))
	case err != nil:
		r.Log.Warn(fmt.Sprintf("%s could not be sent: %v", report.Count(int64(len(receipts)), "receipt"), err))
		r.Problems.Open(health.Problem{Kind: health.Waiting, Subject: waiter.For, Text: "receipts cannot be sent: " + err.Error()})
	default:
		r.Problems.Close(health.Waiting, waiter.For)
	}
}
