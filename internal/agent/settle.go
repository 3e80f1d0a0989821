package agent

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/events"
	"github.com/piecewise-mft/piecewise/internal/receipt"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// The events of a sender.
const (
	eventSent     = "fileSent"
	eventRefused  = "fileRefused"
	eventDeleted  = "fileDeleted"
	eventArchived = "fileArchived"
)

// ending is what a confirm or a receipt has made of a transfer.
type ending struct {
	*sendstate.Transfer
	failure  string // empty if it is delivered
	landedAs string
}

// settle runs on the keeper's goroutine. Events are written before the state, so
// that a crash can repeat one but not lose it.
func (s *Sender) settle(ctx context.Context, latest news, reports []flightReport) error {
	endings, changes, err := s.judge(ctx, latest, reports)
	if err != nil {
		return err
	}
	if s.events != nil {
		for _, e := range endings {
			latest.events = append(latest.events, s.endingEvent(e))
		}
		if err := s.emit(ctx, latest.events...); err != nil {
			return err
		}
	}
	err = s.state.Do(ctx, func(tx sendstate.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, report := range reports {
		if report.failure != nil {
			s.keeper.retryLater(latest.flights[i].transfer.File)
		}
	}
	for _, e := range endings {
		if s.tell(e); e.failure == "" {
			latest.delivered = append(latest.delivered, e.Transfer)
		}
	}
	return s.disposeAll(ctx, latest.delivered)
}

type change func(sendstate.Tx) error

func (s *Sender) judge(ctx context.Context, latest news, reports []flightReport) (endings []ending, changes []change, err error) {
	for i, report := range reports {
		t := *latest.flights[i].transfer
		t.Progress = report.progress
		switch isWhole := t.Confirmed == t.Total && t.Total > 0; {
		case report.failure != nil:
			t.Stage = sendstate.Failed
			endings = append(endings, ending{Transfer: &t, failure: report.failure.Error()})
		case isWhole && s.settings.Wait:
			t.Stage = sendstate.Awaiting
		case isWhole:
			t.Stage = sendstate.Confirmed
			endings = append(endings, ending{Transfer: &t})
		}
		changes = append(changes, func(tx sendstate.Tx) error {
			if wasSending, err := tx.Advance(t.ID, t.Progress, t.Stage); err != nil || wasSending {
				return err
			}
			return tx.SetProgress(t.ID, t.Progress)
		})
	}
	ended := map[string]bool{}
	for _, r := range latest.receipts {
		var t *sendstate.Transfer
		err := s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
			t, err = tx.ByID(r.TransferID)
			return err
		})
		switch {
		case err != nil:
			return nil, nil, err
		case t == nil || t.Run != s.job.Run || ended[t.ID] || t.Stage != sendstate.Sending && t.Stage != sendstate.Awaiting:
		case r.Outcome == aggregator.Gaps:
			changes = append(changes, func(tx sendstate.Tx) error { return tx.SetMissing(t.ID, r.Missing) })
		default:
			ended[t.ID] = true
			endings = append(endings, s.endingOf(t, r))
			changes = append(changes, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, t.Stage) })
		}
	}
	return endings, changes, nil
}

func (s *Sender) endingOf(t *sendstate.Transfer, r receipt.Receipt) ending {
	e := ending{Transfer: t, landedAs: r.Name}
	switch t.Stage = sendstate.Failed; {
	case r.Outcome != aggregator.Landed:
		e.failure = "the receiver did not land it (" + string(r.Outcome) + "): " + r.Reason
	case t.Checksum != "" && r.Checksum != t.Checksum:
		e.failure = "the receiver landed something else under its id, with the checksum " + r.Checksum
	case s.removes() && r.URL == s.name(t.File):
		// A store may give the copy its source's version, and then both would go.
		e.failure = "it landed on its own source, which is kept: give the receiver another --into"
	default:
		t.Stage, t.Checksum = sendstate.Landed, r.Checksum
	}
	return e
}

func (s *Sender) tell(e ending) {
	name, to := s.name(e.File), s.router.lane(e.Queue).queue
	if e.failure != "" {
		s.fail("%s was not delivered to %s: %s", name, to, e.failure)
		return
	}
	s.metrics.AddFile()
	s.metrics.SetProblem(nil)
	amount := size(e.File.Size) + ", " + counted(e.Total, "piece")
	switch {
	case e.File.IsFolder():
		amount = "an empty folder"
	case e.Total == 0:
		amount = size(e.File.Size)
	case s.stdin != nil:
		amount = counted(e.Total, "piece")
	}
	if e.Stage == sendstate.Landed {
		s.result("delivered %s through %s: it landed as %s (%s)", name, to, e.landedAs, amount)
	} else {
		s.result("sent %s to %s as %s (%s)", name, to, e.Template.TargetName, amount)
	}
}

func (s *Sender) event(kind string, f source.File, reason string) events.Event {
	info := s.info(f)
	return events.Event{
		Event: kind, ID: sendstate.Key(kind, info.File, f.Version, reason), Time: time.Now().UTC(),
		TargetName: f.TargetName, SourceHost: s.router.base.SourceHost, SourceFileInfo: &info, Reason: reason,
	}
}

func (s *Sender) endingEvent(e ending) events.Event {
	event := s.event(eventSent, e.File, e.failure)
	if e.failure != "" {
		event.Event = eventRefused
	} else {
		event.Checksum, event.ChecksumAlgorithm = e.Checksum, e.Cut.Checksum
	}
	event.ID, event.TransferID = sendstate.Key(event.Event, e.ID), e.ID
	event.TargetName, event.Queue = e.Template.TargetName, s.router.lane(e.Queue).queue.String()
	return event
}

// emit waits for a sink that is away if the sender is a daemon, or the disk is full.
func (s *Sender) emit(ctx context.Context, list ...events.Event) error {
	waiter := retry.Waiter{Log: s.waits, For: "the events to be written"}
	return waiter.While(ctx, isWorthWaiting(s.isDaemon), func() error { return s.events.Write(ctx, list...) })
}
