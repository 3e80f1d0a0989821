package receive

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestPiecesReceiptsAndUpkeepGoOnDuringASlowLanding(t *testing.T) {
	r := newRig(t)
	place := r.useSlowPlace()
	r.publish(file("before"), file("slow"))
	r.start()
	<-place.began
	secondHalf := file("half")
	secondHalf.PieceNumber, secondHalf.TotalPieceCount = 2, 2
	r.publish(file("next"), secondHalf, file("last"))
	r.awaitEmptyQueue()
	r.awaitReceipt("before")
	if gaps := r.awaitReceipt("half"); gaps.Missing != "1" {
		t.Errorf("the receipt is %+v", gaps)
	}
	r.wantLanded("before")

	close(place.resume)
	r.awaitReceipt("last")
	r.wantLanded("before slow next last")
}

func TestWhatCameDuringAStoppedLandingLandsInTheNextRun(t *testing.T) {
	r := newRig(t)
	place := r.useSlowPlace()
	r.publish(file("slow"))
	// The second run begins with the landing, before it has connected.
	for _, name := range []string{"a", "b"} {
		stop := r.start()
		<-place.began
		r.publish(file(name))
		r.awaitEmptyQueue()
		stop()
	}
	close(place.resume)
	r.once(nil)
	r.wantLanded("slow a b")
}

func TestAOneShotRunLandsWhatComesDuringASlowStep(t *testing.T) {
	r := newRig(t)
	r.options.Steps.Script = func(ctx context.Context, f *aggregator.File) error {
		if f.Name != "slow" {
			return nil
		}
		err := carrier.PublishOnce(ctx, r.queue, []*message.Piece{file("next")})
		for r.queued() > 0 {
			time.Sleep(time.Millisecond)
		}
		return err
	}
	r.publish(file("slow"))
	r.once(nil)
	r.wantLanded("slow next")
}

// plainConsumer cannot defer a piece, like a broker's that lacks the right to.
type plainConsumer struct {
	queue.Consumer
	delivered *atomic.Int64
}

func (c plainConsumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	delivery, err := c.Consumer.Next(ctx, wait)
	if err == nil {
		c.delivered.Add(1)
	}
	return delivery, err
}

func (r *rig) usePlainConsumer() (awaitDelivered func(count int64)) {
	var delivered atomic.Int64
	r.wrap = func(c queue.Consumer) queue.Consumer { return plainConsumer{c, &delivered} }
	return func(count int64) {
		testtool.Eventually(r, "the pieces are delivered", func() bool { return delivered.Load() == count })
	}
}

// firstPieceOf begins a file that needs some quarters of the free room.
func (r *rig) firstPieceOf(quarters int64) *message.Piece {
	free, _ := durable.Space(r.dir)
	p := file("large")
	p.TotalPieceCount = 0
	p.FileSize = new(free / 4 * quarters)
	return p
}

func TestALargeFileWaitsForTheEndOfALanding(t *testing.T) {
	r := newRig(t)
	place := r.useSlowPlace()
	awaitDelivered := r.usePlainConsumer()
	r.publish(file("slow"))
	r.start()
	<-place.began
	r.awaitEmptyQueue()
	r.publish(r.firstPieceOf(3))
	awaitDelivered(2)
	time.Sleep(100 * time.Millisecond)
	if r.queued() != 1 {
		t.Error("the piece was taken")
	}
	close(place.resume)
	r.awaitEmptyQueue()
}

func TestAStopAcknowledgesNoPieceThatWaitsForRoom(t *testing.T) {
	r := newRig(t)
	awaitDelivered := r.usePlainConsumer()
	r.publish(r.firstPieceOf(8))
	stop := r.start()
	awaitDelivered(1)
	stop()
	if r.queued() != 1 {
		t.Error("the piece has left the queue")
	}
}

// failingConsumer cannot acknowledge.
type failingConsumer struct{ queue.Consumer }

var errReadOnly = errors.New("the queue is read-only")

func (failingConsumer) Ack(context.Context) error { return errReadOnly }

func TestAFailureOfTheQueueCutsNoLandingShort(t *testing.T) {
	r := newRig(t)
	r.wrap = func(c queue.Consumer) queue.Consumer { return failingConsumer{c} }
	r.options.Steps.Script = func(context.Context, *aggregator.File) error {
		time.Sleep(60 * time.Millisecond)
		return nil
	}
	r.publish(file("a"), file("b"))
	r.once(errReadOnly)
	if landed := len(r.eventsOf("wholeFileProcessed")); landed == 0 || r.queued() != 2 {
		t.Errorf("%d files have landed, and %d pieces are queued", landed, r.queued())
	}
}
