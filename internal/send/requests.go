package send

import (
	"context"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// takeRequests does what an operator has asked of this sender, unless it has only just looked.
func (s *Sender) takeRequests(ctx context.Context) error {
	if time.Since(s.lookedForRequests) < operator.PollEvery/2 {
		return nil
	}
	return s.takeRequestsNow(ctx)
}

func (s *Sender) takeRequestsNow(ctx context.Context) error {
	s.lookedForRequests = time.Now()
	for _, request := range operator.Pending(s.job.Options.State, operator.Cancel, operator.Retry) {
		take := s.cancel
		if request.Action == operator.Retry {
			take = s.retry
		}
		isTaken, err := take(ctx, request)
		if isTaken && err == nil {
			err = request.Remove()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownTransfer returns nil for a transfer that another sender is to see to. That of a run which
// has ended is for any sender with its queue and key.
func (s *Sender) ownTransfer(ctx context.Context, id string) (*sendstate.Transfer, error) {
	j := s.job
	return sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (*sendstate.Transfer, error) {
		t, err := tx.ByID(id)
		if t == nil || t.Run == j.Stored.Run {
			return t, err
		}
		isOpen, err := tx.IsRunOpen(t.Run)
		if isOpen || j.Queue(t.Queue) == nil || t.KeyID != j.Policy.KeyID {
			return nil, err
		}
		return t, err
	})
}

// cancel stops a transfer's pieces, and tells its receiver.
func (s *Sender) cancel(ctx context.Context, request operator.Request) (isTaken bool, err error) {
	j := s.job
	if t, err := s.ownTransfer(ctx, request.Subject); t == nil {
		return false, err
	}
	s.dropFromLine(request.Subject)
	// A confirm or a receipt that is on its way may yet land the file, or remove its source.
	if err := s.recorder.Flush(ctx); err != nil {
		return false, err
	}
	t, err := s.ownTransfer(ctx, request.Subject)
	if t == nil {
		return false, err
	}
	event := j.TransferEvent(report.TransferCancelled, t, fault.Errorf(fault.Cancelled, "it was cancelled by %s", request.User))
	event.SourceFileInfo.File = t.Template.SourceName
	hasLostSource := t.Source != sendstate.Present && !request.IsConfirmed
	if t.Stage == sendstate.Landed || hasLostSource {
		j.Remark(event, "%s was not cancelled: it has landed or its source has gone since that was asked for", t.Template.SourceName)
		return true, nil
	}
	publisher, err := j.Queue(t.Queue).Open(ctx)
	if err != nil {
		return false, err
	}
	if err := j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.Cancel(t.ID) }); err != nil {
		return false, err
	}
	if err := j.Transmitter.Cancel(ctx, t, publisher); err != nil {
		return false, err
	}
	if t.Run == j.Stored.Run {
		j.Fail(event, "%s was not delivered to %s: %s", t.Template.SourceName, event.Queue, event.Reason)
	} else {
		j.Note(event, "told %s that the transfer %s was cancelled", event.Queue, t.ID)
	}
	return true, j.Record(ctx, event)
}

// dropFromLine publishes no more of a transfer.
func (s *Sender) dropFromLine(id string) {
	for _, place := range s.line.All() {
		if sh := place.Value; sh.ID == id {
			sh.isPassedOver = true
			if sh.tracker != nil {
				sh.tracker.CutOff()
			}
			s.leaveLine(place)
		}
	}
}

// isBeingCancelled looks for a request that has not been taken yet.
func (s *Sender) isBeingCancelled(id string) bool {
	isForIt := func(r operator.Request) bool { return r.Subject == id && r.IsConfirmed }
	return slices.ContainsFunc(operator.Pending(s.job.Options.State, operator.Cancel), isForIt)
}

// retry has a watcher look at a file again. Any other run does that anyway.
func (s *Sender) retry(ctx context.Context, request operator.Request) (isTaken bool, err error) {
	j := s.job
	t, err := s.ownTransfer(ctx, request.Subject)
	if err != nil {
		return false, err
	}
	if t != nil && t.Stage == sendstate.Cancelled { // by a request that was made before this one, and taken only now
		if err := j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, sendstate.Failed) }); err != nil {
			return false, err
		}
	}
	id, hasProblem := j.FileOfProblem(request.Subject)
	if t != nil && t.Run == j.Stored.Run {
		id = t.File.ID()
		hasProblem = true
	}
	if hasProblem && s.onRetry != nil {
		s.onRetry(id)
	}
	return hasProblem || t != nil || time.Since(request.Time) > retryLifetime, nil
}

// A retry that no sender has taken for this long is about a problem that has ended.
const retryLifetime = time.Minute
