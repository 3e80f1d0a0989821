package mend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/queue"
)

// A queue that has had nothing for this long has sent all the parity that it has.
const idleAfter = 20 * time.Millisecond

type consumer struct {
	*Mender
	main carrier.Consumer
	// rebuilt is nil until there are rebuilt pieces. last is the one of the two that delivered last.
	rebuilt, last carrier.Consumer
	hasUnacked    bool
	// failure is why a delivery was neither kept nor passed on. An Ack would lose it.
	failure error
}

// Consumer takes over a consumer, and adds the pieces that the mender rebuilds. In place of a parity
// piece it returns a delivery with neither Piece nor Err, which needs an Ack like any other. Call
// Ack only once the aggregator has synced, and Next and Drained only while the aggregator is free.
func (m *Mender) Consumer(from carrier.Consumer) carrier.Consumer {
	return &consumer{Mender: m, main: from}
}

func (c *consumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	if err := c.reviewIfDue(ctx, false); err != nil {
		return queue.Delivery{}, err
	}
	if c.hasUnacked || len(c.changed) == 0 {
		return c.next(ctx, wait)
	}
	delivery, err := c.next(ctx, min(wait, idleAfter))
	if !errors.Is(err, queue.ErrIdle) {
		return delivery, err
	}
	if err := c.reviewIfDue(ctx, true); err != nil {
		return queue.Delivery{}, err
	}
	return c.next(ctx, max(wait-idleAfter, 0))
}

func (c *consumer) reviewIfDue(ctx context.Context, isIdle bool) error {
	if c.hasUnacked || !c.isReviewDue(isIdle) {
		return nil
	}
	return c.diskError(ctx, c.review(ctx))
}

// diskError leaves the end of the context as it is.
func (c *consumer) diskError(ctx context.Context, err error) error {
	if err == nil || (ctx.Err() != nil && errors.Is(err, ctx.Err())) {
		return err
	}
	return DiskError{err}
}

func (c *consumer) next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	if c.mayHaveRebuilt {
		if delivery, err := c.nextRebuilt(ctx); !errors.Is(err, queue.ErrIdle) {
			return delivery, c.diskError(ctx, err)
		}
		c.mayHaveRebuilt = false
	}
	delivery, err := c.main.Next(ctx, wait)
	if err != nil {
		return delivery, err
	}
	c.last = c.main
	c.hasUnacked = true
	passed, err := c.take(delivery)
	if errors.Is(err, errNoRoom) {
		if cause := c.main.Defer(ctx, delivery); cause != nil {
			return passed, c.fail(fmt.Errorf("%w, and it cannot wait in the queue: %s", err, cause.Error()))
		}
		return passed, nil
	}
	return passed, c.fail(err)
}

func (c *consumer) fail(err error) error {
	if err != nil {
		c.failure = DiskError{err}
	}
	return c.failure
}

func (c *consumer) nextRebuilt(ctx context.Context) (queue.Delivery, error) {
	if c.rebuilt == nil {
		q, err := c.rebuiltQueue()
		if err != nil {
			return queue.Delivery{}, err
		}
		opened, err := q.Consumer(ctx)
		if err != nil {
			return queue.Delivery{}, err
		}
		c.rebuilt = carrier.Deferring(opened)
	}
	delivery, err := c.rebuilt.Next(ctx, 0)
	if err != nil {
		return delivery, err
	}
	c.last = c.rebuilt
	c.hasUnacked = true
	if delivery.Piece == nil {
		return delivery, nil
	}
	return delivery, c.fail(c.matchLost(delivery.Piece)) // another group may have lost it too
}

func (c *consumer) Ack(ctx context.Context) error {
	if c.failure != nil {
		return c.failure
	}
	if err := c.sync(); err != nil {
		return DiskError{err}
	}
	c.hasUnacked = false
	if c.rebuilt != nil {
		if err := c.rebuilt.Ack(ctx); err != nil {
			return c.diskError(ctx, err)
		}
	}
	return c.main.Ack(ctx)
}

func (c *consumer) Drained(ctx context.Context) (bool, error) {
	isDrained, err := c.main.Drained(ctx)
	if !isDrained || err != nil || c.hasUnacked {
		return false, err
	}
	if err := c.reviewIfDue(ctx, true); err != nil || c.mayHaveRebuilt {
		return false, err
	}
	if c.rebuilt != nil {
		if isDrained, err := c.rebuilt.Drained(ctx); !isDrained {
			c.mayHaveRebuilt = true
			return false, c.diskError(ctx, err)
		}
	}
	return true, c.diskError(ctx, c.tidy())
}

func (c *consumer) Defer(ctx context.Context, delivery queue.Delivery) error {
	return c.last.Defer(ctx, delivery)
}

func (c *consumer) Recall(ctx context.Context) error {
	if c.rebuilt != nil {
		c.mayHaveRebuilt = true
		if err := c.rebuilt.Recall(ctx); err != nil {
			return c.diskError(ctx, err)
		}
	}
	return c.main.Recall(ctx)
}

func (c *consumer) Close() error {
	if c.rebuilt == nil {
		return c.main.Close()
	}
	return errors.Join(c.rebuilt.Close(), c.main.Close())
}
