package amqp_test

import (
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/message"
)

// BenchmarkThrough publishes pieces to a quorum queue and then consumes them,
// by turns with this driver and with a bare amqp091 loop.
func BenchmarkThrough(b *testing.B) {
	for name, all := range map[string][]*message.Piece{"1MiB": pieces("a", 512, 1<<20), "4KiB": pieces("a", 10_000, 4<<10)} {
		b.Run(name, func(b *testing.B) {
			var ours, bare time.Duration
			for b.Loop() {
				ours += timed(func() { through(b, testbroker.Queue(b), all) })
				bare += timed(func() { throughBare(b, testbroker.Queue(b), all) })
			}
			b.ReportMetric(ours.Seconds()/bare.Seconds(), "x-bare")
		})
	}
}

func timed(job func()) time.Duration {
	started := time.Now()
	job()
	return time.Since(started)
}

func through(b *testing.B, url string, all []*message.Piece) {
	send(b, publisher(b, url, plain), all)
	consume(b, url, len(all))
}

func consume(b *testing.B, url string, count int) {
	c := consumer(b, url, plain)
	for range count {
		if next(b, c).AckNow {
			must(b, c.Ack(b.Context()))
		}
	}
	must(b, c.Ack(b.Context()))
}

func throughBare(b *testing.B, url string, all []*message.Piece) {
	window := min((32<<20)/len(all[0].Body), 256)
	channel, name := testbroker.Channel(b, url), testbroker.QueueName(url)
	_, err := channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	must(b, err)
	must(b, channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp091.Confirmation, window))
	for i := range len(all) + window {
		if i >= window && !(<-confirms).Ack {
			b.Fatal("a piece was refused")
		}
		if i < len(all) {
			must(b, channel.Publish("", name, true, false, amqp091.Publishing{Body: all[i].Body, DeliveryMode: amqp091.Persistent}))
		}
	}
	must(b, channel.Qos(window, 0, false))
	deliveries, err := channel.Consume(name, "", false, false, false, false, nil)
	must(b, err)
	for i := range all {
		if delivery := <-deliveries; (i+1)%(window/2) == 0 || i+1 == len(all) {
			must(b, delivery.Ack(true))
		}
	}
}
