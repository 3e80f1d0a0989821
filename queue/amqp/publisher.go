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
	// reportAfter keeps the ordinary short waits for a slower receiver out of the log.
	reportAfter = time.Second
)

// pendingPiece is a piece from Publish until its done is called.
type pendingPiece struct {
	serial     uint64
	route      route
	headers    amqp091.Table
	headerSize int
	body       []byte
	done       func(error)

	settled bool
	err     error
}

// publisher is the caller's side of publishing. Its sendLoop does the rest.
type publisher struct {
	queue        *remoteQueue
	routes       []route
	serial       uint64
	pending      chan *pendingPiece
	window       *semaphore.Weighted
	pendingCount atomic.Int64

	stop    context.CancelFunc
	stopped chan struct{}

	// counter is a link of its own, as an alarm stops the one that publishes.
	counter *link
	queued  int64 // no fewer than the pieces in the queue, once counted is set
	counted bool
	largest int64 // of the pieces published since the queue was last seen empty
}

func (q *remoteQueue) Publisher(ctx context.Context) (queue.Publisher, error) {
	q = q.withWaits("publisher")
	p := &publisher{
		queue:   q,
		routes:  q.routes(),
		pending: make(chan *pendingPiece, windowPieces),
		window:  semaphore.NewWeighted(windowSize),
		stopped: make(chan struct{}),
	}
	loop := newSendLoop(q, p.pending, p.finish)
	if err := q.connectFirst(ctx, loop.connect); err != nil {
		q.waits.Close()
		return nil, q.withPublisherRights(err)
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(p.stopped)
		loop.run(ctx)
	}()
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if err := p.awaitRoom(ctx, int64(len(piece.Body))); err != nil {
		return err
	}
	p.serial++
	copied := &pendingPiece{serial: p.serial, route: routeOf(p.routes, piece.TransferID), body: bodies.Get(len(piece.Body)), done: done}
	if err := p.window.Acquire(ctx, memoryCost(copied.body, windowSize)); err != nil {
		return err
	}
	copy(copied.body, piece.Body)
	copied.headers, copied.headerSize, copied.err = encodeHeaders(piece)
	p.pendingCount.Add(1)
	p.queued++
	p.pending <- copied
	return nil
}

func (p *publisher) finish(piece *pendingPiece) {
	piece.done(piece.err)
	cost := memoryCost(piece.body, windowSize)
	bodies.Put(piece.body)
	p.pendingCount.Add(-1)
	p.window.Release(cost)
}

func (p *publisher) Flush(ctx context.Context) error {
	if err := p.window.Acquire(ctx, windowSize); err != nil {
		return err
	}
	p.window.Release(windowSize)
	return nil
}

// awaitRoom waits until a piece fits within Options.MaxQueued. It asks the broker only
// when what was published since it last asked could have filled the queue.
func (p *publisher) awaitRoom(ctx context.Context, size int64) error {
	if p.isClosed() {
		return errClosed
	}
	limit := p.queue.options.MaxQueued
	if limit <= 0 {
		return nil
	}
	p.largest = max(p.largest, size)
	hasRoom := func() bool {
		fits := p.queued == 0 || (p.queued+1)*p.largest <= limit
		return p.counted && fits
	}
	pauses := newBackoff(maxBacklogPause)
	began := time.Now()
	defer p.queue.waits.GiveUp(forReceiver)
	for !hasRoom() {
		unconfirmed := p.pendingCount.Load() // first, so that a piece confirmed meanwhile is not missed
		ready, err := p.Backlog(ctx)
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s cannot be kept to: %w", optionname.Of("max-queued"), err)
		}
		if err != nil {
			return err
		}
		p.queued = unconfirmed + int64(ready)
		p.counted = true
		if p.queued == 0 {
			p.largest = size
		}
		if hasRoom() {
			break
		}
		if time.Since(began) > reportAfter {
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
	var found queueCount
	count := func() (err error) {
		if p.counter.queueLookDenied == nil {
			found, err = p.counter.count(p.routes)
		}
		return err
	}
	if p.counter == nil || p.counter.within(ctx, count) != nil {
		err := p.queue.reconnect(ctx, forCount, func(ctx context.Context) (err error) {
			p.counter, err = p.queue.open(ctx, p.routes, nil)
			if err != nil {
				return err
			}
			return p.counter.within(ctx, count)
		})
		if err != nil {
			return 0, ctx.Err()
		}
	}
	if refused := p.counter.queueLookDenied; refused != nil {
		return 0, fmt.Errorf("%s cannot be counted: %w", p.queue, withRights(refused, p.queue.rightsToCount()))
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
