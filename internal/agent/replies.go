package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/queue"
)

const repliesAtOnce = 1024

// keep returns a delivery that stays valid.
func keep(delivery queue.Delivery) queue.Delivery {
	delivery.Raw = nil
	if delivery.Piece != nil {
		piece := *delivery.Piece
		piece.Body = slices.Clone(piece.Body)
		delivery.Piece = &piece
	}
	return delivery
}

// eachReplies gives the replies of a queue to take in batches, and acknowledges each batch
// after it. It ends with the context, or if untilDrained with the replies.
func eachReplies(ctx context.Context, consumer queue.Consumer, untilDrained bool, take func(context.Context, []queue.Delivery) error) error {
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
			batch = append(batch, keep(delivery))
		}
		if len(batch) > 0 && (isIdle || delivery.AckNow || len(batch) >= repliesAtOnce) {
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

// closeReplies closes the consumers that are not nil. If no more replies are to come, it removes their queues.
func closeReplies(parent context.Context, consumers []queue.Consumer, isComplete bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), stopGrace)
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
