package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/queue"
)

// Relay moves pieces, as they are, from one queue to another.
type Relay struct {
	*reporter
	from, to queue.Queue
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

// NewRelay connects nowhere.
func NewRelay(settings *config.Relay, env Environment, once bool) (r *Relay, err error) {
	r = &Relay{once: once}
	if r.reporter, err = newReporter(env, "relay", "relay", ""); err != nil {
		return nil, err
	}
	options := queue.Options{Logger: r.waits, Patient: !once}
	if r.from, err = OpenQueue(settings.From, options); err != nil {
		return nil, err
	}
	if r.to, err = OpenQueue(settings.To, options); err != nil {
		return nil, err
	}
	if isSameQueue(r.from, r.to) {
		return nil, fmt.Errorf("--from and --to are the same queue, %s", r.from)
	}
	// The sender of what was set aside listens beside the queue that it is replayed to.
	if filepath.Base(filepath.Dir(identityOf(r.from))) != aggregator.StateFolder {
		r.receipts = newReceiptRelay(r, settings.State)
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
	defer func() { r.result("relayed %s from %s to %s", counted(r.moved, "piece"), r.from, r.to) }()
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
				return cmp.Or(r.receipts.carryAll(ctx), r.verdict(false))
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
		r.metrics.AddBytes(int64(len(delivery.Piece.Body)))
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
		r.fail("%s cannot be relayed, and stays in %s: %v", piece.origin, r.from, piece.reason)
	}
	r.moved += r.unacked - int64(len(r.stuck))
	r.unacked = 0
	r.stuck = nil
	return r.consumer.Ack(ctx)
}
