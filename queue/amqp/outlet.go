package amqp

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"
)

// outcome is the broker's answer to one flight.
type outcome int

const (
	confirmed outcome = iota
	rejected          // the queue is full, or cannot be reached just now
	returned          // no queue is bound to the key
)

// outlet publishes on one link, and gives the outcomes in the order of sending.
type outlet struct {
	*link
	exchange string
	sends    chan *flight
	outcomes chan outcome
	blocked  chan amqp091.Blocking
	closed   chan *amqp091.Error
	writing  atomic.Bool
	workers  sync.WaitGroup
}

// sent is a flight on the wire.
type sent struct {
	id           string
	confirmation *amqp091.DeferredConfirmation
}

func (q *remoteQueue) openOutlet(ctx context.Context) (*outlet, error) {
	l, err := q.open(ctx, q.routes(), nil)
	if err != nil {
		return nil, err
	}
	if err := l.within(ctx, func() error { return l.channel.Confirm(false) }); err != nil {
		return nil, err
	}
	// Every channel has room for the whole window: amqp091 drops what it cannot hand over.
	o := &outlet{
		link:     l,
		exchange: q.exchange,
		sends:    make(chan *flight, windowPieces),
		outcomes: make(chan outcome, windowPieces),
		blocked:  l.connection.NotifyBlocked(make(chan amqp091.Blocking, 16)),
		closed:   l.channel.NotifyClose(make(chan *amqp091.Error, 1)),
	}
	returns := l.channel.NotifyReturn(make(chan amqp091.Return, windowPieces))
	onWire := make(chan sent, windowPieces)
	o.workers.Go(func() { o.write(onWire) })
	o.workers.Go(func() { o.judge(onWire, returns) })
	return o, nil
}

// write stops at the first error, which closes the channel.
func (o *outlet) write(onWire chan<- sent) {
	defer close(onWire)
	for f := range o.sends {
		o.writing.Store(true)
		o.cork()
		id := strconv.FormatUint(f.serial, 10)
		confirmation, err := o.channel.PublishWithDeferredConfirm(o.exchange, f.route.key, true, false, amqp091.Publishing{
			Headers: f.headers, Body: f.body, DeliveryMode: amqp091.Persistent, CorrelationId: id,
		})
		if err != nil || len(o.sends) == 0 {
			_ = o.uncork() // a failure ends the link
		}
		if err != nil {
			return
		}
		o.writing.Store(false)
		onWire <- sent{id, confirmation}
	}
}

// judge relies on the broker's order: it returns a message before it confirms it.
func (o *outlet) judge(onWire <-chan sent, returns <-chan amqp091.Return) {
	cameBack := map[string]bool{}
	for s := range onWire {
		acked := s.confirmation.Wait()
		for len(returns) > 0 {
			cameBack[(<-returns).CorrelationId] = true
		}
		switch {
		case !acked && o.channel.IsClosed():
			return
		case !acked:
			o.outcomes <- rejected
		case cameBack[s.id]:
			o.outcomes <- returned
		default:
			o.outcomes <- confirmed
		}
		delete(cameBack, s.id)
	}
}

// shut returns once nothing reads the flights any more.
func (o *outlet) shut() {
	close(o.sends)
	if o.writing.Load() {
		o.abort(errClosed)
	}
	o.close()
	o.workers.Wait()
}
