package receive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// A piece waits this long for another to share its sync, and a batch at most longestBatch.
	batchLinger  = 2 * time.Millisecond
	longestBatch = 500 * time.Millisecond
	upkeepEvery  = time.Second
	forgetEvery  = time.Hour
	// Gaps are reported after this long, or after a second if the queue is drained.
	gapsWhileBusy = 30 * time.Second
	// A one-shot run waits this long for a store, and for its events and receipts to go.
	oneShotPatience = 25 * time.Second
)

// session is a receiver's work between two failures of its disk.
type session struct {
	*Receiver
	aggregator *aggregator.Aggregator
	consumer   queue.Consumer

	began          time.Time
	lastRecall     time.Time
	isRecallDue    bool
	unacked        int
	unackedBytes   int64
	batchBegan     time.Time
	lastUpkeep     time.Time
	lastForget     time.Time
	lastPump       time.Time
	postponed      retry.Waiter
	postponedSince time.Time
}

func (s *session) receive(ctx context.Context) error {
	for {
		delivery, err := s.consumer.Next(ctx, s.patience())
		switch {
		case err == nil:
			err = s.take(ctx, delivery)
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, queue.ErrIdle):
			return carrier.Error{Err: err}
		case s.unacked > 0:
			err = s.commit(ctx)
		default:
			if isOver, err := s.idle(ctx); isOver || err != nil {
				return err
			}
			err = nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) mayFinish() bool {
	select {
	case <-s.options.Finish:
		return true
	default:
		return false
	}
}

// patience is how long to wait for a piece before doing something else.
func (s *session) patience() time.Duration {
	switch {
	case s.unacked > 0:
		return batchLinger
	case s.mayFinish():
		return min(max(time.Since(s.batchBegan)/10, time.Millisecond), 15*time.Millisecond)
	case !s.isDaemon():
		return 15 * time.Millisecond
	}
	return s.outbox.patience(upkeepEvery)
}

func (s *session) take(ctx context.Context, delivery queue.Delivery) (err error) {
	s.unacked++
	if s.unacked == 1 {
		s.batchBegan = time.Now()
		s.isNewQueue = false
	}
	switch {
	case delivery.Piece != nil:
		err = s.takePiece(ctx, delivery)
	case delivery.Raw != nil:
		err = s.aggregator.SetAside(delivery.Raw, delivery.Origin, delivery.Err)
	default:
		event := report.Event{Kind: report.PieceRefused, Queue: s.queue.String(), Reason: delivery.Err.Error(), ReasonCode: fault.Unreadable}
		s.Fail(event, "%s in %s: %v", delivery.Origin, s.queue, delivery.Err)
	}
	if err == nil && (delivery.AckNow || s.unackedBytes >= s.batchLimit || time.Since(s.batchBegan) >= longestBatch) {
		return s.commit(ctx)
	}
	return err
}

func (s *session) takePiece(ctx context.Context, delivery queue.Delivery) error {
	if isDeferred, err := s.deferIfNoRoom(ctx, delivery); isDeferred || err != nil {
		return err
	}
	s.lastPieceSize = int64(len(delivery.Piece.Body))
	s.unackedBytes += s.lastPieceSize
	s.Progress.Show(delivery.Piece, 0)
	return s.aggregator.Add(delivery.Piece)
}

// commit acknowledges the batch once it is synced, while its files are landing.
func (s *session) commit(ctx context.Context) error {
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	s.AddBytes(s.unackedBytes)
	s.unacked = 0
	s.unackedBytes = 0
	s.batchLimit = min(2*s.batchLimit, largestBatch)
	s.waiter.Over()

	var acknowledging errgroup.Group
	acknowledging.Go(func() error { return s.consumer.Ack(ctx) })
	err := s.land(ctx)
	if failure := acknowledging.Wait(); failure != nil && err == nil {
		return carrier.Error{Err: failure}
	}
	if err == nil && time.Since(s.lastUpkeep) >= upkeepEvery {
		return s.upkeep(ctx, false)
	}
	return err
}

func (s *session) land(ctx context.Context) error {
	if err := s.aggregator.Land(ctx); err != nil {
		return err
	}
	s.postponed.Log = s.Log
	s.postponed.For = "a file to land"
	if cause := s.aggregator.Postponed(); cause == nil {
		s.postponed.Over()
		s.postponedSince = time.Time{}
	} else {
		s.postponed.Say(cause)
		s.postponedSince = cmp.Or(s.postponedSince, time.Now())
	}
	return s.pump()
}

func (s *session) pump() error {
	s.lastPump = time.Now()
	return s.outbox.pump(s.aggregator)
}

// idle reports whether the run is over, with its verdict.
func (s *session) idle(ctx context.Context) (isOver bool, err error) {
	if err := s.land(ctx); err != nil {
		return false, err
	}
	mayFinish := s.mayFinish()
	if !mayFinish && time.Since(s.lastUpkeep) < upkeepEvery*9/10 {
		return false, nil
	}
	drained, err := s.consumer.Drained(ctx)
	if err != nil {
		return false, carrier.Error{Err: errors.Join(err, ctx.Err())}
	}
	if drained {
		s.waiter.Over()
	}
	if drained && mayFinish && !s.awaitsLanding() {
		return true, s.conclude(ctx)
	}
	return false, s.upkeep(ctx, drained)
}

// awaitsLanding reports whether a one-shot run should stay for a postponed file, or for room.
func (s *session) awaitsLanding() bool {
	if _, hopeful := s.aggregator.AwaitsRoom(); hopeful > 0 || s.isRecallDue {
		return true
	}
	cause := s.aggregator.Postponed()
	return cause != nil && !errors.Is(cause, fs.ErrPermission) && (durable.IsFull(cause) || time.Since(s.postponedSince) < oneShotPatience)
}

func (s *session) upkeep(ctx context.Context, drained bool) error {
	s.lastUpkeep = time.Now()
	idleFor := gapsWhileBusy
	if drained {
		idleFor = upkeepEvery / 2
		if err := s.aggregator.Expire(); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.aggregator.AskForGaps(idleFor), s.aggregator.TakeDismissals(drained || time.Since(s.began) > upkeepEvery)); err != nil {
		return err
	}
	// Just after a start, the pieces that a transfer lacks may well be in the queue.
	if drained || time.Since(s.began) > s.options.Overdue {
		if err := s.aggregator.MarkStalled(time.Now().Add(-s.options.Overdue)); err != nil {
			return err
		}
	}
	if time.Since(s.lastForget) >= min(forgetEvery, s.options.Retain/2) {
		s.lastForget = time.Now()
		if err := s.aggregator.Forget(); err != nil {
			return err
		}
	}
	if meter := s.Meter(); meter != nil {
		count, oldest, err := s.aggregator.Backlog()
		if err != nil {
			return err
		}
		meter.SetIncomplete(count, oldest)
	}
	if s.aggregator.HasRoomAgain() || s.isRecallDue || s.mayHaveMissedDeferred() {
		if err := s.recall(ctx); err != nil {
			return err
		}
	}
	return cmp.Or(s.showProblems(), s.pump())
}

// showProblems passes the aggregator's problems on to the health check. The others were
// logged as outcomes.
func (s *session) showProblems() error {
	problems, err := s.aggregator.Problems()
	for _, p := range problems {
		if p.Kind == health.NoRoom && s.Problems.Open(p) {
			s.Log.Warn(p.Text)
		}
	}
	for _, kind := range []health.Kind{health.Stalled, health.NoRoom, health.SetAside, health.ArrivalCommand} {
		s.Problems.Replace(kind, problems)
	}
	return err
}

// conclude ends a one-shot run whose queue is drained.
func (s *session) conclude(ctx context.Context) error {
	awaitingRoom, _ := s.aggregator.AwaitsRoom()
	if err := cmp.Or(s.showProblems(), s.aggregator.AskForGaps(0), s.upkeep(ctx, true)); err != nil {
		return err
	}
	// An arrival command that ends lets the next file of its name land.
	if err := s.outbox.drain(ctx, s.aggregator, func() error { return s.aggregator.Land(ctx) }); err != nil {
		return err
	}
	if cause := s.aggregator.Postponed(); cause != nil {
		s.Fail(report.Event{Kind: report.FileWaiting, Reason: cause.Error(), ReasonCode: fault.Postponed}, "a file could not land, and is kept for the next run: %v", cause)
	}
	if s.isNewQueue {
		s.Log.Warn(fmt.Sprintf("nothing came: the queue folder %s did not exist, and was created. If you expected files, check its path", s.queue))
	}
	if awaitingRoom > 0 {
		s.MarkIncomplete()
	}
	if err := s.aggregator.Incomplete(time.Time{}, s.reportIncomplete); err != nil {
		return err
	}
	return s.Verdict()
}

// windDown saves what a stop has caught under way.
func (s *session) windDown(ctx context.Context) error {
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	// What these leave undone, the next run does.
	_ = s.consumer.Ack(ctx)
	if s.place.Destination() == nil {
		_ = s.aggregator.Land(ctx)
	}
	_ = s.outbox.drain(ctx, s.aggregator, func() error { return nil })
	return nil
}
