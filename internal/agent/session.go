package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/durable"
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
			return queueError{err}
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
	case <-s.finish:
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
	case s.finish != nil:
		return 15 * time.Millisecond
	}
	return s.outbox.patience(upkeepEvery)
}

func (s *session) take(ctx context.Context, delivery queue.Delivery) (err error) {
	if s.unacked++; s.unacked == 1 {
		s.batchBegan, s.isUnheardOf = time.Now(), false
	}
	switch {
	case delivery.Piece != nil:
		s.lastPieceSize = int64(len(delivery.Piece.Body))
		s.unackedBytes += s.lastPieceSize
		s.Bars.Show(delivery.Piece, 0)
		err = s.aggregator.Add(delivery.Piece)
	case delivery.Raw != nil:
		err = s.aggregator.SetAside(delivery.Raw, delivery.Origin, delivery.Err)
	default:
		s.fail("%s in %s: %v", delivery.Origin, s.queue, delivery.Err)
	}
	if err == nil && (delivery.AckNow || s.unackedBytes >= s.batchLimit || time.Since(s.batchBegan) >= longestBatch) {
		return s.commit(ctx)
	}
	return err
}

// commit acknowledges the batch once it is synced, while its files are landing.
func (s *session) commit(ctx context.Context) error {
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	s.metrics.AddBytes(s.unackedBytes)
	s.unacked, s.unackedBytes = 0, 0
	s.batchLimit = min(2*s.batchLimit, largestBatch)
	s.waiter.Over()

	var acknowledging errgroup.Group
	acknowledging.Go(func() error { return s.consumer.Ack(ctx) })
	err := s.land(ctx)
	if failure := acknowledging.Wait(); failure != nil && err == nil {
		return queueError{failure}
	}
	if err == nil && time.Since(s.lastUpkeep) >= upkeepEvery {
		return s.upkeep(false)
	}
	return err
}

func (s *session) land(ctx context.Context) error {
	if err := s.aggregator.Land(ctx); err != nil {
		return err
	}
	s.postponed.Log, s.postponed.For = s.waits, "a file to land"
	if cause := s.aggregator.Postponed(); cause == nil {
		s.postponed.Over()
		s.postponedSince = time.Time{}
	} else if s.postponed.Say(cause); s.postponedSince.IsZero() {
		s.postponedSince = time.Now()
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
		return false, queueError{errors.Join(err, ctx.Err())}
	}
	if drained {
		s.waiter.Over()
	}
	if drained && mayFinish && !s.awaitsLanding() {
		return true, s.conclude(ctx)
	}
	return false, s.upkeep(drained)
}

// awaitsLanding reports whether a one-shot run should stay for a postponed file.
func (s *session) awaitsLanding() bool {
	cause := s.aggregator.Postponed()
	return cause != nil && !errors.Is(cause, fs.ErrPermission) && (durable.IsFull(cause) || time.Since(s.postponedSince) < oneShotPatience)
}

func (s *session) upkeep(drained bool) error {
	s.lastUpkeep = time.Now()
	idleFor := gapsWhileBusy
	if drained {
		idleFor = upkeepEvery / 2
		if err := s.aggregator.Expire(); err != nil {
			return err
		}
	}
	if err := s.aggregator.AskForGaps(idleFor); err != nil {
		return err
	}
	if time.Since(s.lastForget) >= min(forgetEvery, s.settings.Retain/2) {
		s.lastForget = time.Now()
		if err := s.aggregator.Forget(); err != nil {
			return err
		}
	}
	if s.Metrics != nil {
		count, oldest, err := s.aggregator.Backlog()
		if err != nil {
			return err
		}
		s.metrics.SetIncomplete(count, oldest)
	}
	return s.pump()
}

// conclude ends a one-shot run whose queue is drained.
func (s *session) conclude(ctx context.Context) error {
	if err := errors.Join(s.aggregator.AskForGaps(0), s.upkeep(true)); err != nil {
		return err
	}
	if cause := s.aggregator.Postponed(); cause != nil {
		s.fail("a file could not land, and is kept for the next run: %v", cause)
	}
	if err := s.outbox.drain(ctx, s.aggregator); err != nil {
		return err
	}
	if s.isUnheardOf {
		s.warn("nothing came: the queue folder %s did not exist, and was created. If you expected files, check its path", s.queue)
	}
	var count int
	err := s.aggregator.Incomplete(s.started, func(t aggregator.IncompleteTransfer) {
		if count++; t.Missing != "" {
			s.warn("%s is incomplete (TransferId %s): missing pieces %.200s", t.TargetName, t.TransferID, t.Missing)
		}
	})
	if err != nil {
		return err
	}
	return s.verdict(count > 0)
}

// windDown saves what a stop has caught under way.
func (s *session) windDown(ctx context.Context) error {
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	// What these leave undone, the next run does.
	_ = s.consumer.Ack(ctx)
	if s.landing.destination == nil {
		_ = s.aggregator.Land(ctx)
	}
	_ = s.outbox.drain(ctx, s.aggregator)
	return nil
}

func (s *session) report(outcome aggregator.Outcome) {
	head := outcome.Properties
	if outcome.Kind != aggregator.Gaps {
		s.Bars.Remove(head.TransferID)
	}
	switch {
	case outcome.Repeat || outcome.Kind == aggregator.Gaps:
		return
	case outcome.Kind == aggregator.Landed:
		s.metrics.AddFile()
		s.result("landed %s (%s)", s.landing.show(outcome), describeLanded(outcome))
	case outcome.Kind == aggregator.Skipped:
		s.result("skipped %s: it exists", s.landing.show(outcome))
	case head.TargetName == "":
		s.fail("refused a piece: %s (set aside in %s)", outcome.Reason, s.landing.rejected())
	default:
		s.fail("refused %.300s (TransferId %.100s): %s (set aside in %s)", head.TargetName, head.TransferID, outcome.Reason, s.landing.rejected())
	}
	// A long row of uploads must not hold back the receipts of the first.
	if s.landing.destination != nil && time.Since(s.lastPump) > 100*time.Millisecond {
		s.lastPump = time.Now()
		_ = s.outbox.dispatch(s.aggregator) // the next pump meets the same error
	}
}

func describeLanded(outcome aggregator.Outcome) string {
	if outcome.Properties.IsFolder() {
		return "an empty folder"
	}
	description := size(outcome.Size)
	for _, name := range slices.Sorted(maps.Keys(outcome.Details)) {
		if !isLandingDetail(name) {
			description += fmt.Sprintf(", %s %s", name, outcome.Details[name])
		}
	}
	return description
}
