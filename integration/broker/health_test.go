package broker_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// watchingSender sends the folder "in", and tells whether /healthz answers 200.
func (s site) watchingSender(url string) (sender *testtool.Process, isHealthy func() bool) {
	port, err := testtool.FreePort()
	s.must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	return s.send("in", url, "--watch", "--settle", "50ms", "--metrics", address), func() bool {
		response, err := http.Get("http://" + address + "/healthz")
		s.must(err)
		s.must(response.Body.Close())
		return response.StatusCode == http.StatusOK
	}
}

func TestBrokerThatRejectsEachPieceIsUnhealthyUntilItTakesOne(t *testing.T) {
	s, url := parallelSite(t)
	s.declare(url, amqp091.Table{"x-queue-type": "classic", "x-max-length": 0, "x-overflow": "reject-publish"})
	s.source("in/file", 10)
	proxy := testbroker.NewProxy(t, url)
	sender, isHealthy := s.watchingSender(proxy.URL)
	sender.Says("turns pieces away")

	proxy.Down()
	sender.Says("connection refused")
	proxy.Up()
	sender.Says("connected to the broker again")
	if isHealthy() {
		t.Fatalf("the end of an outage cured the full queue:\n%s", sender.Output())
	}

	// The broker would confirm a piece that reaches the queue while that is being deleted.
	proxy.Down()
	testbroker.Delete(t, url, testbroker.QueueName(url)) // the sender makes one without a limit
	proxy.Up()
	testtool.Eventually(t, "the sender is healthy", isHealthy)
	s.awaitReady(url, 1)
}
