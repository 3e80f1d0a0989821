package amqp

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"
)

// outcome is the broker's answer to one piece.
type outcome int

const (
	confirmed outcome = iota
	rejected          // the queue is full, or cannot be reached just now
	returned          // no queue is bound to the key
)

// publishLink publishes on one link, and gives the outcomes in the order of sending.
type publishLink struct {
	*link
	exchange string
	sends    chan *pendingPiece
	outcomes chan outcome
	blocked  chan amqp091.Blocking
	closed   chan *amqp091.Error
	writing  atomic.Bool
	workers  sync.WaitGroup
}

// sent is a piece on the wire.
type sent struct {
	id           string
	confirmation *amqp091.DeferredConfirmation
}

func (q *remoteQueue) openPublishLink(ctx context.Context) (*publishLink, error) {
	l, err := q.open(ctx, q.routes(), nil)
	if err != nil {
		return nil, err
	}
	if err := l.within(ctx, func() error { return l.channel.Confirm(false) }); err != nil {
		return nil, err
	}
	// Every channel has room for the whole window: amqp091 drops what it cannot hand over.
	p := &publishLink{
		link:     l,
		exchange: q.exchange,
		sends:    make(chan *pendingPiece, windowPieces),
		outcomes: make(chan outcome, windowPieces),
		blocked:  l.connection.NotifyBlocked(make(chan amqp091.Blocking, 16)),
		closed:   l.channel.NotifyClose(make(chan *amqp091.Error, 1)),
	}
	returns := l.channel.NotifyReturn(make(chan amqp091.Return, windowPieces))
	onWire := make(chan sent, windowPieces)
	p.workers.Go(func() { p.write(onWire) })
	p.workers.Go(func() { p.awaitOutcomes(onWire, returns) })
	return p, nil
}

// write publishes the pieces in sends. It stops at the first error, which closes the channel.
func (p *publishLink) write(onWire chan<- sent) {
	defer close(onWire)
	for piece := range p.sends {
		p.writing.Store(true)
		p.holdWrites()
		id := strconv.FormatUint(piece.serial, 10)
		confirmation, err := p.channel.PublishWithDeferredConfirm(p.exchange, piece.route.key, true, false, amqp091.Publishing{
			Headers: piece.headers, Body: piece.body, DeliveryMode: amqp091.Persistent, CorrelationId: id,
		})
		if err != nil || len(p.sends) == 0 {
			_ = p.releaseWrites() // a failure ends the link
		}
		if err != nil {
			return
		}
		p.writing.Store(false)
		onWire <- sent{id, confirmation}
	}
}

// awaitOutcomes turns confirms and returns into outcomes. It relies on the broker
// returning a message before it confirms it.
func (p *publishLink) awaitOutcomes(onWire <-chan sent, returns <-chan amqp091.Return) {
	cameBack := map[string]bool{}
	for s := range onWire {
		acked := s.confirmation.Wait()
		for len(returns) > 0 {
			cameBack[(<-returns).CorrelationId] = true
		}
		switch {
		case !acked && p.channel.IsClosed():
			return
		case !acked:
			p.outcomes <- rejected
		case cameBack[s.id]:
			p.outcomes <- returned
		default:
			p.outcomes <- confirmed
		}
		delete(cameBack, s.id)
	}
}

// stop closes the link, and returns once nothing reads the pieces any more.
func (p *publishLink) stop() {
	close(p.sends)
	if p.writing.Load() {
		p.abort(errClosed)
	}
	p.close()
	p.workers.Wait()
}
