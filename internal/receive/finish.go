package receive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
)

// A one-shot run waits this long for a store, and for its events and receipts to go.
const oneShotPatience = 25 * time.Second

// mayFinish reports whether the run is to end once its queue is drained.
func (s *session) mayFinish() bool {
	select {
	case <-s.options.Finish:
		return !s.isLanding
	default:
		return false
	}
}

// awaitsLanding reports whether a one-shot run should stay for a postponed file, or for room.
func (s *session) awaitsLanding() bool {
	if _, curable := s.aggregator.AwaitsRoom(); curable > 0 || s.isRecallDue {
		return true
	}
	cause := s.aggregator.Postponed()
	if cause == nil || errors.Is(cause, fs.ErrPermission) {
		return false
	}
	return durable.IsFull(cause) || time.Since(s.postponedSince) < oneShotPatience
}

// finish ends a one-shot run whose queue is drained, and returns its verdict.
func (s *session) finish(ctx context.Context) error {
	s.isEnding = true
	awaitingRoom, _ := s.aggregator.AwaitsRoom()
	if err := s.showProblems(); err != nil {
		return err
	}
	if err := s.aggregator.AskForGaps(0); err != nil {
		return err
	}
	if err := s.upkeep(ctx, true); err != nil {
		return err
	}
	// An arrival command that ends lets the next file of its name land.
	if err := s.outbox.drain(ctx, func() error { return s.aggregator.Land(ctx) }); err != nil {
		return err
	}
	if cause := s.aggregator.Postponed(); cause != nil {
		event := report.Event{Kind: report.FileWaiting, Reason: cause.Error(), ReasonCode: fault.Postponed}
		s.Fail(event, "a file could not land, and is kept for the next run: %v", cause)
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
	if err := s.reportMissing(); err != nil {
		return err
	}
	return s.Verdict()
}

// reportIncomplete reports a transfer that a one-shot run leaves behind.
func (s *session) reportIncomplete(t aggregator.IncompleteTransfer) {
	e := report.Event{TransferID: t.TransferID, TargetName: t.TargetName, Queue: s.queue.String(), Reason: t.Reason, ReasonCode: fault.Code(t.ReasonCode), Missing: t.Missing}
	switch {
	case e.ReasonCode == fault.MissingPieces:
		s.Defer(e, "%s is incomplete (TransferId %s): missing pieces %.200s", t.TargetName, t.TransferID, t.Missing)
	case e.ReasonCode == fault.BaseMissing || s.aggregator.Postponed() == nil:
		s.Defer(e, "%s has not landed (TransferId %s): %s", t.TargetName, t.TransferID, t.Reason)
	}
}

// saveBeforeStop syncs the pieces that a stop has caught under way. What it cannot
// acknowledge, land or report after that, the next run does.
func (s *session) saveBeforeStop(ctx context.Context) error {
	s.isEnding = true
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	if s.held == nil {
		_ = s.consumer.Ack(ctx)
	}
	if s.place.Destination() == nil {
		_ = s.aggregator.Land(ctx)
	}
	_ = s.outbox.drain(ctx, func() error { return nil })
	return nil
}
