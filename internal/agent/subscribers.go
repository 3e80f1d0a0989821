package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// A receipt that cannot be sent for this long is dropped, so that it holds up no
// other. Its sender asks again.
const receiptPatience = time.Minute

var eventNames = map[aggregator.Kind]string{
	aggregator.Landed:     "wholeFileProcessed",
	aggregator.Skipped:    "fileSkipped",
	aggregator.Damaged:    "pieceRefused",
	aggregator.Refused:    "transferRefused",
	aggregator.Superseded: "transferSuperseded",
	aggregator.Expired:    "transferExpired",
	aggregator.Stalled:    "transferStalled",
}

func (r *Receiver) subscribe() {
	r.outbox.all = []*subscriber{{name: "receipts", wants: receipt.IsOwed, hear: r.sendReceipts}}
	if r.events != nil {
		wants := func(o aggregator.Outcome) bool { return !o.Repeat && eventNames[o.Kind] != "" }
		r.outbox.all = append(r.outbox.all, &subscriber{name: "events", wants: wants, hear: r.writeEvents})
	}
	if len(r.settings.OnArrival) > 0 {
		r.outbox.arrivals = &arrivals{run: r.runCommand, retries: r.finish == nil}
	}
}

func (r *Receiver) sendReceipts(ctx context.Context, outcomes []aggregator.Outcome, heard func(aggregator.Outcome)) error {
	byToken := map[string][]*message.Piece{}
	for _, outcome := range outcomes {
		var url string
		if r.landing.destination != nil && r.settings.Table == nil && outcome.Kind == aggregator.Landed {
			url = r.landing.locate(outcome.Name)
		}
		piece, err := receipt.Piece(outcome, url, r.keys)
		if err != nil {
			r.warn("no receipt goes out for %s: %v", outcome.Properties.TargetName, err)
			continue
		}
		byToken[outcome.Properties.ReplyTo] = append(byToken[outcome.Properties.ReplyTo], piece)
	}
	for token, pieces := range byToken {
		began := time.Now()
		mayPass := func(err error) bool { return !errors.Is(err, fs.ErrPermission) && time.Since(began) < receiptPatience }
		waiter := retry.Waiter{Log: r.waits, For: "the queue of receipts"}
		err := waiter.While(ctx, mayPass, func() error { return publishOnce(ctx, r.queue.Replies(token), pieces) })
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.warn("%s could not be sent: %v", counted(int64(len(pieces)), "receipt"), err)
			// It stays a problem until a receipt goes out.
			r.problems.Open(health.Problem{Kind: health.Waiting, Subject: waiter.For, Text: "receipts cannot be sent: " + err.Error()})
		} else {
			r.problems.Close(health.Waiting, waiter.For)
		}
	}
	heard(outcomes[len(outcomes)-1])
	return nil
}

func publishOnce(ctx context.Context, q queue.Queue, pieces []*message.Piece) error {
	publisher, err := q.Publisher(ctx)
	if err != nil {
		return err
	}
	defer publisher.Close()
	return queue.PublishAll(ctx, publisher, pieces...)
}

func (r *Receiver) event(outcome aggregator.Outcome) events.Event {
	head := outcome.Properties
	event := events.Event{
		Event: eventNames[outcome.Kind], ID: outcome.ID, Time: outcome.Time, TransferID: head.TransferID,
		TargetName: head.TargetName, SourceHost: head.SourceHost, KeyID: outcome.KeyID, Reason: cmp.Or(outcome.Reason, outcome.Shortfall), Missing: outcome.Missing,
		Checksum:          cmp.Or(outcome.Details[detailChecksum], outcome.Checksum),
		ChecksumAlgorithm: cmp.Or(outcome.Details[detailAlgorithm], outcome.ChecksumAlgorithm),
		Details:           map[string]events.Detail{},
	}
	if head.TargetName != "" {
		info := fileinfo.Get(head)
		if head.FileSize == nil {
			info.Size = outcome.Size
		}
		event.SourceFileInfo = &info
	}
	if outcome.Name != "" {
		event.TargetFileInfo = &events.Target{Path: r.landing.locate(outcome.Name), Filename: path.Base(outcome.Name), Size: outcome.Size}
	}
	if outcome.Kind == aggregator.Landed && head.IsFolder() {
		event.Event = "folderCreated"
	}
	for name, value := range map[string]string{"wantedName": outcome.Wanted, "replaced": outcome.Replaced} {
		if value != "" {
			event.Details[name] = events.Detail(value)
		}
	}
	if outcome.IsIdentical {
		event.Details["identical"] = "true"
	}
	for name, value := range outcome.Details {
		if !isLandingDetail(name) {
			event.Details[name] = events.Detail(value)
		}
	}
	return event
}

func (r *Receiver) emit(ctx context.Context, list ...events.Event) error {
	waiter := retry.Waiter{Log: r.waits, For: "the events to be written"}
	return waiter.Until(ctx, func() error { return r.events.Write(ctx, list...) })
}

func (r *Receiver) writeEvents(ctx context.Context, outcomes []aggregator.Outcome, heard func(aggregator.Outcome)) error {
	list := make([]events.Event, len(outcomes))
	for i, outcome := range outcomes {
		list[i] = r.event(outcome)
	}
	if err := r.emit(ctx, list...); err != nil {
		return err
	}
	heard(outcomes[len(outcomes)-1])
	return nil
}
