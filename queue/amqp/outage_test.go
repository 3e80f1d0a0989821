package amqp_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestBrokerThatIsNeverReachedIsAnError(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*testbroker.Proxy){
		"connection refused": (*testbroker.Proxy).Down,
		"no answer":          (*testbroker.Proxy).Stall,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			proxy := testbroker.NewProxy(t, testbroker.Queue(t))
			spoil(proxy)
			_, err := open(t, proxy.URL+"&connection_timeout=1000", plain).Publisher(bounded(t))
			mustSay(t, err, "cannot reach the broker", want)
		})
	}
}

func TestPatientConsumerWaitsForTheBroker(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	send(t, publisher(t, url, plain), pieces("a", 2, 10))
	proxy := testbroker.NewProxy(t, url)
	proxy.Down()
	var log journal
	options := log.options()
	options.Patient = true
	time.AfterFunc(7*time.Second, proxy.Up)
	receive(t, consumer(t, proxy.URL, options), 2)
	log.await(t, "connection refused")
	log.await(t, "done waiting for the broker")
}

func TestNextHostIsTried(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	proxy := testbroker.NewProxy(t, url)
	proxy.Down()
	down, err := amqp091.ParseURI(proxy.URL)
	must(t, err)
	both := strings.Replace(url, "@", fmt.Sprintf("@%s:%d,", down.Host, down.Port), 1)
	send(t, publisher(t, both, plain), pieces("a", 2, 10))
}

func TestStalledPublisherReconnectsAndPublishesAgain(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	proxy := testbroker.NewProxy(t, url)
	var log journal
	p := publisher(t, proxy.URL+"&heartbeat=2", log.options())
	proxy.Stall()
	finish := start(t, p, pieces("a", 20, 1<<20))
	log.await(t, "silent")
	proxy.Heal()
	must(t, errors.Join(finish()...))
	receive(t, consumer(t, url, plain), 20)
}

func TestCloseDuringAnOutageFailsWhatIsUnconfirmed(t *testing.T) {
	t.Parallel()
	proxy := testbroker.NewProxy(t, testbroker.Queue(t))
	p, c := publisher(t, proxy.URL, plain), consumer(t, proxy.URL, plain)
	proxy.Stall()
	finish := start(t, p, pieces("a", 20, 1<<20))
	must(t, errors.Join(p.Close(), c.Close()))
	for _, err := range finish() {
		mustSay(t, err, "closed before the broker confirmed")
	}
}

// After a reconnection the same tags name other deliveries.
func TestAckAfterAnOutageRemovesNothingUnseen(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	send(t, publisher(t, url, plain), pieces("a", 10, 10))
	proxy := testbroker.NewProxy(t, url)
	var log journal
	c := consumer(t, proxy.URL, log.options())
	for range 10 {
		next(t, c)
	}
	proxy.Down()
	if _, err := c.Next(t.Context(), time.Second); !errors.Is(err, queue.ErrIdle) {
		t.Fatalf("Next during an outage gave %v", err)
	}
	if drained, err := c.Drained(t.Context()); drained || err != nil {
		t.Fatalf("Drained during an outage gave %v and %v", drained, err)
	}
	proxy.Up()
	log.await(t, "connected to the broker again")
	must(t, c.Ack(t.Context()))
	next(t, c)
	must(t, errors.Join(c.Ack(t.Context()), c.Close()))
	receive(t, consumer(t, url, plain), 9)
}

// A quorum queue counts a consumer on a dead node, which the idle one stands for.
func TestReturningConsumerPassesOneThatTakesNothing(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	declare(t, url, amqp091.Table{"x-queue-type": "quorum"})
	proxy := testbroker.NewProxy(t, url)
	c := consumer(t, proxy.URL, queue.Options{Patient: true})
	proxy.Down()
	idle := consumer(t, url+"&prefetch=1", plain)
	send(t, publisher(t, url, plain), pieces("a", 5, 10))
	next(t, idle)
	proxy.Up()
	receive(t, c, 4)
}

// While the inbox is full the driver reads nothing, not even heartbeats.
func TestReceiverThatPausesKeepsItsConnection(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	const count = 20 // a few bytes more than the inbox holds
	send(t, publisher(t, url, plain), pieces("a", count, 1<<20))
	var log journal
	c := consumer(t, url+"&heartbeat=2", log.options())
	time.Sleep(7 * time.Second)
	receive(t, c, count)
	if strings.Contains(log.String(), "lost the broker") {
		t.Fatal(log.String())
	}
}
