package queuetest

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

var cases = map[string]func(harness){
	"EveryPropertyTravels":               everyPropertyTravels,
	"ForeignPropertiesTravel":            foreignPropertiesTravel,
	"BadPiecesTravelUnchanged":           badPiecesTravelUnchanged,
	"BodiesOfEverySize":                  bodiesOfEverySize,
	"ManySmallPieces":                    manySmallPieces,
	"QuietQueueKeepsOrder":               quietQueueKeepsOrder,
	"CallerMayReuseThePiece":             callerMayReuseThePiece,
	"DoneComesInOrder":                   doneComesInOrder,
	"DoneComesWithoutFlush":              doneComesWithoutFlush,
	"CloseSettlesEveryPiece":             closeSettlesEveryPiece,
	"ANewQueueIsOpenedByManyAtOnce":      aNewQueueIsOpenedByManyAtOnce,
	"SeveralPublishers":                  severalPublishers,
	"UnacknowledgedComeAgain":            unacknowledgedComeAgain,
	"BodyOutlivesAck":                    bodyOutlivesAck,
	"EmptyQueueIsIdle":                   emptyQueueIsIdle,
	"NotDrainedWhilePiecesWait":          notDrainedWhilePiecesWait,
	"ContextBoundsOneCall":               contextBoundsOneCall,
	"SecondConsumerIsBusy":               secondConsumerIsBusy,
	"StandbyTakesOver":                   standbyTakesOver,
	"MaxQueuedHoldsBack":                 maxQueuedHoldsBack,
	"OnePieceMayAlwaysGo":                onePieceMayAlwaysGo,
	"PeekConsumesNothing":                peekConsumesNothing,
	"RepliesAreApart":                    repliesAreApart,
	"BadReplyTokenIsRefused":             badReplyTokenIsRefused,
	"RepliesOutliveTheirConsumer":        repliesOutliveTheirConsumer,
	"DeferredPiecesWaitForRecall":        deferredPiecesWaitForRecall,
	"RecalledPiecesComeOnce":             recalledPiecesComeOnce,
	"DeferredPiecesOutliveTheirConsumer": deferredPiecesOutliveTheirConsumer,
	"DeferredDuringARecallWait":          deferredDuringARecallWait,
	"RecallOfNothing":                    recallOfNothing,
}

func (h harness) roundTrip(pieces ...*message.Piece) {
	h.Helper()
	h.fill(pieces...)
	consumer := h.consumer()
	h.receive(consumer, pieces...)
	h.expectEmpty(consumer)
}

func everyPropertyTravels(h harness) {
	instant := time.Date(2026, 1, 31, 9, 30, 0, 123456789, time.UTC)
	h.roundTrip(&message.Piece{
		TransferID: "0123456789abcdef", PieceNumber: 1 << 40, TotalPieceCount: 1 << 40, TargetName: "caf\xe9/\xff é\n.txt",
		Priority: 1, StartTime: instant, SourceName: "/in/caf\xe9", SourceHost: "a", TargetHostSystem: "b",
		TransferUnitType: message.UnitRecords, TransferUnitCount: 1000, RecordLength: 80, SourceRecordSeparator: "\x00\r\n",
		SourceEncoding: "IBM-037", BinaryIndicator: true, RepeatedHeaderSize: 2, FormatVersion: 1,
		PieceHash: message.HashBody([]byte("abc")), ChecksumAlgorithm: "SHA256", Checksum: "00ff", FileSize: new(int64(1 << 50)),
		Permissions: "0644", ModTime: instant, Owner: "o", Group: "g", Compression: "zstd", Sealing: "s",
		ReplyTo: strings.Repeat("a", 32), Body: []byte("abc"),
	})
}

func foreignPropertiesTravel(h harness) {
	piece := transfer("foreign", 1, 10)[0]
	piece.Extra = map[string]any{
		"text": "é", "bytes": []byte{0, 255}, "wide": 1 << 40, "negative": int8(-3), "huge": uint64(math.MaxUint64),
		"real": 1.5, "infinite": math.Inf(1), "truth": true, "time": time.Unix(1_800_000_000, 5),
		"list": []any{"a", int64(1), nil, []any{}}, "table": map[string]any{"inner": map[string]any{"n": int64(2)}},
		"CC": "a colleague", "BCC": []any{"elsewhere"}, strings.Repeat("long", 100): "name", "\xff": "name",
	}
	h.roundTrip(piece)
}

