package amqp_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestEachOwnerOfAnOutageHasItsOwnProblem(t *testing.T) {
	t.Parallel()
	proxy := testbroker.NewProxy(t, testbroker.Queue(t))
	var log journal
	first, c := publisher(t, proxy.URL, log.options()), consumer(t, proxy.URL, log.options())
	publisher(t, proxy.URL, log.options())
	replies, err := open(t, proxy.URL, log.options()).Replies(strings.Repeat("a", 32)).Consumer(bounded(t))
	must(t, err)
	defer replies.Close()
	awaitProblems := func(count int, consumers ...queue.Consumer) {
		t.Helper()
		testtool.Eventually(t, "the problems are as many as their owners", func() bool {
			for _, c := range consumers {
				_, _ = c.Next(t.Context(), 0) // a consumer reconnects only when it is asked
			}
			return len(log.problems()) == count
		})
	}
	proxy.Down()
	awaitProblems(4, c, replies)
	must(t, first.Close())
	log.expectProblems(t, 3)
	must(t, c.Close())
	log.expectProblems(t, 2)
	proxy.Up()
	awaitProblems(0, replies)
	must(t, replies.(queue.Discarder).Discard(bounded(t)))
}

func TestRejectingQueueIsAProblemUntilAPieceIsConfirmed(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	declare(t, url, amqp091.Table{"x-queue-type": "classic", "x-max-length": 1, "x-overflow": "reject-publish"})
	proxy := testbroker.NewProxy(t, url)
	var log journal
	p := publisher(t, proxy.URL, log.options())
	send(t, p, pieces("a", 1, 10))
	finish := start(t, p, pieces("b", 1, 10))
	log.await(t, "it is full")

	proxy.Down()
	log.await(t, "connection refused")
	proxy.Up()
	log.await(t, "connected to the broker again")
	_, err := p.Backlog(bounded(t))
	must(t, err)
	log.expectProblems(t, 1)
	if !log.hasProblem("it is full") {
		t.Fatalf("the problems are %v", log.problems())
	}
	receive(t, consumer(t, url, plain), 2)
	must(t, errors.Join(finish()...))
	log.expectProblems(t, 0)
}

func TestUnroutablePiecesAreADaemonsProblemUntilOneIsConfirmed(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	name := testbroker.QueueName(url)
	declare(t, url, nil)
	var log journal
	options := log.options()
	options.Patient = true
	p := publisher(t, url+"&exchange=amq.direct", options)
	mustSay(t, start(t, p, pieces("a", 1, 10))()[0], "to no queue")
	must(t, testbroker.Channel(t, url).QueueBind(name, name, "amq.direct", false, nil))
	log.expectProblems(t, 1)
	send(t, p, pieces("a", 1, 10))
	log.expectProblems(t, 0)
}

func TestWaitThatIsBrokenOffLeavesNoProblem(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	consumer(t, url, plain)
	proxy := testbroker.NewProxy(t, url)
	proxy.Down()
	var log journal
	options := log.options()
	options.Patient = true
	q := open(t, proxy.URL, options)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := q.Consumer(ctx)
		ended <- err
	}()
	log.await(t, "connection refused")
	proxy.Up()
	testtool.Eventually(t, "standing by is the only problem", func() bool { return log.hasProblem("standby") && len(log.problems()) == 1 })
	cancel()
	<-ended
	log.expectProblems(t, 0)
}

func TestMaxQueuedIsAProblemWhileAPieceWaits(t *testing.T) {
	t.Parallel()
	var log journal
	options := log.options()
	options.MaxQueued = 1
	p := publisher(t, testbroker.Queue(t), options)
	send(t, p, pieces("a", 1, 10))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() { ended <- p.Publish(ctx, pieces("b", 1, 10)[0], func(error) {}) }()
	log.await(t, "MaxQueued")
	log.expectProblems(t, 1)
	cancel()
	<-ended
	log.expectProblems(t, 0)
}
