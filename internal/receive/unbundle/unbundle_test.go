package unbundle

import (
	"context"
	"errors"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

type rig struct {
	*testing.T
	queue    queue.Queue
	consumer carrier.Consumer
}

// newRig has a queue with one bundle of the pieces a and b.
func newRig(t *testing.T) *rig {
	r := &rig{T: t, queue: folder.New(t.TempDir(), queue.Options{})}
	var builder bundle.Builder
	for _, name := range []string{"a", "b"} {
		p := message.Single(message.Piece{TransferID: name, TargetName: name}, []byte(name))
		header, err := p.EncodeHeader()
		r.must(err)
		builder.Add(p, header)
	}
	p, err := builder.Piece()
	r.must(err)
	r.must(carrier.PublishOnce(t.Context(), r.queue, []*message.Piece{p}))
	r.reconnect()
	t.Cleanup(func() { r.must(r.consumer.Close()) })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) reconnect() {
	if r.consumer != nil {
		r.must(r.consumer.Close())
	}
	consumer, err := r.queue.Consumer(r.Context())
	r.must(err)
	r.consumer = New(carrier.Deferring(consumer))
}

func (r *rig) next(name string) queue.Delivery {
	r.Helper()
	delivery, err := r.consumer.Next(r.Context(), 0)
	r.must(err)
	if delivery.Piece.TargetName != name {
		r.Fatalf("%s came, not %s", delivery.Piece.TargetName, name)
	}
	return delivery
}

func (r *rig) ack() { r.must(r.consumer.Ack(r.Context())) }

func (r *rig) expectNothing() {
	r.Helper()
	if _, err := r.consumer.Next(context.Background(), 0); !errors.Is(err, queue.ErrIdle) {
		r.Fatalf("the queue is not idle: %v", err)
	}
}

func TestBundleStaysUntilItsLastPieceIsAcknowledged(t *testing.T) {
	r := newRig(t)
	r.next("a")
	r.ack()
	if isDrained, err := r.consumer.Drained(t.Context()); isDrained || err != nil {
		t.Fatalf("drained in the middle of a bundle: %v", err)
	}
	r.reconnect()
	r.next("a")
	r.ack()
	if !r.next("b").AckNow {
		t.Error("the acknowledgement that was put off is not asked for")
	}
	r.ack()
	r.reconnect()
	r.expectNothing()
}

func TestDeferredPiecesComeAgain(t *testing.T) {
	r := newRig(t)
	r.must(r.consumer.Defer(t.Context(), r.next("a")))
	r.must(r.consumer.Defer(t.Context(), r.next("b")))
	r.ack()
	r.expectNothing()
	r.must(r.consumer.Recall(t.Context()))
	r.next("a")
	r.next("b")
}
