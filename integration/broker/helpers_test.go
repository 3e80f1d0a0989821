// Package broker_test runs the built binary against real RabbitMQ brokers.
package broker_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// site is a working folder. Sources go in it, and files land in its "out".
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site { return site{t, t.TempDir()} }

// parallelSite also gives a fresh queue on the shared broker.
func parallelSite(t *testing.T) (site, string) {
	t.Parallel()
	return newSite(t), testbroker.Queue(t)
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

// source writes a file of random bytes that depend on its name.
func (s site) source(name string, size int) {
	s.Helper()
	var seed byte
	for _, letter := range []byte(name) {
		seed = 31*seed + letter
	}
	testtool.WriteFile(s, s.path(name), testtool.RandomBytes(seed, size))
}

func (s site) start(args ...string) *testtool.Process {
	s.Helper()
	return testtool.Start(s, s.dir, args...)
}

func (s site) send(name, url string, flags ...string) *testtool.Process {
	s.Helper()
	return s.start(append([]string{"send", name, "--to", url}, flags...)...)
}

func (s site) receive(url string, flags ...string) *testtool.Process {
	s.Helper()
	return s.start(append([]string{"receive", "--from", url, "--into", "out", "--events", "events"}, flags...)...)
}

// landed waits for each name and compares it with its source.
func (s site) landed(names ...string) {
	s.Helper()
	for _, name := range names {
		target := s.path(filepath.Join("out", name))
		testtool.Eventually(s, name+" lands", func() bool { return testtool.Exists(target) })
		testtool.Same(s, s.path(name), target)
	}
}

func (s site) expectLandings(want int) {
	s.Helper()
	if got := strings.Count(testtool.ReadFile(s, s.path("events")), "wholeFileProcessed"); got != want {
		s.Fatalf("%d files landed, want %d", got, want)
	}
}

func (s site) declare(url string, arguments amqp091.Table) {
	s.Helper()
	_, err := testbroker.Channel(s, url).QueueDeclare(testbroker.QueueName(url), true, false, false, false, arguments)
	s.must(err)
}

// watch returns what asks the broker about a queue, which may not exist yet.
func (s site) watch(url string) func() amqp091.Queue {
	channel := testbroker.Channel(s, url)
	return func() amqp091.Queue {
		state, err := channel.QueueDeclarePassive(testbroker.QueueName(url), true, false, false, false, nil)
		if err != nil {
			channel = testbroker.Channel(s, url)
		}
		return state
	}
}

func (s site) awaitReady(url string, want int) {
	s.Helper()
	state := s.watch(url)
	testtool.Eventually(s, "the pieces are in the queue", func() bool { return state().Messages == want })
}

// take removes count messages with a plain AMQP client.
func (s site) take(url string, count int) []amqp091.Delivery {
	s.Helper()
	s.awaitReady(url, count)
	channel := testbroker.Channel(s, url)
	deliveries, err := channel.Consume(testbroker.QueueName(url), "", true, false, false, false, nil)
	s.must(err)
	taken := make([]amqp091.Delivery, count)
	for i := range taken {
		taken[i] = <-deliveries
	}
	s.must(channel.Close())
	return taken
}

func (s site) put(url string, messages ...amqp091.Delivery) {
	s.Helper()
	channel := testbroker.Channel(s, url)
	s.must(channel.Confirm(false))
	for _, message := range messages {
		confirmation, err := channel.PublishWithDeferredConfirm("", testbroker.QueueName(url), true, false,
			amqp091.Publishing{Headers: message.Headers, Body: message.Body})
		if s.must(err); !confirmation.Wait() {
			s.Fatal("the broker refused a message")
		}
	}
}

// rounds picks the count for the short form or the long one.
func rounds(short, long int) int {
	if testtool.Soak() {
		return long
	}
	return short
}
