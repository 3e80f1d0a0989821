package receive

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// A session's first landing connects to the queue once a call has taken this long.
const connectAfter = 250 * time.Millisecond

// meanwhile does the session's work while the aggregator waits for an upload, a table or a
// conversion. The context call ends with that wait.
func (s *session) meanwhile(ctx, call context.Context) error {
	s.isLanding = true
	defer func() { s.isLanding = false }()
	err := s.workDuring(ctx, call)
	switch {
	case err == nil || isStop(ctx, err):
		return nil
	case carrier.IsError(err):
		s.queueFailure = err // the files that are whole need no queue
		return nil
	}
	s.waiter.Say(err) // the call may take a long time yet
	return err
}

// workDuring ends with the call, but not in the middle of a batch: one sync a file would be slow.
func (s *session) workDuring(ctx, call context.Context) error {
	if err := s.outbox.update(); err != nil || s.isEnding || s.queueFailure != nil {
		return err
	}
	if err := s.awaitAck(); err != nil {
		return err
	}
	if err := s.connectDuring(ctx, call); err != nil || s.consumer == nil {
		return err
	}
	for {
		if err := s.advanceDuring(ctx, call); err != nil {
			return err
		}
		isBatchOpen := s.unacked > 0 && s.held == nil
		if call.Err() != nil && !isBatchOpen {
			return nil
		}
	}
}

// connectDuring may leave the session unconnected. A full disk needs the landing first.
func (s *session) connectDuring(ctx, call context.Context) error {
	if s.consumer != nil || s.wasDiskFull() {
		return nil
	}
	if isSlow := retry.Sleep(call, connectAfter) == nil; !isSlow {
		return nil
	}
	err := s.connect(ctx, call)
	if wasCutShort := s.consumer == nil && call.Err() != nil; wasCutShort {
		return nil
	}
	return err
}

// advanceDuring takes one piece, or does what is due if none can be taken.
func (s *session) advanceDuring(ctx, call context.Context) error {
	waiting := ctx
	var patience time.Duration
	switch {
	case s.unacked > 0:
		patience = batchLinger
	case call.Err() == nil:
		waiting = call
		patience = s.outbox.patience(upkeepEvery)
	}
	isIdle, err := s.advance(ctx, waiting, patience)
	if err != nil || (!isIdle && s.held == nil) {
		return err
	}
	if s.held != nil {
		_ = retry.Sleep(call, s.outbox.patience(upkeepEvery)) // the caller sees the call end
		if err := s.aggregator.Sync(); err != nil {
			return err
		}
	}
	_, err = s.idle(ctx)
	return err
}
