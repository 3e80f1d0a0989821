package deadline

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// eventLogPatience bounds how long an event log that is away holds up the next deadline.
const eventLogPatience = 5 * time.Second

// watcher keeps the state of one receiver's rules.
type watcher struct {
	folder   string
	rules    []Rule
	reporter *report.Reporter
	history  history.Agent
	clock    func() time.Time
	// started is when the new rules begin.
	started time.Time

	file     *follow.File[state]
	state    *state // nil until the file is claimed
	eventLog retry.Waiter
}

func newWatcher(folder, label string, rules []Rule, reporter *report.Reporter, clock func() time.Time) *watcher {
	return &watcher{
		folder: folder, rules: rules, reporter: reporter, history: history.Of(folder, history.Receiver, label),
		clock: clock, started: clock(), file: fileIn(folder),
		eventLog: retry.Waiter{Log: reporter.Log, For: "the events of deadlines to be written"},
	}
}

// Start watches the rules of the receiver that has its state in a folder. Call stop once the receiver
// has ended. Unless the context has ended too, stop judges the deadlines a last time.
func Start(ctx context.Context, folder, label string, rules []Rule, reporter *report.Reporter) (stop func() error) {
	w := newWatcher(folder, label, rules, reporter, time.Now)
	reporter.KeepHistory(w.history) // so that events for a queue name their agent
	stopSteps := follow.Run(ctx, &retry.Waiter{Log: reporter.Log, For: "the deadlines to be checked"}, w.step)
	return func() error {
		defer w.close()
		defer follow.Abandon(&w.eventLog)
		return stopSteps()
	}
}

// Forget drops what a folder has of deadlines, for a receiver that has no rules any more.
func Forget(folder string) error { return follow.Remove(fileIn(folder).Path) }

func (w *watcher) close() {
	_ = w.history.Close() // each write was committed
	w.file.Release()
}

func (w *watcher) load(ctx context.Context) error {
	s, err := w.file.Claim()
	if err != nil {
		return err
	}
	if s == nil {
		s = new(state)
		if s.Position, err = follow.Before(ctx, w.history.Log, w.started); err != nil {
			return err
		}
	}
	if err := s.setRules(ctx, w.history.Log, w.rules, w.started); err != nil {
		return err
	}
	w.state = s
	return nil
}

// step implements follow.Step.
func (w *watcher) step(ctx context.Context, isLast bool) error {
	if w.state == nil {
		if err := w.load(ctx); err != nil {
			return err
		}
	}
	// The time is taken first, so every landing before it is in what is read.
	now := w.clock()
	if err := w.state.readHistory(ctx, w.history.Log, w.clock); err != nil {
		return err
	}
	dismissals, err := w.judge(now, isLast)
	w.showProblems()
	if err != nil {
		return err
	}
	if err := w.file.Save(w.state); err != nil {
		return err
	}
	for _, path := range dismissals {
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, w.announce(ctx, isLast))
}

// judge returns the dismissals that it has taken.
func (w *watcher) judge(now time.Time, isLast bool) ([]string, error) {
	switch {
	case isLast:
		w.state.advance(now, 0)
	case now.Sub(w.started).Abs() >= grace:
		w.state.advance(now, grace)
	default: // after a crash, the receiver is still handing its last landings to the history
		return nil, nil
	}
	return w.state.takeDismissals(w.folder, now)
}

func (w *watcher) showProblems() {
	var problems []health.Problem
	for _, t := range w.state.Trackers {
		problems = append(problems, t.problems(w.clock())...)
	}
	w.reporter.Problems.Replace(health.Late, problems)
}

// announce hands on the events that are stored. After a crash it may do so again, with the same IDs.
func (w *watcher) announce(ctx context.Context, isLast bool) error {
	s := w.state
	if err := w.history.Write(ctx, s.ForHistory...); err != nil {
		return err
	}
	for _, e := range s.ForHistory {
		if e.Kind == report.LateFileArrived {
			w.reporter.Note(e, "%s", e.Reason)
		} else {
			w.reporter.Warn(e, "%s", e.Reason)
		}
	}
	s.ForEventLog = append(s.ForEventLog, s.ForHistory...)
	s.ForHistory = nil

	bounded, cancel := context.WithTimeout(ctx, eventLogPatience)
	defer cancel()
	logErr := w.reporter.Sink().Write(bounded, s.ForEventLog...)
	if logErr == nil {
		s.ForEventLog = nil
		w.eventLog.Over()
	} else if !isLast { // it must not slow the steps, as their own failure would
		w.eventLog.Say(logErr)
		logErr = nil
	}
	return errors.Join(logErr, w.file.Save(s))
}
