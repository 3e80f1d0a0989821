package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

const (
	// A transfer that stays silent although its queue is empty may have lost its last
	// piece or its receipt. Its last piece then goes again, ever more rarely.
	firstProbeAfter  = 3 * time.Second
	maxProbeDoubling = 10
	// A queue that others use too may never be empty, so there the first probe goes after this long.
	busyProbeAfter = time.Hour
)

// repair sends again what receivers have asked for, and probes silent transfers. It
// reports whether any transfer still awaits its receipt.
func (s *Sender) repair(ctx context.Context) (awaits bool, err error) {
	if err := s.peekForeignReceipts(ctx); err != nil {
		return false, err
	}
	if awaits, err = s.isAwaiting(ctx); err != nil || !awaits {
		s.problems.Replace(health.NoReceipt, nil)
		return false, err
	}
	err = s.eachTransfer(ctx, sendstate.Tx.WithGaps, func(t *sendstate.Transfer) error { return s.fillGaps(ctx, t) })
	if err != nil || time.Since(s.lastProbing) < lookEvery/2 {
		return true, err
	}
	s.lastProbing = time.Now()
	if s.staysForReceipts() {
		err = s.probeWhileWaiting(ctx)
	} else {
		err = s.probeEarlier(ctx)
	}
	return true, cmp.Or(err, s.showOverdue(ctx))
}

func (s *Sender) fillGaps(ctx context.Context, t *sendstate.Transfer) error {
	if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetMissing(t.ID, "") }); err != nil {
		return err
	}
	wanted, err := ranges.Parse(t.Missing)
	if err != nil || len(wanted) == 0 {
		s.warn("a receipt was ignored: it asks for pieces %.100q", t.Missing)
		return nil //nolint:nilerr // a probe brings a new one
	}
	s.Log.Info(fmt.Sprintf("sending pieces %.200s of %s again: the receiver lacks them", wanted, s.name(t.File)))
	// The receiver knows of no gap after the last piece that it has, and this run will not stay to probe.
	if !s.staysForReceipts() && wanted[len(wanted)-1].Last < t.Total {
		wanted = append(wanted, ranges.Range{First: t.Total, Last: t.Total})
	}
	err = s.sendAgain(ctx, t, wanted)
	switch {
	case err == nil || isQueueError(err) || ctx.Err() != nil:
		return err
	case !isGoneOrChanged(err):
		s.warn("%s cannot be repaired now: %v", s.name(t.File), err)
		return nil
	}
	return s.abandon(ctx, t, fmt.Sprintf("pieces %.200s were lost, and the source is no longer what was sent", wanted), true)
}

func isGoneOrChanged(err error) bool { return isChanged(err) || errors.Is(err, fs.ErrNotExist) }

// abandon gives up a transfer that cannot be repaired, and sends its file as it is now.
func (s *Sender) abandon(ctx context.Context, t *sendstate.Transfer, reason string, isFailure bool) error {
	if isFailure {
		s.fail("%s was not delivered: %s", s.name(t.File), reason)
	} else {
		s.warn("%s may not have landed: %s", s.name(t.File), reason)
	}
	if err := s.emit(ctx, s.endingEvent(ending{Transfer: t, failure: reason})); err != nil {
		return err
	}
	var isLatest bool
	err := s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		isLatest, err = tx.IsLatest(t)
		if s.removes() { // the receiver is to keep what it has, since the rest may only be late
			return cmp.Or(err, tx.SetStage(t.ID, sendstate.Failed))
		}
		return cmp.Or(err, tx.Abandon(t.ID))
	})
	s.router.lane(t.Queue).mayHaveAbandoned.Store(true)
	// A watcher sends the new version by itself.
	if err != nil || !isLatest || (s.settings.Watch && s.isDaemon) {
		return err
	}
	f, isTaken, err := s.selection.Look(ctx, t.File.Root, t.File.Key)
	if err != nil || !isTaken {
		return ctx.Err()
	}
	b := &batch{sender: s}
	if s.removes() {
		return cmp.Or(s.sendWhenFinished(ctx, b, []source.File{f}), s.flush(ctx))
	}
	return cmp.Or(b.add(ctx, f), b.send(ctx), s.flush(ctx))
}

// sendAgain asks for the receipt in this job's own queue, whichever the transfer first named.
func (s *Sender) sendAgain(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set) error {
	l := s.router.lane(t.Queue)
	publisher, err := l.open(ctx)
	if err != nil {
		return err
	}
	l.emptySince = time.Time{}
	t.Template.ReplyTo = s.job.Token
	if s.selection != nil {
		if touched, is := s.merelyTouched(ctx, t); is {
			t.File = touched
		}
	}
	return s.transmit(ctx, pass{transfer: t, origin: s.originOf(t.File), wanted: wanted, publisher: publisher,
		done: func(sendstate.Progress, error) {}, // a piece that fails is asked for again
	})
}

