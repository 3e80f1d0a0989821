package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
)

const (
	// defaultExchange is the name under which rights on the nameless exchange are granted.
	defaultExchange = "amq.default"
	// configureToo is for the two releases that tell nobody else what a queue holds.
	configureToo = ", and on RabbitMQ 4.2.6 and 4.3.0 configure"
)

// withRights adds the cure to the error of a missing right, which older brokers do not name.
func withRights(err error, rights string) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w: the account needs %s", err, rights)
}

func (q *remoteQueue) withDeferralRights(err error) error {
	return withRights(err, fmt.Sprintf("configure and read on the queue %q, and write on the exchange %q", q.queue, defaultExchange))
}

func (q *remoteQueue) withConsumerRights(err error) error {
	if q.isReply || q.isWaiting {
		return withRights(err, fmt.Sprintf("configure and read on the queue %q", q.queue))
	}
	return withRights(err, fmt.Sprintf("read on %s, and configure on what it is to create", q.queues()))
}

func (q *remoteQueue) withPublisherRights(err error) error {
	write := fmt.Sprintf("write on the exchange %q", cmp.Or(q.exchange, defaultExchange))
	switch {
	case q.isWaiting:
		return q.withDeferralRights(err)
	case q.isReply:
		return withRights(err, fmt.Sprintf("configure on the queue %q, and %s", q.queue, write))
	}
	return withRights(err, write+", and configure on what it is to create")
}

func (q *remoteQueue) rightsToCount() string { return "any right on " + q.queues() + configureToo }

func (l layout) queues() string {
	if l.shards > 0 {
		return fmt.Sprintf("the shards of the queue %q", l.queue)
	}
	return fmt.Sprintf("the queue %q", l.queue)
}
