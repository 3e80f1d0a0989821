package queuetest

import (
	"errors"
	"slices"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// deferring is a consumer that can defer.
type deferring struct {
	queue.Consumer
	queue.Deferrer
}

// deferrer skips the case for a driver that has none, as the contract allows.
func (h harness) deferrer() deferring {
	h.Helper()
	consumer := h.consumer().(*closingConsumer)
	deferrer, is := consumer.Consumer.(queue.Deferrer)
	if !is {
		h.Skip("the consumer is no queue.Deferrer")
	}
	return deferring{consumer, deferrer}
}

// sift receives exactly these pieces, each transfer's in order, and defers those of one transfer.
func (h harness) sift(consumer deferring, deferredID string, pieces ...*message.Piece) {
	h.Helper()
	wanted := h.byIdentity(pieces)
	last := map[string]int64{}
	for len(wanted) > 0 {
		delivery, err := consumer.Next(h.ctx, moment)
		if errors.Is(err, queue.ErrIdle) {
			h.must(consumer.Ack(h.ctx))
			continue
		}
		h.must(err)
		h.tick(wanted, delivery)
		piece := delivery.Piece
		if piece.PieceNumber < last[piece.TransferID] {
			h.Fatalf("piece %s came after piece %d", identity(piece), last[piece.TransferID])
		}
		last[piece.TransferID] = piece.PieceNumber
		if piece.TransferID == deferredID {
			h.must(consumer.Defer(h.ctx, delivery))
		}
		if delivery.AckNow || len(wanted) == 0 {
			h.must(consumer.Ack(h.ctx))
		}
	}
}

func deferredPiecesWaitForRecall(h harness) {
	large := transfer("large", 40, 100_000)
	small := transfer("small", 3, 10)
	large[0].Extra = map[string]any{"CC": "a colleague", "bytes": []byte{0, 255}}
	h.fill(slices.Concat(large[:20], small, large[20:])...)
	consumer := h.deferrer()
	h.sift(consumer, "large", slices.Concat(large, small)...)
	h.expectEmpty(consumer)

	later := transfer("later", 2, 10)
	h.fill(later...)
	h.receive(consumer, later...)
	h.must(consumer.Recall(h.ctx))
	if drained, err := consumer.Drained(h.ctx); drained || err != nil {
		h.Fatalf("with pieces recalled and not taken, Drained gave %v and %v", drained, err)
	}
	h.sift(consumer, "", large...)
	h.expectEmpty(consumer)
	h.must(consumer.Recall(h.ctx))
	h.expectEmpty(consumer)
}

func recalledPiecesComeOnce(h harness) {
	pieces := transfer("anew", h.many(50), 10)
	h.fill(pieces...)
	consumer := h.deferrer()
	for range 3 {
		h.sift(consumer, "anew", pieces...)
		h.expectEmpty(consumer)
		h.must(consumer.Recall(h.ctx))
	}
	h.must(consumer.Recall(h.ctx))
	h.sift(consumer, "", pieces...)
	h.expectEmpty(consumer)
}

func deferredPiecesOutliveTheirConsumer(h harness) {
	// On a queue with shards, some of these take different ones.
	all := slices.Concat(transfer("a", 3, 10), transfer("b", 3, 10), transfer("c", 3, 10), transfer("d", 3, 10))
	h.fill(all...)
	first := h.deferrer()
	for range all {
		h.must(first.Defer(h.ctx, h.next(first)))
		h.must(first.Ack(h.ctx))
	}
	h.must(first.Close())

	second := h.deferrer()
	h.must(second.Recall(h.ctx))
	h.next(second) // and never acknowledged
	h.must(second.Close())

	third := h.deferrer()
	h.must(third.Recall(h.ctx))
	h.receive(third, all...)
	h.expectEmpty(third)
}

func deferredDuringARecallWait(h harness) {
	old := transfer("old", h.many(40), 10)
	fresh := transfer("fresh", h.many(40), 10)
	h.fill(old...)
	consumer := h.deferrer()
	h.sift(consumer, "old", old...)
	h.fill(fresh...)
	h.must(consumer.Recall(h.ctx))
	h.sift(consumer, "fresh", slices.Concat(old, fresh)...)
	h.expectEmpty(consumer)
	h.must(consumer.Recall(h.ctx))
	h.receive(consumer, fresh...)
}

func recallOfNothing(h harness) {
	consumer := h.deferrer()
	h.must(consumer.Recall(h.ctx))
	pieces := transfer("plain", 2, 10)
	h.fill(pieces...)
	h.must(consumer.Recall(h.ctx))
	h.receive(consumer, pieces...)
	h.expectEmpty(consumer)
}
