package amqp

import (
	"context"
	"math"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/queue"
)

// uncounted stands for all that a waiting queue holds when it is subscribed to.
const uncounted = math.MaxInt

// recall takes from each waiting queue in turn the pieces that it held at the start.
// It goes by their number, since those that are deferred anew line up behind them.
// Only begin and skipIfEmptied wait for the broker's answer.
type recall struct {
	queue *remoteQueue // the main one
	todo  []recallPart // the first is under way

	opening     chan opened // not nil while the reader connects
	stopOpening context.CancelFunc
	reader      *consumer
	counted     *subscription // the reader's, for which todo[0].left holds
}

// recallPart is what is left to take from one waiting queue.
type recallPart struct {
	queue *remoteQueue
	left  int
}

type opened struct {
	reader *consumer
	err    error
}

func forPiecesIn(waiting *remoteQueue) string { return "the pieces in the queue " + waiting.queue }

func (r *recall) isOver() bool { return len(r.todo) == 0 }

// begin replaces any recall that is under way, whose pieces it counts again.
func (r *recall) begin(ctx context.Context) error {
	r.pause()
	err := r.queue.reconnect(ctx, forRecall, func(ctx context.Context) error {
		l, err := r.queue.dial(ctx, nil)
		if err != nil {
			return err
		}
		defer l.close()
		return l.within(ctx, func() error { return r.count(l) })
	})
	if err != nil {
		return ctx.Err()
	}
	return nil
}

// count fills todo. It passes over a queue that this account may not ask about, since it
// cannot have deferred anything there.
func (r *recall) count(l *link) error {
	var todo []recallPart
	for _, beside := range r.queue.ownRoutes() {
		waiting := r.queue.waitingQueue(beside)
		state, err := l.countOne(waiting.queue)
		if hasCode(err, amqp091.NotFound, amqp091.AccessRefused) {
			err = l.openChannel()
		}
		switch {
		case err != nil:
			return err
		case state.Consumers > 0: // an earlier reader's pieces have yet to come back
			todo = append(todo, recallPart{waiting, uncounted})
		case state.Messages > 0:
			todo = append(todo, recallPart{waiting, state.Messages})
		default:
			r.queue.waits.Over(forPiecesIn(waiting))
		}
	}
	r.todo = todo
	return nil
}

// advance finishes a part that is done, and opens the next.
func (r *recall) advance(alive context.Context) {
	if len(r.opening) > 0 {
		r.takeReader(<-r.opening)
	}
	if r.isPartDone() {
		r.finishPart()
	}
	if !r.isOver() && r.reader == nil && r.opening == nil {
		r.startOpening(alive)
	}
}

// isPartDone reports whether every piece of the first part was delivered and acknowledged.
func (r *recall) isPartDone() bool {
	if r.reader == nil || !r.recount() {
		return false
	}
	return r.todo[0].left == 0 && r.reader.unacked.pieces == 0
}

func (r *recall) startOpening(alive context.Context) {
	ctx, cancel := context.WithCancel(alive)
	opening := make(chan opened, 1)
	waiting := r.todo[0].queue
	go func() {
		reader, err := waiting.newConsumer(ctx)
		opening <- opened{reader, err}
	}()
	r.opening = opening
	r.stopOpening = cancel
}

// takeReader takes the result of startOpening. A queue that the broker refuses is left to
// the next recall, and is an open problem until then.
func (r *recall) takeReader(result opened) {
	r.stopOpening()
	r.opening = nil
	waiting := r.todo[0].queue
	if result.err == nil {
		r.reader = result.reader
		r.queue.waits.Over(forPiecesIn(waiting))
		return
	}
	r.queue.waits.Report(forPiecesIn(waiting), result.err)
	r.finishPart()
}

// recount brings the number of pieces left up to date, and reports whether the reader is
// connected. After a reconnection it starts over, since acknowledgements may have been lost.
func (r *recall) recount() bool {
	s := r.reader.current
	if s == nil || s == r.counted {
		return s != nil
	}
	if r.counted != nil {
		r.todo[0].left = uncounted
	}
	r.todo[0].left = min(r.todo[0].left, int(s.readyAtStart.Load()))
	r.counted = s
	return true
}

// next returns a piece if one is ready.
func (r *recall) next(ctx context.Context) (delivery queue.Delivery, found bool) {
	if r.reader == nil {
		return delivery, false
	}
	r.reader.releaseDelivered()
	// The consumer's own Next reports the context's error.
	arrived, _ := r.reader.await(ctx, 0)
	if !arrived || !r.recount() || r.todo[0].left == 0 {
		return delivery, false
	}
	delivery = r.reader.deliver()
	r.todo[0].left--
	delivery.AckNow = delivery.AckNow || r.todo[0].left == 0
	return delivery, true
}

func (r *recall) ack(ctx context.Context) error {
	if r.reader == nil {
		return nil
	}
	return r.reader.Ack(ctx)
}

// skipIfEmptied ends the wait for pieces that somebody has purged since they were counted.
func (r *recall) skipIfEmptied(ctx context.Context) error {
	if r.reader == nil {
		return nil
	}
	drained, err := r.reader.Drained(ctx)
	if drained {
		r.finishPart()
	}
	return err
}

func (r *recall) finishPart() {
	r.closeReader()
	r.todo = r.todo[1:]
}

// pause gives back what was not acknowledged. The next advance goes on.
func (r *recall) pause() {
	if r.opening != nil {
		r.stopOpening()
		r.reader = (<-r.opening).reader
		r.opening = nil
	}
	if r.reader != nil {
		r.closeReader()
		r.todo[0].left = uncounted
	}
}

func (r *recall) end() {
	r.pause()
	r.todo = nil
}

func (r *recall) closeReader() {
	if r.reader != nil {
		_ = r.reader.Close() // it never fails
	}
	r.reader = nil
	r.counted = nil
}
