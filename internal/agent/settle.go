package agent

import (
	"context"
	"fmt"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// The events of a sender.
const (
	eventSent     = "fileSent"
	eventRefused  = "fileRefused"
	eventDeleted  = "fileDeleted"
	eventArchived = "fileArchived"
	eventOverdue  = "receiptOverdue"
)

// ending is what a confirm or a receipt has made of a transfer.
type ending struct {
	*sendstate.Transfer
	failure  string // empty if the queue or the receiver has it
	landedAs string
	// wasAnnounced says that its confirm has made its event already.
	wasAnnounced bool
	// isOutdated says that a newer transfer of the file has gone since.
	isOutdated bool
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
			if !e.wasAnnounced {
				latest.events = append(latest.events, s.endingEvent(e))
			}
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
			s.router.lane(latest.flights[i].transfer.Queue).mayHaveAbandoned.Store(true)
			s.keeper.retryLater(latest.flights[i].transfer.File)
		}
	}
	for _, e := range endings {
		s.tell(e)
		if e.failure == "" && s.isDelivered(e.Transfer) {
			latest.delivered = append(latest.delivered, e.Transfer)
		}
	}
	return s.disposeAll(ctx, latest.delivered)
}

type change func(sendstate.Tx) error

// judge takes the receipts first, since one may have overtaken its transfer's last confirm.
func (s *Sender) judge(ctx context.Context, latest news, reports []flightReport) (endings []ending, changes []change, err error) {
	if endings, changes, err = s.judgeReceipts(ctx, latest.receipts); err != nil {
		return nil, nil, err
	}
	lastOf := map[*lane]*sendstate.Transfer{}
	for i, report := range reports {
		t := *latest.flights[i].transfer
		t.Progress = report.progress
		isWhole := t.Confirmed == t.Total && t.Total > 0
		switch {
		case report.failure != nil:
			t.Stage = sendstate.Abandoned
			endings = append(endings, ending{Transfer: &t, failure: report.failure.Error()})
		case isWhole && s.landedEarly[t.ID]:
			delete(s.landedEarly, t.ID)
		case isWhole && s.awaitsReceiptFor(t.File):
			t.Stage = sendstate.Awaiting
			t.Due = time.Now().Add(s.overdueAfter())
			if !s.settings.Wait {
				endings = append(endings, ending{Transfer: &t})
			}
		case isWhole:
			t.Stage = sendstate.Confirmed
			endings = append(endings, ending{Transfer: &t})
		}
		if l := s.router.lane(t.Queue); isWhole && l.ordersAfter(&t) {
			lastOf[l] = &t
		}
		changes = append(changes, func(tx sendstate.Tx) error {
			if wasSending, err := tx.Advance(&t); err != nil || wasSending {
				return err
			}
			return tx.SetProgress(t.ID, t.Progress)
		})
	}
	for l, t := range lastOf {
		changes = append(changes, func(tx sendstate.Tx) error { return tx.SetLastSent(s.orderKey(l), following(t)) })
	}
	return endings, changes, nil
}

// judgeReceipts believes a landing even of a transfer that was given up or refused: its
// pieces may have been replayed since.
func (s *Sender) judgeReceipts(ctx context.Context, receipts []receipt.Receipt) (endings []ending, changes []change, err error) {
	hasLanded := map[string]bool{}
	for _, r := range receipts {
		hasLanded[r.TransferID] = hasLanded[r.TransferID] || r.Outcome == aggregator.Landed
	}
	ended := map[string]bool{}
	for _, r := range receipts {
		var t *sendstate.Transfer
		isLatest := true
		err := s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
			t, err = tx.ByID(r.TransferID)
			if t != nil && r.Outcome != aggregator.Landed {
				isLatest, err = tx.IsLatest(t)
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		if t == nil || t.Run != s.job.Run || ended[t.ID] || t.Stage == sendstate.Landed {
			continue
		}
		isOpen := t.Stage == sendstate.Sending || t.Stage == sendstate.Awaiting
		switch {
		case r.Outcome != aggregator.Landed && (hasLanded[t.ID] || !isOpen):
		case r.Outcome == aggregator.Gaps:
			changes = append(changes, func(tx sendstate.Tx) error { return tx.SetMissing(t.ID, r.Missing) })
		case r.Outcome == aggregator.Superseded && !isLatest && !s.removes(): // as it should be
			changes = append(changes, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, sendstate.Failed) })
		default:
			ended[t.ID] = true
			if l, started := s.router.lane(t.Queue), t.Template.StartTime.UnixNano(); started > l.landedUpTo.Load() {
				l.landedUpTo.Store(started)
			}
			if t.Stage == sendstate.Sending {
				s.landedEarly[t.ID] = true
			}
			e := s.endingOf(t, r)
			e.isOutdated = !isLatest
			endings = append(endings, e)
			changes = append(changes, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, t.Stage) })
		}
	}
	return endings, changes, nil
}

