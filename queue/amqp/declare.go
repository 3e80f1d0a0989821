package amqp

import (
	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/queue"
)

// deliveryLimit stands for none: RabbitMQ 4 drops a piece after 20 returns
// by default, and RabbitMQ 3 takes -1 to mean after the first.
const deliveryLimit = 1_000_000

func (q *remoteQueue) arguments() amqp091.Table {
	arguments := amqp091.Table{"x-queue-type": q.queueType}
	if q.queueType == quorum {
		arguments["x-delivery-limit"] = int64(deliveryLimit)
	}
	if q.singleActive {
		arguments["x-single-active-consumer"] = true
	}
	if q.isReply {
		arguments["x-expires"] = queue.ReplyLifetime.Milliseconds()
		arguments["x-message-ttl"] = queue.ReplyLifetime.Milliseconds()
	}
	return arguments
}

// declare creates what is missing. It adds a binding only along with a new queue or exchange.
// What the account may not ask about is taken to exist, and fails when used if it does not.
func (q *remoteQueue) declare(l *link, routes []route) error {
	newExchange, err := q.declareExchange(l)
	if err != nil {
		return err
	}
	for _, route := range routes {
		newQueue, err := q.declareQueue(l, route.queue)
		needsBinding := q.exchange != "" && (newQueue || newExchange)
		if err == nil && needsBinding {
			err = l.channel.QueueBind(route.queue, route.key, q.exchange, false, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *remoteQueue) declareExchange(l *link) (created bool, err error) {
	if q.exchange == "" {
		return false, nil
	}
	err = l.channel.ExchangeDeclarePassive(q.exchange, amqp091.ExchangeDirect, true, false, false, false, nil)
	if hasCode(err, amqp091.AccessRefused) {
		l.exchangeLookDenied = l.explain(err)
		return false, l.openChannel()
	}
	if !hasCode(err, amqp091.NotFound) {
		return false, err
	}
	if err := l.openChannel(); err != nil {
		return false, err
	}
	return true, l.channel.ExchangeDeclare(q.exchange, amqp091.ExchangeDirect, true, false, false, false, nil)
}

func (q *remoteQueue) declareQueue(l *link, name string) (created bool, err error) {
	_, err = l.channel.QueueDeclarePassive(name, true, false, false, false, nil)
	if hasCode(err, amqp091.AccessRefused) {
		l.queueLookDenied = l.explain(err)
		return false, l.openChannel()
	}
	if !hasCode(err, amqp091.NotFound) {
		return false, err
	}
	if err := l.openChannel(); err != nil {
		return false, err
	}
	_, err = l.channel.QueueDeclare(name, true, false, false, false, q.arguments())
	if hasCode(err, amqp091.PreconditionFailed) && l.openChannel() == nil {
		// Somebody else may have created it meanwhile, with other arguments.
		if _, missing := l.channel.QueueDeclarePassive(name, true, false, false, false, nil); missing == nil {
			return false, nil
		}
	}
	return true, err
}
