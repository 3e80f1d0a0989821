// Package queuetest checks a driver against the contract of package queue. A
// driver's own tests call [Run].
//
// A later release may add cases, for what the contract already promises.
package queuetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// patience is how long anything that must happen may take.
	patience = 2 * time.Minute
	// moment is how long something that must not happen is watched for.
	moment = 300 * time.Millisecond
)

// Run checks a driver, in subtests that run in parallel. Each calls fresh once,
// to pick an address at which no queue exists yet. The function that fresh
// returns may be called many times, and must give that same queue with the
// options that it is given.
func Run(t *testing.T, fresh func(t *testing.T) func(queue.Options) queue.Queue) {
	run(t, fresh, false)
}

// RunSmall is Run with fewer pieces in each case, for a driver whose every piece costs requests.
func RunSmall(t *testing.T, fresh func(t *testing.T) func(queue.Options) queue.Queue) {
	run(t, fresh, true)
}

func run(t *testing.T, fresh func(t *testing.T) func(queue.Options) queue.Queue, isSmall bool) {
	for name, check := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			open := fresh(t)
			check(harness{T: t, ctx: ctx, open: open, queue: open(queue.Options{}), isSmall: isSmall})
		})
	}
}

// harness holds the steps that cases share. Each fails the test on an error.
type harness struct {
	*testing.T
	ctx   context.Context
	open  func(queue.Options) queue.Queue
	queue queue.Queue

	isSmall bool
}

// many returns the number of pieces for a case that wants a lot of them.
func (h harness) many(count int) int {
	if h.isSmall {
		return min(count/5, 20)
	}
	return count
}

func (h harness) on(q queue.Queue) harness {
	h.queue = q
	return h
}

func (h harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h harness) publisher() queue.Publisher {
	h.Helper()
	publisher, err := h.queue.Publisher(h.ctx)
	h.must(err)
	closing := &closingPublisher{publisher, sync.OnceValue(publisher.Close)}
	h.Cleanup(func() { h.must(closing.Close()) })
	return closing
}

func (h harness) consumer() queue.Consumer {
	h.Helper()
	consumer, err := h.queue.Consumer(h.ctx)
	h.must(err)
	closing := &closingConsumer{consumer, sync.OnceValue(consumer.Close)}
	h.Cleanup(func() { h.must(closing.Close()) })
	return closing
}

// The contract does not promise that Close may be called twice.
type (
	closingPublisher struct {
		queue.Publisher
		closeOnce func() error
	}
	closingConsumer struct {
		queue.Consumer
		closeOnce func() error
	}
)

func (p *closingPublisher) Close() error { return p.closeOnce() }
func (c *closingConsumer) Close() error  { return c.closeOnce() }

// send publishes pieces and waits until each is confirmed.
func (h harness) send(publisher queue.Publisher, pieces ...*message.Piece) {
	h.Helper()
	results := make(chan error, len(pieces))
	for _, piece := range pieces {
		h.must(publisher.Publish(h.ctx, piece, func(err error) { results <- err }))
	}
	h.must(publisher.Flush(h.ctx))
	if len(results) != len(pieces) {
		h.Fatalf("Flush returned after %d calls of done, want %d", len(results), len(pieces))
	}
	for range pieces {
		h.must(<-results)
	}
}

// fill leaves pieces in the queue, with no publisher connected.
func (h harness) fill(pieces ...*message.Piece) {
	h.Helper()
	publisher := h.publisher()
	h.send(publisher, pieces...)
	h.must(publisher.Close())
}

func (h harness) next(consumer queue.Consumer) queue.Delivery {
	h.Helper()
	delivery, err := consumer.Next(h.ctx, patience)
	h.must(err)
	h.must(delivery.Err)
	return delivery
}

// receive takes and acknowledges exactly these pieces, in any order. Like a
// receiver it acknowledges when told to, and when the queue is idle.
func (h harness) receive(consumer queue.Consumer, pieces ...*message.Piece) {
	h.Helper()
	wanted := h.byIdentity(pieces)
	for len(wanted) > 0 {
		delivery, err := consumer.Next(h.ctx, moment)
		if !errors.Is(err, queue.ErrIdle) {
			h.must(err)
			h.tick(wanted, delivery)
		}
		if delivery.AckNow || err != nil || len(wanted) == 0 {
			h.must(consumer.Ack(h.ctx))
		}
	}
}

// peek checks that Peek shows exactly these pieces.
func (h harness) peek(pieces ...*message.Piece) {
	h.Helper()
	unseen := h.byIdentity(pieces)
	h.must(h.queue.Peek(h.ctx, func(delivery queue.Delivery) bool {
		h.tick(unseen, delivery)
		return true
	}))
	if len(unseen) > 0 {
		h.Fatalf("Peek left out %d pieces", len(unseen))
	}
}

func (h harness) byIdentity(pieces []*message.Piece) map[string][]byte {
	h.Helper()
	encoded := map[string][]byte{}
	for _, piece := range pieces {
		encoded[identity(piece)] = h.encode(piece)
	}
	return encoded
}

// tick crosses a delivery off the list, which must hold the very same piece.
func (h harness) tick(wanted map[string][]byte, delivery queue.Delivery) {
	h.Helper()
	h.must(delivery.Err)
	id := identity(delivery.Piece)
	want, found := wanted[id]
	if !found {
		h.Fatalf("piece %s came unasked, or twice", id)
	}
	if got := h.encode(delivery.Piece); !bytes.Equal(got, want) {
		h.Fatalf("piece %s changed on its way:\n got %.900q\nwant %.900q", id, got, want)
	}
	if delivery.Origin == "" {
		h.Fatalf("piece %s has no Origin", id)
	}
	delete(wanted, id)
}

func (h harness) encode(piece *message.Piece) []byte {
	h.Helper()
	encoded, err := piece.MarshalBinary()
	h.must(err)
	return encoded
}

func (h harness) expectIdle(consumer queue.Consumer) {
	h.Helper()
	if delivery, err := consumer.Next(h.ctx, moment); !errors.Is(err, queue.ErrIdle) {
		h.Fatalf("Next gave %q and %v, want ErrIdle", delivery.Origin, err)
	}
}

// expectEmpty checks that the queue comes to rest with nothing in it.
func (h harness) expectEmpty(consumer queue.Consumer) {
	h.Helper()
	for drained := false; !drained; {
		h.expectIdle(consumer)
		var err error
		drained, err = consumer.Drained(h.ctx)
		h.must(err)
	}
}

func (h harness) awaitBacklog(publisher queue.Publisher, want int) {
	h.Helper()
	for {
		backlog, err := publisher.Backlog(h.ctx)
		h.must(err)
		if backlog == want {
			return
		}
		if h.ctx.Err() != nil {
			h.Fatalf("the backlog is %d, want %d", backlog, want)
		}
		time.Sleep(moment / 10)
	}
}

func identity(piece *message.Piece) string {
	return fmt.Sprintf("%s/%d", piece.TransferID, piece.PieceNumber)
}

// transfer returns the pieces of one file, each with a body of its own.
func transfer(id string, count, size int) []*message.Piece {
	random := rand.NewChaCha8([32]byte{byte(count), byte(size)})
	pieces := make([]*message.Piece, count)
	for i := range pieces {
		body := make([]byte, size)
		_, _ = random.Read(body) // it never fails
		pieces[i] = &message.Piece{
			TransferID: id, PieceNumber: int64(i + 1), TotalPieceCount: int64(count), TargetName: id,
			PieceHash: message.HashBody(body), Body: body,
		}
	}
	return pieces
}