func badPiecesTravelUnchanged(h harness) {
	h.roundTrip(
		message.FromProperties(map[string]any{}, []byte("no properties")),
		message.FromProperties(map[string]any{"TransferId": "a", "PieceNumber": "one", "PieceSize": int64(99)}, []byte("x")),
		&message.Piece{TransferID: "../b", PieceNumber: -1, TargetName: "/etc/passwd", PieceHash: "wrong", FormatVersion: 9},
	)
}

func bodiesOfEverySize(h harness) {
	var pieces []*message.Piece
	for i, size := range []int{0, 1, 4096, 32 << 10, 128<<10 - 9, 128<<10 - 8, 128<<10 - 7, 1 << 20, 5<<20 + 1, 3, 1 << 20} {
		pieces = append(pieces, transfer(string(rune('a'+i)), 1, size)...)
	}
	h.roundTrip(pieces...)
}

func manySmallPieces(h harness) { h.roundTrip(transfer("many", h.many(2500), 100)...) }

func quietQueueKeepsOrder(h harness) {
	h.fill(transfer("ordered", 12, 10)...)
	consumer := h.consumer()
	for want := int64(1); want <= 12; want++ {
		if got := h.next(consumer).Piece.PieceNumber; got != want {
			h.Fatalf("piece %d came in place of piece %d", got, want)
		}
		h.must(consumer.Ack(h.ctx))
	}
}

func callerMayReuseThePiece(h harness) {
	pieces := transfer("reused", h.many(20), 100_000)
	publisher := h.publisher()
	reused := &message.Piece{}
	body := make([]byte, 100_000)
	extra := map[string]any{}
	for _, piece := range pieces {
		piece.Extra = map[string]any{"first": piece.Body[:1]}
		*reused = *piece
		copy(body, piece.Body)
		reused.Body = body
		reused.Extra = extra
		extra["first"] = body[:1]
		h.must(publisher.Publish(h.ctx, reused, func(error) {}))
		clear(body)
	}
	h.must(publisher.Flush(h.ctx))
	h.receive(h.consumer(), pieces...)
}

func doneComesInOrder(h harness) {
	publisher := h.publisher()
	var want, got []int
	for i, piece := range slices.Concat(transfer("large", 2, 2<<20), transfer("small", h.many(200), 1)) {
		want = append(want, i)
		h.must(publisher.Publish(h.ctx, piece, func(err error) {
			if err == nil {
				got = append(got, i)
			}
		}))
	}
	h.must(publisher.Flush(h.ctx))
	if !slices.Equal(got, want) {
		h.Fatalf("done was called in the order %v", got)
	}
	h.awaitBacklog(publisher, len(want))
}

func doneComesWithoutFlush(h harness) {
	consumer := h.consumer()
	piece := transfer("lone", 1, 10)[0]
	done := make(chan error, 1)
	h.must(h.publisher().Publish(h.ctx, piece, func(err error) { done <- err }))
	select {
	case err := <-done:
		h.must(err)
	case <-h.ctx.Done():
		h.Fatal("done was never called")
	}
	h.receive(consumer, piece)
}

func closeSettlesEveryPiece(h harness) {
	publisher := h.publisher()
	pieces := transfer("closed", h.many(50), 50_000)
	var calls int
	confirmed := map[int64]bool{}
	for _, piece := range pieces {
		h.must(publisher.Publish(h.ctx, piece, func(err error) {
			calls++
			if err == nil {
				confirmed[piece.PieceNumber] = true
			}
		}))
	}
	h.must(publisher.Close())
	if calls != len(pieces) {
		h.Fatalf("done was called %d times for %d pieces", calls, len(pieces))
	}
	for consumer := h.consumer(); len(confirmed) > 0; {
		delete(confirmed, h.next(consumer).Piece.PieceNumber)
		h.must(consumer.Ack(h.ctx))
	}
}