func (s *Sender) probeWhileWaiting(ctx context.Context) error {
	isQuiet := map[string]bool{}
	for _, l := range s.router.lanes {
		publisher, err := l.open(ctx)
		if err != nil {
			return err
		}
		if backlog, err := publisher.Backlog(ctx); err != nil || backlog > 0 {
			l.emptySince = time.Time{}
		} else if l.emptySince.IsZero() {
			l.emptySince = time.Now()
		} else if time.Since(l.emptySince) >= firstProbeAfter-lookEvery {
			isQuiet[l.identity] = true
		}
	}
	if len(isQuiet) == 0 && s.lastReceipt.IsZero() {
		return s.probe(ctx, busyProbeAfter, func(*sendstate.Transfer) bool { return true })
	}
	// While receipts keep coming, the rest are probably on their way.
	patience := firstProbeAfter
	if time.Since(s.lastReceipt) < firstProbeAfter {
		patience = time.Minute
	}
	return s.probe(ctx, firstProbeAfter, func(t *sendstate.Transfer) bool {
		return (isQuiet[t.Queue] || s.isDueInBusyQueue(t)) && time.Since(t.Touched) >= patience
	})
}

// isDueInBusyQueue reports whether a transfer is worth a probe although its queue holds pieces.
func (s *Sender) isDueInBusyQueue(t *sendstate.Transfer) bool {
	wasOvertaken := t.Template.StartTime.UnixNano() < s.router.lane(t.Queue).landedUpTo.Load()
	return wasOvertaken || time.Since(t.Touched) >= busyProbeAfter<<min(t.Probes, maxProbeDoubling)
}

// probeEarlier is for a run that does not wait. It probes what earlier runs have sent.
func (s *Sender) probeEarlier(ctx context.Context) error {
	return s.probe(ctx, 0, func(t *sendstate.Transfer) bool {
		if !t.Touched.Before(s.began) {
			return false
		}
		if !s.router.lane(t.Queue).wasEmpty && !s.isDueInBusyQueue(t) {
			return false
		}
		// The first few go with every run, since an operator may be mending things by hand.
		return t.Probes < 3 || time.Since(t.Touched) >= firstProbeAfter<<min(t.Probes, maxProbeDoubling)
	})
}

// probe repeats the last piece of the transfers that isDue picks among those that have been
// silent for a time. That time doubles with each probe.
func (s *Sender) probe(ctx context.Context, silence time.Duration, isDue func(*sendstate.Transfer) bool) error {
	silent := func(tx sendstate.Tx, run string, after int64) ([]*sendstate.Transfer, error) {
		return tx.Silent(run, after, silence, maxProbeDoubling)
	}
	return s.eachTransfer(ctx, silent, func(t *sendstate.Transfer) error {
		if !isDue(t) {
			return nil
		}
		mayHaveReceipt := s.noteToken(t) && t.Probes == 0
		err := s.sendAgain(ctx, t, ranges.Set{{First: t.Total, Last: t.Total}})
		if isQueueError(err) {
			return err
		}
		// Without --wait nobody is held up, and the receipt may only be slow.
		if isGoneOrChanged(err) && !mayHaveReceipt && (s.settings.Wait || time.Now().After(t.Due)) {
			return s.abandon(ctx, t, "no receipt has come, and the source has changed or gone since, so it cannot be repaired", s.removes())
		}
		return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.CountProbe(t.ID) })
	})
}

// overdueAfter is how long a receipt may take.
func (s *Sender) overdueAfter() time.Duration {
	if s.settings.Wait && s.settings.WaitTimeout > 0 {
		return min(s.settings.Overdue, s.settings.WaitTimeout)
	}
	return s.settings.Overdue
}

// showOverdue makes a problem, a line and an event of each receipt that has become overdue.
func (s *Sender) showOverdue(ctx context.Context) error {
	known := map[string]health.Problem{}
	for _, p := range s.problems.List(health.NoReceipt) {
		known[p.Subject] = p
	}
	var problems []health.Problem
	var newlyOverdue []*sendstate.Transfer
	err := s.state.Do(ctx, func(tx sendstate.Tx) error {
		ids, err := tx.Overdue(s.job.Run, health.MaxListed)
		for _, id := range ids {
			if p, isKnown := known[id]; isKnown {
				problems = append(problems, p)
				continue
			}
			t, err := tx.ByID(id)
			if err != nil {
				return err
			}
			problems = append(problems, overdueProblem(t))
			newlyOverdue = append(newlyOverdue, t)
		}
		return err
	})
	s.problems.Replace(health.NoReceipt, problems)
	var list []events.Event
	for _, t := range newlyOverdue {
		s.Log.Warn(overdueProblem(t).Text)
		event := s.endingEvent(ending{Transfer: t, failure: "no receipt has come"})
		event.Event = eventOverdue
		event.ID = checksum.Key(eventOverdue, t.ID)
		list = append(list, event)
	}
	return cmp.Or(err, s.emit(ctx, list...))
}

func overdueProblem(t *sendstate.Transfer) health.Problem {
	text := fmt.Sprintf("no receipt has come for %s (TransferId %s) through %s: check the receiver", t.Template.SourceName, t.ID, t.Queue)
	return health.Problem{Kind: health.NoReceipt, Subject: t.ID, Text: text, Since: t.Due.UTC()}
}
