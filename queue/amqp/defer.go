package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/queue"
)

const (
	waitingSuffix = ".waiting"
	// recallPoll is how often an idle consumer looks for a recalled piece.
	recallPoll = 5 * time.Millisecond
)

// mainConsumer adds deferring to a consumer. It moves a deferred piece to a waiting
// queue beside its own, and takes it from there when it is recalled.
type mainConsumer struct {
	*consumer
	// deferrals publish to the waiting queues, by the name of the queue that each is beside.
	deferrals map[string]queue.Publisher
	recall    recall
	// mainQueueIsNext makes recalled pieces alternate with the queue's. Neither holds up
	// the other, and the broker drops neither connection for being left unread.
	mainQueueIsNext bool
}

var _ queue.Deferrer = (*mainConsumer)(nil)

// waitingQueue returns the queue that holds the deferred pieces of a route.
func (q *remoteQueue) waitingQueue(beside route) *remoteQueue {
	waiting := &remoteQueue{address: q.address, options: queue.Options{Logger: q.options.Logger, Patient: true}, isWaiting: true}
	waiting.layout = layout{queue: beside.queue + waitingSuffix, queueType: q.queueType, singleActive: true, shard: everyShard}
	return waiting
}

func (c *mainConsumer) Defer(ctx context.Context, delivery queue.Delivery) error {
	if c.alive.Err() != nil {
		return errClosed
	}
	if delivery.Piece == nil {
		return fmt.Errorf("%s is no piece, and cannot be deferred", delivery.Origin)
	}
	beside := routeOf(c.queue.ownRoutes(), delivery.Piece.TransferID)
	publisher, err := c.deferralsOf(ctx, beside)
	if err == nil {
		err = queue.PublishAll(ctx, publisher, delivery.Piece)
	}
	if err == nil {
		return nil
	}
	if publisher != nil {
		_ = publisher.Close() // it never fails
		delete(c.deferrals, beside.queue)
	}
	return fmt.Errorf("a piece cannot be moved to the queue %q: %w", beside.queue+waitingSuffix, err)
}

func (c *mainConsumer) deferralsOf(ctx context.Context, beside route) (queue.Publisher, error) {
	if publisher, found := c.deferrals[beside.queue]; found {
		return publisher, nil
	}
	waiting := c.queue.waitingQueue(beside)
	if err := c.queue.keepTrying(ctx, forDeferral, waiting.checkReadable, isRefusal); err != nil {
		return nil, cmp.Or(ctx.Err(), waiting.withDeferralRights(err))
	}
	publisher, err := waiting.Publisher(ctx)
	if err != nil {
		return nil, err
	}
	c.deferrals[beside.queue] = publisher
	return publisher, nil
}

// checkReadable fails if this account could not recall pieces from a waiting queue.
// It creates nothing: the broker checks the right before it looks for the queue.
func (q *remoteQueue) checkReadable(ctx context.Context) error {
	l, err := q.dial(ctx, nil)
	if err != nil {
		return err
	}
	defer l.close()
	return l.within(ctx, func() error {
		state, err := l.countOne(q.queue)
		if hasCode(err, amqp091.NotFound) {
			err = l.openChannel()
		}
		if err != nil || state.Messages+state.Consumers > 0 {
			return err // a trial would change the order of its pieces, and Recall will find out
		}
		if err := l.channel.Qos(1, 0, false); err != nil {
			return err
		}
		_, err = l.channel.Consume(q.queue, "", false, false, false, false, nil)
		if hasCode(err, amqp091.NotFound) {
			return nil
		}
		return err
	})
}

func (c *mainConsumer) Recall(ctx context.Context) error {
	if c.alive.Err() != nil {
		return errClosed
	}
	return c.recall.begin(ctx)
}

func (c *mainConsumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	if c.recall.isOver() {
		return c.consumer.Next(ctx, wait)
	}
	deadline := time.Now().Add(wait)
	if c.mainQueueIsNext {
		c.mainQueueIsNext = false
		if delivery, err := c.consumer.Next(ctx, 0); !errors.Is(err, queue.ErrIdle) {
			return delivery, err
		}
	}
	for {
		c.followQueue()
		if delivery, found := c.recall.next(ctx); found {
			c.mainQueueIsNext = true
			return delivery, nil
		}
		left := time.Until(deadline)
		if c.recall.isOver() || left <= recallPoll {
			return c.consumer.Next(ctx, left)
		}
		if delivery, err := c.consumer.Next(ctx, recallPoll); !errors.Is(err, queue.ErrIdle) {
			return delivery, err
		}
	}
}

// followQueue lets the recall go on only while this consumer has its queue. After an
// outage another receiver may be the active one, and the deferred pieces are then its.
func (c *mainConsumer) followQueue() {
	if c.current == nil {
		c.recall.pause()
	} else {
		c.recall.advance(c.alive)
	}
}

func (c *mainConsumer) Ack(ctx context.Context) error {
	return errors.Join(c.consumer.Ack(ctx), c.recall.ack(ctx))
}

func (c *mainConsumer) Drained(ctx context.Context) (bool, error) {
	c.followQueue()
	if err := c.recall.skipIfEmptied(ctx); err != nil || !c.recall.isOver() {
		return false, err
	}
	return c.consumer.Drained(ctx)
}

func (c *mainConsumer) Close() error {
	c.recall.end()
	for _, publisher := range c.deferrals {
		_ = publisher.Close() // it never fails
	}
	clear(c.deferrals)
	return c.consumer.Close()
}
