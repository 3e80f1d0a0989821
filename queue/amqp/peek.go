package amqp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// peekBatch bounds what the broker loads for a visitor that may stop early.
	peekBatch = 64
	// peekPatience ends the wait for pieces that another consumer took meanwhile.
	peekPatience = 10 * time.Second
)

// Peek borrows the pieces as a consumer that never acknowledges, since a quorum
// queue with a single active consumer shows them in no other way.
func (q *remoteQueue) Peek(ctx context.Context, visit func(queue.Delivery) bool) error {
	q = q.withWaits("reader")
	defer q.waits.Close()
	for _, one := range q.ownRoutes() {
		more, err := q.peekRoute(ctx, one, visit)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case hasCode(err, amqp091.NotFound) && q.isReply:
			return nil
		case errors.Is(err, fs.ErrPermission):
			return fmt.Errorf("%s: %w", q, withRights(err, fmt.Sprintf("read on the queue %q%s", one.queue, configureToo)))
		case hasCode(err, amqp091.NotFound):
			return fmt.Errorf("%s: there is no queue %q: %w", q, one.queue, fs.ErrNotExist)
		case errors.Is(err, queue.ErrBusy):
			return fmt.Errorf("%s: %w, and RabbitMQ shows pieces to that one alone", q, err)
		case err != nil || !more:
			return err
		}
	}
	return nil
}

func (q *remoteQueue) peekRoute(ctx context.Context, one route, visit func(queue.Delivery) bool) (more bool, err error) {
	var s *subscription
	err = q.connectFirst(ctx, func(ctx context.Context) error {
		inbox := newInbox()
		l, err := q.dial(ctx, inbox)
		if err == nil {
			s = newSubscription(l, inbox, []route{one})
		}
		return err
	})
	if err != nil {
		return false, err
	}
	defer s.leave()
	found, err := q.countWhenFree(ctx, s)
	if err != nil {
		return false, err
	}
	for left := found.ready; left > 0; left -= peekBatch {
		more, err := s.peekBatch(ctx, min(left, peekBatch), visit)
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// countWhenFree counts the pieces once no receiver stands in the way.
func (q *remoteQueue) countWhenFree(ctx context.Context, s *subscription) (queueCount, error) {
	if q.singleActive {
		return q.newStandby(false, false).awaitTurn(ctx, s)
	}
	return s.countQueues(ctx)
}

func (s *subscription) peekBatch(ctx context.Context, count int, visit func(queue.Delivery) bool) (more bool, err error) {
	// Its answer may wait behind the pieces, and its failure ends the link.
	go func() { _ = s.subscribe(s.alive, count) }()
	for left := count; left > 0; {
		select {
		case a := <-s.inbox.arrivals:
			more := visit(a.delivery(s.routes[0].queue))
			s.inbox.release(a)
			if !more {
				return false, nil
			}
			left--
		case <-time.After(peekPatience):
			if found, err := s.countQueues(ctx); err != nil || found.ready == 0 {
				return false, err
			}
		case <-s.alive.Done():
			return false, context.Cause(s.alive)
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return true, nil
}
