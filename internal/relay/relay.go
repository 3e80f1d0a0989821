// Package relay moves pieces from one queue to another, and their receipts back.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/queue"
)

// Relay moves pieces, as they are, from one queue to another.
type Relay struct {
	*report.Reporter
	from, to carrier.Queue
	once     bool
	receipts *receiptRelay // nil for a replay

	consumer  queue.Consumer
	publisher queue.Publisher
	unacked   int64
	moved     int64
	mu        sync.Mutex
	stuck     []stuckPiece
}

// stuckPiece cannot be passed on.
type stuckPiece struct {
	origin string
	reason error
}

// Options are the settings of a relay. Each is the flag of the relay command that has its name.
type Options struct {
	From, To string
	State    string
	Once     bool
}

// Validate checks what no single option can show, and fills in State.
func (o *Options) Validate() error {
	err := errors.Join(
		option.Require("from", o.From != "", "the queue to take pieces from"),
		option.Require("to", o.To != "", "the queue to put them in"),
	)
	if err != nil {
		return err
	}
	if filepath.Clean(o.From) == filepath.Clean(o.To) {
		return option.Errorf("to", o.To, "it is the queue that pieces are taken from")
	}
	return option.SettleState(&o.State)
}

// New checks the options, and connects nowhere.
func New(options Options, output report.Output) (r *Relay, err error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	r = &Relay{once: options.Once}
	if r.Reporter, err = report.New(output, ""); err != nil {
		return nil, err
	}
	queueOptions := queue.Options{Logger: r.Log, Patient: !options.Once}
	if r.from, err = carrier.Open(options.From, queueOptions); err != nil {
		return nil, &option.Error{Key: "from", Err: err}
	}
	if r.to, err = carrier.Open(options.To, queueOptions); err != nil {
		return nil, &option.Error{Key: "to", Err: err}
	}
	if r.from.Is(r.to) {
		return nil, option.Errorf("to", "", "--from and --to are the same queue, %s", r.from)
	}
	// The sender of what was set aside listens beside the queue that it is replayed to.
	isReplay := filepath.Base(filepath.Dir(r.from.Folder)) == aggregator.StateFolder
	if !isReplay {
		r.receipts = newReceiptRelay(r, options.State)
	}
	return r, nil
}

// Run removes a piece from the first queue only once the second has confirmed it.
func (r *Relay) Run(ctx context.Context) (err error) {
	if r.publisher, err = r.to.Publisher(ctx); err != nil {
		return err
	}
	defer r.publisher.Close()
	if r.consumer, err = r.from.Consumer(ctx); err != nil {
		return err
	}
	defer r.consumer.Close()
	stop, err := r.receipts.start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	defer r.reportMoved()
	for {
		wait := time.Minute
		if r.unacked > 0 || r.once {
			wait = 10 * time.Millisecond
		}
		delivery, err := r.consumer.Next(ctx, wait)
		switch {
		case err == nil:
			err = r.pass(ctx, delivery)
		case !errors.Is(err, queue.ErrIdle):
		case r.unacked > 0:
			err = r.commit(ctx)
		default:
			var drained bool
			if drained, err = r.consumer.Drained(ctx); err == nil && drained && r.once {
				return cmp.Or(r.receipts.carryAll(ctx), r.Verdict())
			}
		}
		if err != nil {
			return err
		}
	}
}

func (r *Relay) pass(ctx context.Context, delivery queue.Delivery) error {
	r.unacked++
	done := func(err error) {
		if err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.stuck = append(r.stuck, stuckPiece{delivery.Origin, err})
		}
	}
	if delivery.Piece == nil {
		done(delivery.Err)
	} else if err := r.publisher.Publish(ctx, delivery.Piece, done); err != nil {
		return err
	} else {
		r.AddBytes(int64(len(delivery.Piece.Body)))
		r.receipts.note(delivery.Piece)
	}
	if delivery.AckNow {
		return r.commit(ctx)
	}
	return nil
}

func (r *Relay) commit(ctx context.Context) error {
	if err := cmp.Or(r.receipts.record(ctx), r.publisher.Flush(ctx)); err != nil {
		return err
	}
	for _, piece := range r.stuck {
		// A broker has no way to keep one piece back and give the next.
		folder, canLeave := r.consumer.(queue.Leaver)
		if !canLeave {
			return fmt.Errorf("%s cannot be relayed, and stays in %s with the pieces after it: %w", piece.origin, r.from, piece.reason)
		}
		folder.Leave(piece.origin)
		event := report.Event{Kind: report.PieceRefused, Queue: r.from.String(), Reason: piece.reason.Error(), ReasonCode: fault.BadPiece}
		r.Fail(event, "%s cannot be relayed, and stays in %s: %v", piece.origin, r.from, piece.reason)
	}
	r.moved += r.unacked - int64(len(r.stuck))
	r.unacked = 0
	r.stuck = nil
	return r.consumer.Ack(ctx)
}

func (r *Relay) reportMoved() {
	event := report.Event{Kind: report.PiecesRelayed, Queue: r.to.String()}
	event.Details = map[string]report.Detail{"pieces": report.Detail(strconv.FormatInt(r.moved, 10))}
	r.Done(event, "relayed %s from %s to %s", report.Count(r.moved, "piece"), r.from, r.to)
}

// Moved counts the pieces that were passed on. Call it after Run.
func (r *Relay) Moved() int64 { return r.moved }
