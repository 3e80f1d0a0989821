package carrier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// RepliesAtOnce is the most replies that are handled in one batch.
	RepliesAtOnce = 1024
	// A reply queue that cannot be deleted within this time is left to expire.
	discardLimit = 5 * time.Second
)

// Copy returns a delivery that stays valid.
func Copy(delivery queue.Delivery) queue.Delivery {
	delivery.Raw = nil
	if delivery.Piece != nil {
		piece := *delivery.Piece
		piece.Body = slices.Clone(piece.Body)
		delivery.Piece = &piece
	}
	return delivery
}

// PublishOnce connects to a queue for some pieces, and returns once they are confirmed.
func PublishOnce(ctx context.Context, q queue.Queue, pieces []*message.Piece) error {
	publisher, err := q.Publisher(ctx)
	if err != nil {
		return err
	}
	defer publisher.Close()
	return queue.PublishAll(ctx, publisher, pieces...)
}

// ReadReplies gives the replies of a queue to take in batches, and acknowledges each batch
// after it. It ends with the context, or if untilDrained with the replies.
func ReadReplies(ctx context.Context, consumer queue.Consumer, untilDrained bool, take func(context.Context, []queue.Delivery) error) error {
	var batch []queue.Delivery
	for {
		wait := time.Minute
		if len(batch) > 0 || untilDrained {
			wait = time.Millisecond
		}
		delivery, err := consumer.Next(ctx, wait)
		isIdle := errors.Is(err, queue.ErrIdle)
		if err != nil && !isIdle {
			return err
		}
		if !isIdle {
			batch = append(batch, Copy(delivery))
		}
		if len(batch) > 0 && (isIdle || delivery.AckNow || len(batch) >= RepliesAtOnce) {
			if err := take(context.WithoutCancel(ctx), batch); err != nil {
				return err
			}
			if err := consumer.Ack(context.WithoutCancel(ctx)); err != nil {
				return err
			}
			batch = nil
		}
		if isIdle && untilDrained {
			if isDrained, err := consumer.Drained(ctx); isDrained || err != nil {
				return err
			}
		}
	}
}

// CloseReplies closes the consumers that are not nil. If no more replies are to come, it removes their queues.
func CloseReplies(parent context.Context, consumers []queue.Consumer, isComplete bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), discardLimit)
	defer cancel()
	for _, consumer := range consumers {
		if disposable, is := consumer.(queue.Discarder); is && isComplete {
			_ = disposable.Discard(ctx) // else it expires
		}
		if consumer != nil {
			_ = consumer.Close() // nothing is unsaved
		}
	}
}
