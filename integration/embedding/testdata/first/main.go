// This program moves payroll.dat to inbox through the queue in its argument, with
// only the names that the first release had.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	var rejected *config.Error
	if err := config.Apply(new(config.Sender), map[string][]string{"source": {"a"}, "to": {"q"}, "rate": {"fast"}}); errors.As(err, &rejected) {
		fmt.Println("refused the key", rejected.Key)
	}
	var sender config.Sender
	check(config.Apply(&sender, map[string][]string{"source": {"payroll.dat"}, "to": {os.Args[1]}, "count": {"256KiB"}}))
	var receiver config.Receiver
	check(config.Apply(&receiver, map[string][]string{"from": {os.Args[1]}, "into": {"inbox"}}))

	q := folder.New(sender.To[0], queue.Options{})
	if amqp.IsURL(sender.To[0]) {
		q = must(amqp.New(sender.To[0], queue.Options{}))
	}
	send(context.Background(), q, sender)
	receive(context.Background(), q, receiver)
	fmt.Println("status has", must(aggregator.ReadStatus(receiver.Into, 10)).LandedCount, "file")
}

func send(ctx context.Context, q queue.Queue, settings config.Sender) {
	pieces := must(iterator.Open(settings.Source[0], settings.Cut))
	defer pieces.Close()
	publisher := must(q.Publisher(ctx))
	defer publisher.Close()
	for {
		piece, err := pieces.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		var copied message.Piece
		check(copied.UnmarshalBinary(must(piece.MarshalBinary())))
		check(publisher.Publish(ctx, &copied, check))
	}
	check(publisher.Flush(ctx))
}

func receive(ctx context.Context, q queue.Queue, settings config.Receiver) {
	hasLanded := false
	a := must(aggregator.Open(settings.Into, aggregator.Options{IfExists: settings.IfExists, Report: func(o aggregator.Outcome) {
		fmt.Println(o.Kind, o.Name)
		hasLanded = o.Kind == aggregator.Landed
	}}))
	defer a.Close()
	consumer := must(q.Consumer(ctx))
	defer consumer.Close()
	for !hasLanded {
		check(a.Add(must(consumer.Next(ctx, time.Minute)).Piece))
		check(a.Sync())
		check(consumer.Ack(ctx))
		check(a.Land(ctx))
	}
}
