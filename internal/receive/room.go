package receive

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

// deferIfNoRoom leaves a piece in its queue if its transfer does not fit the disk, so that the others go on.
func (s *session) deferIfNoRoom(ctx context.Context, delivery queue.Delivery) (isDeferred bool, err error) {
	for {
		if fits, err := s.aggregator.Fits(delivery.Piece); fits || err != nil {
			return false, err
		}
		refusal := errors.New("this kind of queue cannot keep a piece back")
		if deferrer, can := s.consumer.(queue.Deferrer); can {
			refusal = deferrer.Defer(ctx, delivery)
		}
		if refusal == nil {
			return true, nil
		}
		if err := s.awaitRoom(ctx, refusal); err != nil {
			return false, err
		}
	}
}

// awaitRoom holds up the whole queue for a piece that cannot be kept back. It acknowledges
// nothing, since that would take this piece too.
func (s *session) awaitRoom(ctx context.Context, refusal error) error {
	waiter := retry.Waiter{Log: s.Log, For: "room for the next piece"}
	defer waiter.Over()
	for !s.aggregator.HasRoomAgain() {
		if err := cmp.Or(s.land(ctx), s.showProblems(), waiter.Wait(ctx, refusal)); err != nil {
			return err
		}
	}
	s.isRecallDue = true
	return nil
}

// recall asks for the pieces that were deferred. Nothing may be unacknowledged.
func (s *session) recall(ctx context.Context) error {
	s.isRecallDue = false
	s.lastRecall = time.Now()
	if deferrer, can := s.consumer.(queue.Deferrer); can {
		if err := deferrer.Recall(ctx); err != nil {
			return carrier.Error{Err: err}
		}
	}
	return nil
}

// mayHaveMissedDeferred asks for a recall now and then, since a broker that has just
// restarted can hide what was deferred.
func (s *session) mayHaveMissedDeferred() bool {
	awaitingRoom, _ := s.aggregator.AwaitsRoom()
	return awaitingRoom == 0 && time.Since(s.lastRecall) > time.Minute
}
