// Package unbundle is a consumer that delivers the pieces in a bundle one by one.
package unbundle

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/queue"
)

// A batch of this many pieces is worth a sync, however few bundles they came in.
const batchPieces = 2048

// Contents returns the deliveries in a bundle, or none for any other delivery.
func Contents(delivery queue.Delivery) []queue.Delivery {
	var items []bundle.Item
	switch {
	case delivery.Piece == nil:
		items = bundle.Salvage(delivery.Raw)
	case bundle.Is(delivery.Piece):
		items = bundle.Open(delivery.Piece)
	}
	contents := make([]queue.Delivery, len(items))
	for i, item := range items {
		origin := fmt.Sprintf("%s, part %d", delivery.Origin, i+1)
		contents[i] = queue.Delivery{Piece: item.Piece, Err: item.Err, Raw: bytes.NewReader(item.Raw), Origin: origin}
	}
	return contents
}

type consumer struct {
	carrier.Consumer
	// outer is what the queue has delivered last. If it is a bundle, left has the rest of its pieces.
	outer      queue.Delivery
	left       []queue.Delivery
	isDeferred bool

	unacked int
	// An Ack or a Recall that is asked for in the middle of a bundle waits for its end.
	isAckDue, isRecallDue bool
}

// New takes over a consumer. A bundle stays in the queue until an Ack follows its last piece.
func New(from carrier.Consumer) carrier.Consumer { return &consumer{Consumer: from} }

func (c *consumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	if len(c.left) == 0 {
		outer, err := c.Consumer.Next(ctx, wait)
		if err != nil {
			return outer, err
		}
		c.outer = outer
		c.isDeferred = false
		c.left = Contents(outer)
		if len(c.left) == 0 {
			return outer, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return queue.Delivery{}, err
	}
	delivery := c.left[0]
	c.left = c.left[1:]
	c.unacked++
	wantsAck := c.outer.AckNow || c.isAckDue || c.unacked >= batchPieces
	delivery.AckNow = wantsAck && len(c.left) == 0
	return delivery, nil
}

func (c *consumer) Ack(ctx context.Context) error {
	c.isAckDue = len(c.left) > 0
	if c.isAckDue {
		return nil
	}
	c.unacked = 0
	if err := c.Consumer.Ack(ctx); err != nil || !c.isRecallDue {
		return err
	}
	return c.Recall(ctx)
}

func (c *consumer) Drained(ctx context.Context) (bool, error) {
	if len(c.left) > 0 {
		return false, nil
	}
	return c.Consumer.Drained(ctx)
}

// Defer keeps a piece's whole bundle. The other pieces in it are then delivered twice, which does no harm.
func (c *consumer) Defer(ctx context.Context, _ queue.Delivery) error {
	if c.isDeferred {
		return nil
	}
	err := c.Consumer.Defer(ctx, c.outer)
	c.isDeferred = err == nil
	return err
}

func (c *consumer) Recall(ctx context.Context) error {
	c.isRecallDue = len(c.left) > 0
	if c.isRecallDue {
		c.isAckDue = true
		return nil
	}
	return c.Consumer.Recall(ctx)
}
