// Package bundler is a publisher that packs small pieces into bundles.
package bundler

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// A larger body goes alone.
	largestBundled = bundle.MaxSize / 4
	// A bundle that is not full goes this long after its first piece came.
	longestWait = 250 * time.Millisecond
)

var errClosed = errors.New("the publisher was closed before the piece was confirmed")

type publisher struct {
	closing context.Context
	close   context.CancelFunc

	// turn guards the rest. The timer may hold it for as long as the queue is full.
	turn    *semaphore.Weighted
	next    queue.Publisher
	builder bundle.Builder
	// waiting has the done of each piece in the builder.
	waiting []func(error)
	timer   *time.Timer
}

// New returns a publisher that keeps the order of the pieces, and takes over next.
func New(next queue.Publisher) queue.Publisher {
	p := &publisher{next: next, turn: semaphore.NewWeighted(1)}
	p.closing, p.close = context.WithCancel(context.Background())
	p.timer = time.AfterFunc(time.Hour, p.sendLate)
	p.timer.Stop()
	return p
}

func (p *publisher) inTurn(ctx context.Context, work func() error) error {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	if p.closing.Err() != nil {
		return errClosed
	}
	return work()
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	return p.inTurn(ctx, func() error {
		if len(piece.Body) <= largestBundled {
			return p.add(ctx, piece, done)
		}
		if err := p.send(ctx); err != nil {
			return err
		}
		return p.next.Publish(ctx, piece, done)
	})
}

func (p *publisher) add(ctx context.Context, piece *message.Piece, done func(error)) error {
	header, err := piece.EncodeHeader()
	if err != nil {
		return err
	}
	if !p.builder.Add(piece, header) {
		if err := p.send(ctx); err != nil {
			return err
		}
		if !p.builder.Add(piece, header) { // its properties are huge
			return p.next.Publish(ctx, piece, done)
		}
	}
	if len(p.waiting) == 0 {
		p.timer.Reset(longestWait)
	}
	p.waiting = append(p.waiting, done)
	return nil
}

// send publishes the bundle so far. After an error, that stays for a later try or for Close.
func (p *publisher) send(ctx context.Context) error {
	waiting := p.waiting
	if len(waiting) == 0 {
		return nil
	}
	piece, err := p.builder.Piece()
	if err != nil {
		return err
	}
	if err := p.next.Publish(ctx, piece, func(err error) { answer(waiting, err) }); err != nil {
		return err
	}
	p.builder.Reset()
	p.waiting = nil
	p.timer.Stop()
	return nil
}

func answer(waiting []func(error), err error) {
	for _, done := range waiting {
		done(err)
	}
}

// sendLate leaves a failure for the next call to meet again.
func (p *publisher) sendLate() {
	_ = p.inTurn(p.closing, func() error { return p.send(p.closing) })
}

func (p *publisher) Flush(ctx context.Context) error {
	return p.inTurn(ctx, func() error {
		if err := p.send(ctx); err != nil {
			return err
		}
		return p.next.Flush(ctx)
	})
}

func (p *publisher) Backlog(ctx context.Context) (count int, err error) {
	err = p.inTurn(ctx, func() error {
		count, err = p.next.Backlog(ctx)
		count += min(len(p.waiting), 1)
		return err
	})
	return count, err
}

func (p *publisher) Close() error {
	p.close()
	_ = p.turn.Acquire(context.Background(), 1) // this context never ends
	defer p.turn.Release(1)
	p.timer.Stop()
	err := p.next.Close()
	answer(p.waiting, errClosed)
	p.waiting = nil
	return err
}
