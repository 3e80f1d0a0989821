package amqp_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
)

func deferNext(t *testing.T, c queue.Consumer, count int) {
	t.Helper()
	for range count {
		must(t, c.(queue.Deferrer).Defer(bounded(t), next(t, c)))
		must(t, c.Ack(t.Context()))
	}
}

func recall(t *testing.T, c queue.Consumer) {
	t.Helper()
	must(t, c.(queue.Deferrer).Recall(bounded(t)))
}

func TestWaitingQueueIsMadeOnFirstNeedAndNeverExpires(t *testing.T) {
	t.Parallel()
	url := sharded(t, 2)
	send(t, publisher(t, url, plain), pieces("a", 2, 10))
	c := consumer(t, url, plain)
	recall(t, c)
	waiting := func() (names []string) {
		for shard := range 2 {
			if name := fmt.Sprint(testbroker.QueueName(url), ".", shard, ".waiting"); exists(t, url, name) {
				names = append(names, name)
			}
		}
		return names
	}
	if names := waiting(); len(names) > 0 {
		t.Fatalf("Recall made %v", names)
	}
	deferNext(t, c, 2)
	names := waiting()
	if len(names) != 1 {
		t.Fatalf("one transfer was deferred to %v", names)
	}
	// The broker refuses a declaration that differs from the first.
	_, err := testbroker.Channel(t, url).QueueDeclare(names[0], true, false, false, false,
		amqp091.Table{"x-queue-type": "quorum", "x-single-active-consumer": true, "x-delivery-limit": 1000000})
	must(t, err)
}

func TestOutagesLoseNoDeferredPiece(t *testing.T) {
	t.Parallel()
	const count = 60
	url := testbroker.Queue(t)
	send(t, publisher(t, url, plain), pieces("a", count, 1000))
	proxy := testbroker.NewProxy(t, url)
	c := consumer(t, proxy.URL, plain)
	cut := func() {
		proxy.Down()
		proxy.Up()
	}
	// The second round defers what the first has deferred.
	for range 2 {
		seen := map[int64]bool{}
		for taken := 1; len(seen) < count; taken++ {
			delivery := next(t, c)
			if taken == 20 {
				cut()
			}
			must(t, c.(queue.Deferrer).Defer(bounded(t), delivery))
			if taken == 40 {
				cut()
			}
			must(t, c.Ack(t.Context()))
			seen[delivery.Piece.PieceNumber] = true
		}
		recall(t, c)
	}
	receive(t, c, count)
}

func TestRecalledPiecesTakeTurnsWithTheQueues(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	p, c := publisher(t, url, plain), consumer(t, url, plain)
	send(t, p, pieces("old", 100, 10))
	deferNext(t, c, 100)
	recall(t, c)
	next(t, c)
	send(t, p, pieces("new", 1, 10))
	for passed := 0; next(t, c).Piece.TransferID != "new"; passed++ {
		if passed == 90 {
			t.Fatal("a new piece waits for the end of the recall")
		}
		must(t, c.Ack(t.Context()))
		time.Sleep(20 * time.Millisecond) // the new piece may still be on its way
	}
}

func TestRecallOfAPurgedQueueEnds(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t) + "&prefetch=1"
	send(t, publisher(t, url, plain), pieces("a", 5, 10))
	c := consumer(t, url, plain)
	deferNext(t, c, 5)
	recall(t, c)
	next(t, c)
	_, err := testbroker.Channel(t, url).QueuePurge(testbroker.QueueName(url)+".waiting", false)
	must(t, err)
	receive(t, c, 0)
}

func TestConsumerThatLostItsQueueLeavesDeferredPiecesToTheNext(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	send(t, publisher(t, url, plain), pieces("a", 5, 10))
	proxy := testbroker.NewProxy(t, url)
	var log journal
	first := consumer(t, proxy.URL, log.options())
	deferNext(t, first, 5)
	recall(t, first)
	next(t, first)
	proxy.Down()
	second := consumer(t, url, queue.Options{Patient: true})
	proxy.Up()
	testtool.Eventually(t, "the first stands by", func() bool {
		_, err := first.Next(t.Context(), 50*time.Millisecond)
		return errors.Is(err, queue.ErrIdle) && log.hasProblem("standby")
	})
	recall(t, second)
	receive(t, second, 5)
}