func aNewQueueIsOpenedByManyAtOnce(h harness) {
	var ends errgroup.Group
	for range 4 {
		q := h.open(queue.Options{})
		ends.Go(func() error {
			publisher, err := q.Publisher(h.ctx)
			if err != nil {
				return err
			}
			return publisher.Close()
		})
	}
	h.must(ends.Wait())
}

func severalPublishers(h harness) {
	consumer := h.consumer()
	first := h.publisher()
	second := h.publisher()
	ones := transfer("one", h.many(20), 1000)
	others := transfer("other", h.many(20), 1000)
	for i := range ones {
		h.must(first.Publish(h.ctx, ones[i], func(error) {}))
		h.must(second.Publish(h.ctx, others[i], func(error) {}))
	}
	h.must(errors.Join(first.Flush(h.ctx), second.Flush(h.ctx)))
	h.receive(consumer, slices.Concat(ones, others)...)
	h.expectEmpty(consumer)
}

func unacknowledgedComeAgain(h harness) {
	pieces := transfer("again", 6, 10)
	h.fill(pieces...)
	first := h.consumer()
	for range 2 {
		taken := h.next(first).Piece.PieceNumber
		pieces = slices.DeleteFunc(pieces, func(piece *message.Piece) bool { return piece.PieceNumber == taken })
	}
	h.must(first.Ack(h.ctx))
	h.must(first.Ack(h.ctx))
	h.next(first)
	h.must(first.Close())

	second := h.consumer()
	h.must(second.Ack(h.ctx))
	h.receive(second, pieces...)
	h.expectEmpty(second)
}

func bodyOutlivesAck(h harness) {
	publisher := h.publisher()
	consumer := h.consumer()
	h.send(publisher, transfer("first", 1, 200_000)...)
	delivery := h.next(consumer)
	h.must(consumer.Ack(h.ctx))
	h.send(publisher, transfer("later", 5, 200_000)...)
	_, err := consumer.Drained(h.ctx)
	h.must(errors.Join(err, delivery.Piece.Validate()))
}

func emptyQueueIsIdle(h harness) {
	consumer := h.consumer()
	publisher := h.publisher()
	if _, err := consumer.Next(h.ctx, 0); !errors.Is(err, queue.ErrIdle) {
		h.Fatalf("Next without a wait gave %v, want ErrIdle", err)
	}
	h.must(errors.Join(consumer.Ack(h.ctx), publisher.Flush(h.ctx)))
	h.expectEmpty(consumer)
	h.awaitBacklog(publisher, 0)
	if h.queue.String() == "" {
		h.Fatal("the queue has no name")
	}
}

func notDrainedWhilePiecesWait(h harness) {
	publisher := h.publisher()
	consumer := h.consumer()
	for _, piece := range transfer("waiting", 10, 1<<20) {
		h.send(publisher, piece)
		if drained, err := consumer.Drained(h.ctx); drained || err != nil {
			h.Fatalf("with piece %d confirmed and not taken, Drained gave %v and %v", piece.PieceNumber, drained, err)
		}
		h.receive(consumer, piece)
	}
	h.expectEmpty(consumer)
}

func contextBoundsOneCall(h harness) {
	brief := h
	var cancel context.CancelFunc
	brief.ctx, cancel = context.WithCancel(h.ctx)
	publisher := brief.publisher()
	consumer := brief.consumer()
	time.AfterFunc(moment, cancel)
	if _, err := consumer.Next(brief.ctx, patience); !errors.Is(err, context.Canceled) {
		h.Fatalf("Next gave %v, want the context's error", err)
	}
	pieces := transfer("later", 3, 10)
	h.send(publisher, pieces...)
	h.receive(consumer, pieces...)
}

func secondConsumerIsBusy(h harness) {
	pieces := transfer("busy", 5, 10)
	first := h.consumer()
	h.fill(pieces...)
	if _, err := h.queue.Consumer(h.ctx); !errors.Is(err, queue.ErrBusy) {
		h.Fatalf("a second consumer got %v, want ErrBusy", err)
	}
	h.receive(first, pieces...)
}

