// Package amqp carries pieces through RabbitMQ.
//
// A queue is addressed as
//
//	amqp[s]://user:password@host:port[,host:port...]/vhost?queue=NAME
//
// A missing queue is created as a durable quorum queue with a single active
// consumer. An existing one is used as it is. Publishers and consumers
// reconnect by themselves. A consumer of replies is a [queue.Discarder], and any
// other is a [queue.Deferrer].
//
// The password comes from the URL, from the file that its password_file
// parameter names, or else from the variable PIECEWISE_AMQP_PASSWORD. The
// module's docs/rabbitmq.md lists the other parameters.
package amqp

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

// New checks a URL and the files that it names. It does not connect. Neither
// its errors nor those of the queue hold the password.
func New(url string, options queue.Options) (queue.Queue, error) {
	address, err := parseAddress(url)
	if err == nil {
		err = address.checkCredentials()
	}
	if err != nil {
		return nil, fmt.Errorf("the AMQP URL: %w", err)
	}
	return &remoteQueue{address: address, options: options}, nil
}

// remoteQueue is a queue, or a set of shards, on one broker or cluster.
type remoteQueue struct {
	address
	options   queue.Options
	isReply   bool
	isWaiting bool  // it holds deferred pieces
	invalid   error // why this reply queue cannot be used
	// waits is set on the copy that a publisher, a consumer or a Peek works with.
	waits *waits.Set
}

// The things that publishers and consumers wait for.
const (
	forBroker   = "the broker"
	forAlarm    = "the broker to lift its alarm"
	forConfirm  = "the broker to confirm a piece"
	forCount    = "the broker to count the queue"
	forDeferral = "the broker to keep a piece for later"
	forRecall   = "the broker to count the pieces kept for later"
	forRoom     = "the queue to take pieces"
	forTurn     = "the queue to be free"
	forReceiver = "the receiver"
)

// withWaits returns a copy with waits of its own, which the caller must close.
func (q *remoteQueue) withWaits(role string) *remoteQueue {
	own := *q
	own.waits = waits.New(q.log(), role, q.String())
	return &own
}

func (q *remoteQueue) Describe() queue.Description {
	return queue.Description{Identity: q.String(), IsSharded: q.shards > 1}
}

func (q *remoteQueue) log() *slog.Logger { return q.options.Log().With("queue", q.String()) }

func (q *remoteQueue) Replies(token string) queue.Queue {
	replies := &remoteQueue{address: q.address, options: queue.Options{Logger: q.options.Logger}, isReply: true}
	replies.layout = layout{queue: q.queue + replyInfix + token, queueType: q.queueType, shard: everyShard}
	if !message.IsReplyToken(token) || len(replies.queue) > maxShortString {
		replies.invalid = fmt.Errorf("%.60q is no reply token for %s", token, q)
	}
	return replies
}

// replyConsumer is the consumer of a reply queue.
type replyConsumer struct{ *consumer }

var _ queue.Discarder = replyConsumer{}

func (c replyConsumer) Discard(ctx context.Context) error {
	if err := c.Close(); err != nil {
		return err
	}
	link, err := c.queue.dial(ctx, nil)
	if err != nil {
		return err
	}
	defer link.close()
	err = link.within(ctx, func() error {
		_, err := link.channel.QueueDelete(c.queue.queue, false, false, false)
		return err
	})
	return c.queue.withConsumerRights(err)
}
