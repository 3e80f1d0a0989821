package relay

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// The bounds of the pause between two checks for one sender's receipts.
const (
	shortestReceiptPause = 100 * time.Millisecond
	longestReceiptPause  = 30 * time.Second
)

// receiptPause grows with the time since the sender's last piece, as a receipt gets less likely.
func receiptPause(lastPiece time.Time) time.Duration {
	return min(max(time.Since(lastPiece)/10, shortestReceiptPause), longestReceiptPause)
}

// returnAllReceipts carries back the receipts that are there now.
func (r *Relay) returnAllReceipts(ctx context.Context) error {
	tokens, err := r.state.tokens()
	if err != nil {
		return err
	}
	for token := range tokens {
		if err := r.returnReceipts(ctx, token); err != nil {
			return fmt.Errorf("the pieces were relayed, but receipts cannot go back: %w", err)
		}
	}
	return nil
}

// startReturningReceipts has a daemon carry receipts back while it moves pieces.
func (r *Relay) startReturningReceipts(parent context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(parent)
	var running sync.WaitGroup
	running.Go(func() { r.keepReturningReceipts(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// keepReturningReceipts goes on with the other senders when one's receipts cannot go back.
func (r *Relay) keepReturningReceipts(ctx context.Context) {
	waiter := retry.Waiter{Log: r.Log, For: "the receipts to go back"}
	lastCheck := map[string]time.Time{}
	for retry.Sleep(ctx, 2*shortestReceiptPause) == nil {
		tokens, failure := r.state.tokens()
		maps.DeleteFunc(lastCheck, func(token string, _ time.Time) bool { return tokens[token].IsZero() })
		hasChecked := false
		for token, lastPiece := range tokens {
			if time.Since(lastCheck[token]) < receiptPause(lastPiece) {
				continue
			}
			lastCheck[token] = time.Now()
			hasChecked = true
			if err := r.returnReceipts(ctx, token); err != nil {
				failure = err
			}
		}
		switch {
		case failure != nil && ctx.Err() == nil:
			waiter.Say(failure)
		case hasChecked || len(tokens) == 0:
			waiter.Over()
		}
	}
}

// returnReceipts carries back one sender's receipts.
func (r *Relay) returnReceipts(ctx context.Context, token string) error {
	consumer, err := r.to.Replies(token).Consumer(ctx)
	if err != nil {
		return err
	}
	isComplete := false
	defer func() { carrier.CloseReplies(ctx, []queue.Consumer{consumer}, isComplete) }()
	err = carrier.ReadReplies(ctx, consumer, true, func(ctx context.Context, batch []queue.Delivery) error {
		return r.returnBatch(ctx, token, batch)
	})
	if err != nil {
		return err
	}
	tokens, err := r.state.tokens()
	isComplete = err == nil && tokens[token].IsZero()
	return err
}

// returnBatch forgets a transfer after any receipt, since it cannot read a sealed one. If that
// was only a list of gaps, the pieces that fill them pass here, and the transfer is noted again.
func (r *Relay) returnBatch(ctx context.Context, token string, batch []queue.Delivery) error {
	var receipts []*message.Piece
	var answered []transfer
	for _, delivery := range batch {
		if delivery.Piece != nil {
			receipts = append(receipts, delivery.Piece)
			answered = append(answered, transfer{token: token, id: delivery.Piece.TransferID})
		}
	}
	began := time.Now()
	if err := carrier.PublishOnce(ctx, r.from.Replies(token), receipts); err != nil {
		return err
	}
	r.Summary("relayed %s back to %s", report.Count(int64(len(receipts)), "receipt"), r.from)
	return r.state.remove(ctx, answered, began)
}