func standbyTakesOver(h harness) {
	first := h.consumer()
	active := make(chan error, 1)
	var standby queue.Consumer
	go func() {
		var err error
		standby, err = h.open(queue.Options{Patient: true}).Consumer(h.ctx)
		active <- err
	}()
	time.Sleep(moment)
	early := transfer("early", h.many(300), 10)
	late := transfer("late", 5, 10)
	h.fill(early...)
	h.receive(first, early...)
	h.fill(late...)
	h.next(first)
	if len(active) > 0 {
		h.Fatalf("the standby did not wait: %v", <-active)
	}
	h.must(first.Close())
	h.must(<-active)
	defer standby.Close()
	h.receive(standby, late...)
}

func maxQueuedHoldsBack(h harness) {
	const size, room = 100_000, 4
	pieces := transfer("bounded", 12, size)
	publisher := h.on(h.open(queue.Options{MaxQueued: room*size + size/2})).publisher()
	var published atomic.Int64
	ended := make(chan error, 1)
	go func() {
		var err error
		for _, piece := range pieces {
			err = errors.Join(err, publisher.Publish(h.ctx, piece, func(error) { published.Add(1) }))
		}
		ended <- errors.Join(err, publisher.Flush(h.ctx))
	}()
	for published.Load() < room-1 && h.ctx.Err() == nil {
		time.Sleep(moment / 10)
	}
	time.Sleep(3 * moment)
	if count := published.Load(); count > room+1 {
		h.Errorf("%d pieces went into a queue with room for %d", count, room)
	}
	h.receive(h.consumer(), pieces...)
	h.must(<-ended)
}

func onePieceMayAlwaysGo(h harness) {
	pieces := transfer("oversize", 2, 1000)
	publisher := h.on(h.open(queue.Options{MaxQueued: 10})).publisher()
	h.send(publisher, pieces[0])
	brief, cancel := context.WithTimeout(h.ctx, moment)
	defer cancel()
	err := publisher.Publish(brief, pieces[1], func(error) {})
	if err == nil {
		err = publisher.Flush(brief)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		h.Fatalf("a second piece got %v, want to wait until the context ends", err)
	}
}

func peekConsumesNothing(h harness) {
	pieces := transfer("peeked", h.many(150), 10)
	h.fill(pieces...)
	visits := 0
	h.must(h.queue.Peek(h.ctx, func(queue.Delivery) bool {
		visits++
		return visits < 2
	}))
	if visits != 2 {
		h.Fatalf("Peek made %d visits, want it to stop after 2", visits)
	}
	h.peek(pieces...)
	h.receive(h.consumer(), pieces...)
}

func repliesAreApart(h harness) {
	main := h.consumer()
	mine := h.on(h.queue.Replies(strings.Repeat("a", 32)))
	theirs := h.on(h.queue.Replies(strings.Repeat("b", 32)))
	other := theirs.consumer()
	mine.roundTrip(transfer("reply", 3, 10)...)
	h.expectEmpty(main)
	h.expectEmpty(other)
}

func repliesOutliveTheirConsumer(h harness) {
	replies := h.on(h.queue.Replies(strings.Repeat("a", 32)))
	replies.peek() // not even the main queue exists
	h.fill()
	replies.peek()
	first := replies.consumer()
	replies.expectEmpty(first)
	h.must(first.Close())

	pieces := transfer("reply", h.many(150), 10)
	replies.fill(pieces...)
	replies.peek(pieces...)
	second := replies.consumer()
	if drained, err := second.Drained(h.ctx); drained || err != nil {
		h.Fatalf("with replies waiting, Drained gave %v and %v", drained, err)
	}
	replies.receive(second, pieces...)
	replies.expectEmpty(second)
}

func badReplyTokenIsRefused(h harness) {
	h.fill()
	for _, token := range []string{"", "../../elsewhere", strings.Repeat("A", 32), strings.Repeat("a", 300)} {
		if publisher, err := h.queue.Replies(token).Publisher(h.ctx); err == nil {
			h.Errorf("the token %q was accepted", token)
			h.must(publisher.Close())
		}
	}
}
