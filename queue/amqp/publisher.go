package amqp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// windowSize bounds the copies of pieces that the broker has not confirmed.
	windowSize   = 32 << 20
	windowPieces = windowSize / leastCost

	maxBacklogPause = 200 * time.Millisecond
	// mentionAfter keeps the ordinary short waits for a slower receiver out of the log.
	mentionAfter = time.Second
)

// flight is a piece from Publish until its done is called.
type flight struct {
	serial     uint64
	route      route
	headers    amqp091.Table
	headerSize int
	body       []byte
	done       func(error)

	settled bool
	err     error
}

// publisher is the caller's side of publishing. Its courier does the rest.
type publisher struct {
	queue   *remoteQueue
	routes  []route
	serial  uint64
	flights chan *flight
	window  *semaphore.Weighted
	flying  atomic.Int64

	stop    context.CancelFunc
	stopped chan struct{}

	// counter is a link of its own, as an alarm stops the one that publishes.
	counter *link
	queued  int64 // no fewer than the pieces in the queue, once counted is set
	counted bool
	largest int64 // of the pieces published since the queue was last seen empty
}

func (q *remoteQueue) Publisher(ctx context.Context) (queue.Publisher, error) {
	q = q.as("publisher")
	p := &publisher{
		queue:   q,
		routes:  q.routes(),
		flights: make(chan *flight, windowPieces),
		window:  semaphore.NewWeighted(windowSize),
		stopped: make(chan struct{}),
	}
	courier := newCourier(q, p.flights, p.finish)
	if err := q.connectFirst(ctx, courier.connect); err != nil {
		q.waits.Close()
		return nil, q.namePublishersRights(err)
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(p.stopped)
		courier.run(ctx)
	}()
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if err := p.awaitRoom(ctx, int64(len(piece.Body))); err != nil {
		return err
	}
	p.serial++
	f := &flight{serial: p.serial, route: routeOf(p.routes, piece.TransferID), body: bodies.Get(len(piece.Body)), done: done}
	if err := p.window.Acquire(ctx, memoryCost(f.body, windowSize)); err != nil {
		return err
	}
	copy(f.body, piece.Body)
	f.headers, f.headerSize, f.err = encodeHeaders(piece)
	p.flying.Add(1)
	p.queued++
	p.flights <- f
	return nil
}

func (p *publisher) finish(f *flight) {
	f.done(f.err)
	cost := memoryCost(f.body, windowSize)
	bodies.Put(f.body)
	p.flying.Add(-1)
	p.window.Release(cost)
}

func (p *publisher) Flush(ctx context.Context) error {
	if err := p.window.Acquire(ctx, windowSize); err != nil {
		return err
	}
	p.window.Release(windowSize)
	return nil
}

// awaitRoom asks the broker only when what was published since it last asked
// could have filled the queue.
func (p *publisher) awaitRoom(ctx context.Context, size int64) error {
	if p.isClosed() {
		return errClosed
	}
	limit := p.queue.options.MaxQueued
	if limit <= 0 {
		return nil
	}
	p.largest = max(p.largest, size)
	hasRoom := func() bool { return p.counted && (p.queued == 0 || (p.queued+1)*p.largest <= limit) }
	pauses := newBackoff(maxBacklogPause)
	began := time.Now()
	defer p.queue.waits.GiveUp(forReceiver)
	for !hasRoom() {
		flying := p.flying.Load() // first, so that a piece confirmed meanwhile is not missed
		ready, err := p.Backlog(ctx)
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s cannot be kept to: %w", optionname.Of("max-queued"), err)
		} else if err != nil {
			return err
		}
		p.queued = flying + int64(ready)
		p.counted = true
		if p.queued == 0 {
			p.largest = size
		}
		if hasRoom() {
			break
		}
		if time.Since(began) > mentionAfter {
			p.queue.waits.Report(forReceiver, fmt.Errorf("the queue holds as much as %s allows (pieces: %d)", optionname.Of("max-queued"), ready))
		}
		if err := retry.Sleep(ctx, pauses.Next()); err != nil {
			return err
		}
	}
	p.queue.waits.Over(forReceiver)
	return nil
}

func (p *publisher) Backlog(ctx context.Context) (int, error) {
	if p.isClosed() {
		return 0, errClosed
	}
	var found census
	count := func() (err error) {
		if p.counter.queueUnseen == nil {
			found, err = p.counter.count(p.routes)
		}
		return err
	}
	if p.counter == nil || p.counter.within(ctx, count) != nil {
		err := p.queue.reconnect(ctx, forCount, func(ctx context.Context) (err error) {
			if p.counter, err = p.queue.open(ctx, p.routes, nil); err != nil {
				return err
			}
			return p.counter.within(ctx, count)
		})
		if err != nil {
			return 0, ctx.Err()
		}
	}
	if refused := p.counter.queueUnseen; refused != nil {
		return 0, fmt.Errorf("%s cannot be counted: %w", p.queue, nameRights(refused, p.queue.rightsToCount()))
	}
	return found.ready, nil
}

func (p *publisher) isClosed() bool {
	select {
	case <-p.stopped:
		return true
	default:
		return false
	}
}

func (p *publisher) Close() error {
	p.stop()
	if p.counter != nil {
		p.counter.close()
	}
	<-p.stopped
	p.queue.waits.Close()
	return nil
}
