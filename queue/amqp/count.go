package amqp

import (
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// queueCount is what the broker says of a set of queues.
type queueCount struct {
	ready                          int
	fewestConsumers, mostConsumers int
}

// countTimeout is how long a quorum queue's leader has to answer the broker,
// which then reports no messages and no consumers rather than an error.
const countTimeout = 250 * time.Millisecond

func (l *link) count(routes []route) (queueCount, error) {
	var total queueCount
	for i, route := range routes {
		state, err := l.countOne(route.queue)
		if err != nil {
			return queueCount{}, err
		}
		total.ready += state.Messages
		total.mostConsumers = max(total.mostConsumers, state.Consumers)
		if i == 0 || state.Consumers < total.fewestConsumers {
			total.fewestConsumers = state.Consumers
		}
	}
	return total, nil
}

// countOne counts one queue. A slow answer of zero may be a timeout, so it asks again.
// It accepts the third, since the network may be that slow.
func (l *link) countOne(name string) (state amqp091.Queue, err error) {
	for range 3 {
		asked := time.Now()
		state, err = l.channel.QueueDeclarePassive(name, true, false, false, false, nil)
		mayBeTimeout := state.Messages+state.Consumers == 0 && time.Since(asked) >= countTimeout
		if err != nil || !mayBeTimeout {
			break
		}
	}
	return state, err
}
