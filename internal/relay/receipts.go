package relay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// A relay looks for a sender's receipts at a tenth of the time since its last piece, within these bounds.
const (
	soonestReceiptLook = 100 * time.Millisecond
	latestReceiptLook  = 30 * time.Second
)

// receiptRelay carries receipts back, for the transfers that its relay has passed on. It
// keeps their ids in the state, since a receipt may come in a later run. A nil one does nothing.
type receiptRelay struct {
	*report.Reporter
	from, to queue.Queue
	isDaemon bool
	folder   string
	route    string

	passed map[sendstate.Relayed]bool // since the last record
	// state is opened only once it is needed.
	state atomic.Pointer[sendstate.State]
}

func newReceiptRelay(r *Relay, folder string) *receiptRelay {
	return &receiptRelay{
		Reporter: r.Reporter, from: r.from, to: r.to, isDaemon: !r.once, folder: folder,
		route: checksum.Key(r.from.Identity, r.to.Identity), passed: map[sendstate.Relayed]bool{},
	}
}

func (r *receiptRelay) open(ctx context.Context) error {
	if r.state.Load() != nil {
		return nil
	}
	state, err := sendstate.Open(ctx, r.folder, r.Log)
	if err != nil {
		return err
	}
	r.state.Store(state)
	return state.Do(ctx, sendstate.Tx.PurgeRelayed)
}

// start has a daemon carry receipts beside its pieces.
func (r *receiptRelay) start(parent context.Context) (stop func(), err error) {
	if r == nil {
		return func() {}, nil
	}
	if sendstate.Exists(r.folder) {
		if err := r.open(parent); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(parent)
	var carrying sync.WaitGroup
	if r.isDaemon {
		carrying.Go(func() { r.keepCarrying(ctx) })
	}
	return func() {
		cancel()
		carrying.Wait()
		if state := r.state.Load(); state != nil {
			_ = state.Close() // all is committed
		}
	}, nil
}

func (r *receiptRelay) note(p *message.Piece) {
	if r != nil && message.IsReplyToken(p.ReplyTo) {
		r.passed[sendstate.Relayed{Token: p.ReplyTo, ID: p.TransferID}] = true
	}
}

func (r *receiptRelay) record(ctx context.Context) error {
	if r == nil || len(r.passed) == 0 {
		return nil
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	defer clear(r.passed)
	return r.state.Load().Do(ctx, func(tx sendstate.Tx) (err error) {
		for relayed := range r.passed {
			err = cmp.Or(err, tx.AddRelayed(r.route, relayed))
		}
		return err
	})
}

func (r *receiptRelay) tokens(ctx context.Context) (tokens map[string]time.Time, err error) {
	if state := r.state.Load(); state != nil {
		err = state.Do(ctx, func(tx sendstate.Tx) (err error) {
			tokens, err = tx.RelayedTokens(r.route)
			return err
		})
	}
	return tokens, err
}

// carryAll carries the receipts that are there now.
func (r *receiptRelay) carryAll(ctx context.Context) error {
	if r == nil {
		return nil
	}
	tokens, err := r.tokens(ctx)
	for token := range tokens {
		if err := r.carry(ctx, token); err != nil {
			return fmt.Errorf("the pieces were relayed, but receipts cannot go back: %w", err)
		}
	}
	return err
}

func (r *receiptRelay) keepCarrying(ctx context.Context) {
	waiter := retry.Waiter{Log: r.Log, For: "the receipts to go back"}
	looked := map[string]time.Time{}
	for retry.Sleep(ctx, 2*soonestReceiptLook) == nil {
		tokens, err := r.tokens(ctx)
		maps.DeleteFunc(looked, func(token string, _ time.Time) bool { return tokens[token].IsZero() })
		hasLooked := len(tokens) == 0
		for token, passed := range tokens {
			if time.Since(looked[token]) >= min(max(time.Since(passed)/10, soonestReceiptLook), latestReceiptLook) {
				looked[token] = time.Now()
				hasLooked = true
				err = cmp.Or(r.carry(ctx, token), err)
			}
		}
		if err != nil && ctx.Err() == nil {
			waiter.Say(err)
		} else if hasLooked {
			waiter.Over()
		}
	}
}

// carry moves one sender's receipts. It forgets a transfer with any receipt, since a sealed
// one cannot be read: after a list of gaps, the pieces that fill them pass here too.
func (r *receiptRelay) carry(ctx context.Context, token string) error {
	consumer, err := r.to.Replies(token).Consumer(ctx)
	if err != nil {
		return err
	}
	isComplete := false
	defer func() { carrier.CloseReplies(ctx, []queue.Consumer{consumer}, isComplete) }()
	err = carrier.ReadReplies(ctx, consumer, true, func(ctx context.Context, deliveries []queue.Delivery) error {
		var pieces []*message.Piece
		for _, delivery := range deliveries {
			if delivery.Piece != nil {
				pieces = append(pieces, delivery.Piece)
			}
		}
		began := time.Now()
		if err := carrier.PublishOnce(ctx, r.from.Replies(token), pieces); err != nil {
			return err
		}
		r.Summary("relayed %s back to %s", report.Count(int64(len(pieces)), "receipt"), r.from)
		return r.state.Load().Do(ctx, func(tx sendstate.Tx) (err error) {
			for _, p := range pieces {
				err = cmp.Or(err, tx.RemoveRelayed(r.route, sendstate.Relayed{Token: token, ID: p.TransferID}, began))
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	tokens, err := r.tokens(ctx)
	isComplete = err == nil && tokens[token].IsZero()
	return err
}
