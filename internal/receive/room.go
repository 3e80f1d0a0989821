package receive

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

// Deferred pieces are recalled this often even if none is known of, since a broker that
// has just restarted can hide them.
const recallEvery = time.Minute

// putOff handles a piece whose transfer does not fit the disk. It leaves it in the queue, so
// that the others go on. During a landing, which may well make room, it holds the piece
// instead, so that no later file overtakes this one.
func (s *session) putOff(ctx context.Context, delivery queue.Delivery) error {
	s.held = &delivery
	if s.isLanding {
		return nil
	}
	if err := s.consumer.Defer(ctx, delivery); err != nil {
		return s.awaitRoom(ctx, err)
	}
	s.held = nil
	return nil
}

// awaitRoom holds up the whole queue for a piece that cannot be deferred.
func (s *session) awaitRoom(ctx context.Context, cause error) error {
	waiter := retry.Waiter{Log: s.Log, For: "room for the next piece"}
	defer waiter.Over()
	for !s.aggregator.HasRoomAgain() {
		if err := s.land(ctx); err != nil {
			return err
		}
		if err := s.showProblems(); err != nil {
			return err
		}
		if err := waiter.Wait(ctx, cause); err != nil {
			return err
		}
	}
	s.isRecallDue = true
	return nil
}

func (s *session) recallIfDue(ctx context.Context) error {
	if s.held != nil {
		return nil
	}
	hasRoomAgain := s.aggregator.HasRoomAgain()
	awaitingRoom, _ := s.aggregator.AwaitsRoom()
	mayHaveMissedSome := awaitingRoom == 0 && time.Since(s.lastRecall) > recallEvery
	if hasRoomAgain || s.isRecallDue || mayHaveMissedSome {
		return s.recall(ctx)
	}
	return nil
}

// recall asks for the pieces that were deferred. Nothing may be unacknowledged.
func (s *session) recall(ctx context.Context) error {
	s.isRecallDue = false
	s.lastRecall = time.Now()
	if err := s.consumer.Recall(ctx); err != nil {
		return consumerError(err)
	}
	return nil
}

// wasDiskFull reports whether batches are still small because the disk was full.
func (r *Receiver) wasDiskFull() bool { return r.batchLimit < largestBatch }

// checkRoom keeps a receiver whose disk was full from taking pieces that it would
// only hand back: a broker may drop one that is delivered too often.
func (r *Receiver) checkRoom() error {
	if !r.wasDiskFull() {
		return nil
	}
	probe, err := os.Create(filepath.Join(r.stateFolder(), "room"))
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	zeros := make([]byte, 64<<10)
	for left := r.batchLimit + r.lastPieceSize; left > 0 && err == nil; left -= int64(len(zeros)) {
		_, err = probe.Write(zeros)
	}
	if err = errors.Join(err, probe.Sync(), probe.Close()); err != nil {
		r.batchLimit = max(r.batchLimit/2, 1)
	}
	return err
}