func (s *Sender) endingOf(t *sendstate.Transfer, r receipt.Receipt) ending {
	e := ending{Transfer: t, landedAs: r.Name}
	e.wasAnnounced = t.Stage == sendstate.Awaiting && !s.settings.Wait
	t.Stage = sendstate.Failed
	switch {
	case r.Outcome == receipt.Partial:
		e.failure = "only a part of it landed: " + r.Reason
	case r.Outcome != aggregator.Landed:
		e.failure = "the receiver did not land it (" + string(r.Outcome) + "): " + r.Reason
	case t.Checksum != "" && r.Checksum != t.Checksum:
		e.failure = "the receiver landed something else under its id, with the checksum " + r.Checksum
	case s.removes() && r.URL == s.name(t.File):
		// A store may give the copy its source's version, and then both would go.
		e.failure = "it landed on its own source, which is kept: give the receiver another --into"
	default:
		t.Stage = sendstate.Landed
		t.Checksum = r.Checksum
	}
	e.wasAnnounced = e.wasAnnounced && e.failure == ""
	return e
}

func (s *Sender) tell(e ending) {
	name := s.name(e.File)
	to := s.router.lane(e.Queue).queue
	if e.failure != "" && e.isOutdated {
		s.fail("an earlier version of %s was not delivered to %s: %s", name, to, e.failure)
		return
	}
	if e.failure != "" {
		s.failFile(e.File, to.String(), fmt.Sprintf("%s was not delivered to %s: %s", name, to, e.failure))
		return
	}
	if !e.wasAnnounced {
		s.metrics.AddFile()
	}
	if s.isDelivered(e.Transfer) {
		s.closeProblem(e.File, to.String())
	}
	amount := size(e.File.Size) + ", " + counted(e.Total, "piece")
	switch {
	case e.File.IsFolder():
		amount = "an empty folder"
	case e.Total == 0:
		amount = size(e.File.Size)
	case s.stdin != nil:
		amount = counted(e.Total, "piece")
	}
	switch e.Stage {
	case sendstate.Landed:
		s.result("delivered %s through %s: it landed as %s (%s)", name, to, e.landedAs, amount)
	case sendstate.Awaiting:
		s.result("sent %s to %s as %s (%s); the source is kept until it lands", name, to, e.Template.TargetName, amount)
	default:
		s.result("sent %s to %s as %s (%s)", name, to, e.Template.TargetName, amount)
	}
}

func (s *Sender) event(kind string, f source.File, reason string) events.Event {
	info := s.info(f)
	return events.Event{
		Event: kind, ID: checksum.Key(kind, info.File, f.Version, reason), Time: time.Now().UTC(),
		TargetName: f.TargetName, SourceHost: s.router.base.SourceHost, SourceFileInfo: &info, Reason: reason,
	}
}

func (s *Sender) endingEvent(e ending) events.Event {
	event := s.event(eventSent, e.File, e.failure)
	if e.failure != "" {
		event.Event = eventRefused
	} else {
		event.Checksum = e.Checksum
		event.ChecksumAlgorithm = e.Cut.Checksum
	}
	if e.failure == "" && e.landedAs != "" {
		event.TargetFileInfo = &events.Target{Path: e.landedAs, Filename: path.Base(e.landedAs), Size: e.File.Size}
	}
	event.ID = checksum.Key(event.Event, e.ID)
	event.TransferID = e.ID
	event.KeyID = e.KeyID
	event.TargetName = e.Template.TargetName
	event.Queue = s.router.lane(e.Queue).queue.String()
	return event
}

// emit waits for a sink that is away if the sender is a daemon, or the disk is full.
func (s *Sender) emit(ctx context.Context, list ...events.Event) error {
	waiter := retry.Waiter{Log: s.waits, For: "the events to be written"}
	return waiter.While(ctx, isWorthWaiting(s.isDaemon), func() error { return s.events.Write(ctx, list...) })
}
