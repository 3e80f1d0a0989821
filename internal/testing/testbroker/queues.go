package testbroker

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Variable holds the URL of a broker for tests to share: one host, and no queue.
const Variable = "PIECEWISE_TEST_AMQP_URL"

var shared = sync.OnceValues(func() (string, error) {
	if given := os.Getenv(Variable); given != "" {
		return given, nil
	}
	b, err := Start(context.Background(), Options{})
	if err != nil {
		return "", err
	}
	return b.URL(), nil
})

// SharedURL returns the URL in Variable. Without one, it starts a broker that runs until
// this test program ends. Other tests use that broker too, so do not stop or configure it.
func SharedURL(t testing.TB) string {
	t.Helper()
	testtool.SkipIfShort(t, "RabbitMQ")
	brokerURL, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return brokerURL
}

// Queue returns the URL of a queue on the shared broker that does not exist
// yet, and deletes that queue after the test. Append parameters with &.
func Queue(t testing.TB) string {
	t.Helper()
	queueURL := QueueAt(SharedURL(t))
	t.Cleanup(func() { Delete(t, queueURL, QueueName(queueURL)) })
	return queueURL
}

// Delete deletes a queue, and the one beside it that holds its deferred pieces.
func Delete(t testing.TB, anyURL, name string) {
	t.Helper()
	channel := Channel(t, anyURL)
	for _, name := range []string{name, name + ".waiting"} {
		if _, err := channel.QueueDelete(name, false, false, false); err != nil {
			t.Error(err)
		}
	}
}

// QueueAt adds a new queue's name to a broker's URL.
func QueueAt(brokerURL string) string {
	separator := "?"
	if strings.Contains(brokerURL, "?") {
		separator = "&"
	}
	return brokerURL + separator + "queue=test-" + strings.ToLower(rand.Text()[:12])
}

// QueueName returns the queue parameter of a URL.
func QueueName(queueURL string) string {
	_, query, _ := strings.Cut(queueURL, "?")
	parameters, _ := url.ParseQuery(query) // the tests' own URLs are well formed
	return parameters.Get("queue")
}

// Channel connects a plain AMQP client to a URL with one host, until the test ends.
func Channel(t testing.TB, anyURL string) *amqp091.Channel {
	t.Helper()
	connection, err := amqp091.Dial(anyURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() }) // the test may have killed the broker
	channel, err := connection.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return channel
}
