// Package gather moves the events that agents have sent to a queue into one history.
package gather

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// An event waits this long for another to share its sync, and a batch at most longestBatch.
	linger       = 10 * time.Millisecond
	longestBatch = 500 * time.Millisecond
	largestBatch = 4 << 20 // bytes
)

// Options are the flags of the gather command.
type Options struct {
	From, State string
	Once        bool
}

type gatherer struct {
	*report.Reporter
	options  Options
	from     carrier.Queue
	consumer queue.Consumer
	history  *history.Log

	// The batch is what was taken since the last acknowledgement.
	batch      []history.Entry
	batchBytes int
	batchBegan time.Time
	gathered   int64
}

// Run gathers until the context ends, or with Once until the queue is empty. An event leaves
// the queue only once the history has it, and what is no event never does.
func Run(ctx context.Context, options Options, output report.Output) (err error) {
	g := &gatherer{options: options, history: history.Open(options.State)}
	defer g.history.Close()
	if g.Reporter, err = report.New(output, ""); err != nil {
		return err
	}
	if g.from, err = carrier.Open(options.From, queue.Options{Logger: g.Log, Patient: !options.Once}); err != nil {
		return err
	}
	if err := durable.MkdirAll(options.State, 0o700); err != nil {
		return err
	}
	if _, err := g.history.Last(ctx); err != nil {
		return err
	}
	if g.consumer, err = g.from.Consumer(ctx); err != nil {
		return err
	}
	defer g.consumer.Close()
	defer func() {
		g.Summary("gathered %s from %s into %s", report.Count(g.gathered, "event"), g.from, g.history.Path())
	}()
	for {
		isDrained, err := g.advance(ctx)
		if err != nil {
			return err
		}
		if isDrained && options.Once {
			return g.Verdict()
		}
	}
}

// advance takes the next event, or commits the batch if none comes.
func (g *gatherer) advance(ctx context.Context) (isDrained bool, err error) {
	isInBatch := !g.batchBegan.IsZero()
	wait := time.Minute
	if isInBatch || g.options.Once {
		wait = linger
	}
	delivery, err := g.consumer.Next(ctx, wait)
	switch {
	case err == nil:
		return false, g.take(ctx, delivery)
	case !errors.Is(err, queue.ErrIdle):
		return false, err
	case isInBatch:
		return false, g.commit(ctx)
	}
	return g.consumer.Drained(ctx)
}

func (g *gatherer) take(ctx context.Context, delivery queue.Delivery) error {
	if g.batchBegan.IsZero() {
		g.batchBegan = time.Now()
	}
	entry, err := entryOf(delivery)
	if err != nil {
		if err := g.leave(ctx, delivery, err); err != nil {
			return err
		}
	} else {
		g.batch = append(g.batch, entry)
		g.batchBytes += len(delivery.Piece.Body)
	}
	if delivery.AckNow || g.batchBytes >= largestBatch || time.Since(g.batchBegan) >= longestBatch {
		return g.commit(ctx)
	}
	return nil
}

// leave keeps an item in the queue, since it may be a part of a file. It fails on a broker,
// which cannot keep one back and give the next.
func (g *gatherer) leave(ctx context.Context, delivery queue.Delivery, reason error) error {
	leaver, canLeave := g.consumer.(queue.Leaver)
	if !canLeave {
		stuck := fmt.Errorf("%s is no event, and stays in %s with all after it (give events a queue of their own): %w", delivery.Origin, g.from, reason)
		return errors.Join(stuck, g.store(ctx))
	}
	leaver.Leave(delivery.Origin)
	event := report.Event{Kind: report.PieceRefused, Queue: g.from.String(), Reason: reason.Error(), ReasonCode: fault.BadPiece}
	g.Fail(event, "%s is no event, and stays in %s: %v", delivery.Origin, g.from, reason)
	return nil
}

func (g *gatherer) store(ctx context.Context) error {
	waiter := retry.Waiter{Log: g.Log, For: "the history to be written"}
	err := waiter.While(ctx, retry.WorthWaiting(!g.options.Once), func() error { return g.history.Add(ctx, g.batch...) })
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	g.gathered += int64(len(g.batch))
	g.batch = nil
	g.batchBytes = 0
	g.batchBegan = time.Time{}
	return nil
}

func (g *gatherer) commit(ctx context.Context) error {
	if err := g.store(ctx); err != nil {
		return err
	}
	return g.consumer.Ack(ctx)
}

func entryOf(delivery queue.Delivery) (entry history.Entry, err error) {
	p := delivery.Piece
	if p == nil {
		return entry, delivery.Err
	}
	if err := p.Validate(); err != nil {
		return entry, err
	}
	isEvent := json.Unmarshal(p.Body, &entry.Event) == nil && entry.Kind != "" && entry.ID == p.TransferID && p.TargetName == report.PieceName(entry.Event)
	if !isEvent {
		return entry, fmt.Errorf("it is a piece of %.200q", p.TargetName)
	}
	if _, err := entry.Time.UTC().MarshalJSON(); err != nil || entry.Time.IsZero() {
		return entry, errors.New("it has no valid time")
	}
	entry.AgentHost, _ = p.Extra[report.AgentHostProperty].(string)
	entry.Role, _ = p.Extra[report.AgentRoleProperty].(string)
	entry.Label, _ = p.Extra[report.AgentLabelProperty].(string)
	return entry, nil
}
