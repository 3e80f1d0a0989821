package amqp

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/retry"
)

// subscription consumes a set of queues on one link.
type subscription struct {
	*link
	inbox  *inbox
	routes []route

	calling  sync.Mutex // amqp091 takes one request at a time on a channel
	tags     []string
	serial   int
	prefetch atomic.Int64 // of each queue
	// readyAtStart counts the pieces that an only consumer found when it subscribed.
	readyAtStart atomic.Int64
}

func newSubscription(l *link, inbox *inbox, routes []route) *subscription {
	s := &subscription{link: l, inbox: inbox, routes: routes}
	closed := l.channel.NotifyClose(make(chan *amqp091.Error, 1))
	cancelled := l.channel.NotifyCancel(make(chan string, 2*len(routes)))
	go func() {
		if _, open := <-cancelled; open {
			l.abort(errors.New("the broker ended the subscription, as it does when a queue is deleted"))
			return
		}
		l.abort(l.explain(cmp.Or(<-closed, amqp091.ErrClosed)))
	}()
	return s
}

func (s *subscription) call(ctx context.Context, requests func() error) error {
	s.calling.Lock()
	defer s.calling.Unlock()
	return s.within(ctx, requests)
}

func (s *subscription) countQueues(ctx context.Context) (found queueCount, err error) {
	err = s.call(ctx, func() (err error) {
		found, err = s.count(s.routes)
		return err
	})
	return found, err
}

// isEmpty reports whether the queues have no piece ready. It asks twice, since the first
// answer can overtake pieces that it no longer counts. It distrusts an answer that does
// not count this consumer, which is not from the queue's leader.
func (s *subscription) isEmpty() bool {
	if s.queueLookDenied != nil {
		return s.hasSentAll()
	}
	for range 2 {
		if found, err := s.countQueues(s.alive); err != nil || found.ready > 0 || found.fewestConsumers == 0 {
			return false
		}
	}
	return true
}

// hasSentAll is isEmpty for queues that cannot be counted. A queue answers a new consumer
// only after it has handed out what was ready, so those pieces are then on their way.
func (s *subscription) hasSentAll() bool {
	return s.call(s.alive, s.subscribeBriefly) == nil && retry.Sleep(s.alive, uncountedWait) == nil
}

// subscribeBriefly adds a consumer to each queue, and cancels it at once.
func (s *subscription) subscribeBriefly() error {
	tags, err := s.consume(nil)
	if err != nil {
		return err
	}
	return s.cancel(tags)
}

// subscribe replaces any consumers, as a quorum queue fixes the prefetch of
// each for life. What the old ones were given can still be acknowledged.
func (s *subscription) subscribe(ctx context.Context, prefetch int) error {
	return s.call(ctx, func() (err error) {
		if err := s.channel.Qos(prefetch, 0, false); err != nil {
			return err
		}
		s.prefetch.Store(int64(prefetch))
		if s.tags == nil {
			s.tags, err = s.consume(nil)
			return err
		}
		return s.replaceConsumers()
	})
}

func (s *subscription) replaceConsumers() (err error) {
	old := s.tags
	s.tags, err = s.consume(amqp091.Table{"x-priority": int32(1)})
	if err != nil {
		return err
	}
	if err := s.cancel(old); err != nil {
		return err
	}
	// An older classic queue serves its next consumer only after some further event.
	return s.subscribeBriefly()
}

func (s *subscription) consume(arguments amqp091.Table) (tags []string, err error) {
	for _, route := range s.routes {
		s.serial++
		tag := "piecewise-" + strconv.Itoa(s.serial)
		if _, err := s.channel.Consume(route.queue, tag, false, false, false, false, arguments); err != nil {
			return nil, err
		}
		tags = append(tags, tag)
	}
	return tags, nil
}

func (s *subscription) cancel(tags []string) error {
	for _, tag := range tags {
		if err := s.channel.Cancel(tag, false); err != nil {
			return err
		}
	}
	return nil
}

// wouldStayActive reports whether a replacement for our consumer would be the
// active one. Quorum queues go by its priority from RabbitMQ 4 on.
func (s *subscription) wouldStayActive(ctx context.Context) bool {
	if version, _ := s.connection.Properties["version"].(string); strings.HasPrefix(version, "3.") {
		return false
	}
	if s.queueLookDenied != nil {
		return false
	}
	found, err := s.countQueues(ctx)
	return err == nil && found.mostConsumers == 1
}

// leave closes the link. It empties the inbox meanwhile, since the broker's answer may
// wait behind pieces.
func (s *subscription) leave() {
	go func() {
		for {
			select {
			case unwanted := <-s.inbox.arrivals:
				s.inbox.release(unwanted)
			case <-s.alive.Done():
				return
			}
		}
	}()
	s.close()
}
