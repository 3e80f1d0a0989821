package send

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/notify"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/line"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/watch"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// A full listing rests this many times as long as it took, so that a huge folder costs
// little. A store has no file events, and its listing mostly waits.
const (
	localRest  = 200
	remoteRest = 5
)

// watcher looks at the sources for a watch.Machine, and sends the files that it says are due.
// File events only speed it up: the listings alone would find everything.
type watcher struct {
	*Sender
	machine *watch.Machine
	// unlisted has the sources that could not be listed.
	unlisted map[int]*retry.Waiter
	// due has the files that are to be planned. changedInLine has those that were due while an
	// earlier version was in line.
	due           []watch.Due
	changedInLine map[source.ID]bool
}

// A watcher plans no more files while this many transfers are in line.
const longestLine = 16384

// watch runs until the context ends if the sender is a daemon, and else until every
// file has come to rest and was sent.
func (s *Sender) watch(parent context.Context) error {
	w := &watcher{Sender: s, machine: watch.New(s.job.Options.Settle, time.Now), unlisted: map[int]*retry.Waiter{}, changedInLine: map[source.ID]bool{}}
	s.onShipped = w.endTry
	s.onRetry = w.machine.LookAgain
	if err := w.restoreLine(parent); err != nil {
		return err
	}
	if !s.job.Options.IsDaemon {
		return w.runOnce(parent)
	}
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	if s.job.Policy.NeedsReceipts {
		if err := s.job.OpenQueues(ctx); err != nil {
			return err
		}
		stop := s.repairer.Listen(ctx, abort)
		defer stop(false)
	}
	err := w.run(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// restoreLine puts the files that a stop has caught in line back there, in their order and ahead
// of all others. A listing would find them by name, and a receiver would append them so.
func (w *watcher) restoreLine(ctx context.Context) error {
	j := w.job
	b := w.newLineBatch(ctx)
	isPlanned := map[source.ID]bool{}
	isAway := map[int]bool{} // stores, each look at which would take long to fail
	err := j.EachTransfer(ctx, sendstate.Tx.CutOff, func(t *sendstate.Transfer) error {
		if isPlanned[t.File.ID()] || isAway[t.File.Root] || t.File.Root >= len(j.Files.Sources()) {
			return nil
		}
		f, isTaken, err := j.Files.Look(ctx, t.File.Root, t.File.Key)
		isAway[t.File.Root] = err != nil && !j.Files.Source(t.File).Features().Paths
		if err != nil || !isTaken || f.Version != t.File.Version {
			return ctx.Err() // the listing sees to it
		}
		isPlanned[f.ID()] = true
		w.machine.Note(f)
		return b.add(ctx, f)
	})
	if err != nil {
		return err
	}
	return b.send(ctx)
}

func (w *watcher) runOnce(ctx context.Context) error {
	if err := w.list(ctx); err != nil {
		return err
	}
	for {
		due, isSettling := w.machine.NextDue()
		if !w.hasWork() {
			if !isSettling {
				return nil
			}
			if err := retry.Sleep(ctx, time.Until(due)); err != nil {
				return err
			}
		}
		if err := w.sendDue(ctx); err != nil {
			return err
		}
	}
}

func (w *watcher) run(ctx context.Context) error {
	j := w.job
	var folders []string
	rest := time.Duration(localRest)
	for _, location := range j.Files.Sources() {
		if location.Features().Paths {
			folders = append(folders, filepath.FromSlash(location.Key))
		} else {
			rest = remoteRest
		}
	}
	changes := notify.Changes(ctx, folders, j.Options.Recursive, j.Files.Avoids, j.Log)

	var nextList time.Time
	takeChanges := func(first notify.Change) {
		needsListing := w.takeChanges(ctx, first, changes)
		if needsListing {
			nextList = time.Time{}
		}
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var err error
		select {
		case change := <-changes:
			takeChanges(change)
		case <-j.RetriesCame():
			for _, f := range j.TakeRetries() {
				w.machine.FailedLate(f)
			}
		case <-w.recorder.ReceiptCame():
			w.repairer.NoteReceipt()
			_, err = w.repairer.Repair(ctx)
		case <-timer.C:
			if start := time.Now(); start.After(nextList) {
				err = errors.Join(w.disposer.RemoveLinks(ctx), w.list(ctx), w.purgeIfDue(ctx))
				nextList = time.Now().Add(max(j.Options.Rescan, min(rest*time.Since(start), time.Hour)))
			}
			if len(changes) > 0 {
				takeChanges(<-changes)
			}
			err = errors.Join(err, w.doWhatIsDue(ctx))
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		timer.Reset(w.pause(nextList))
	}
}

// takeChanges takes a file event and those that have gathered behind it, for a turn at most.
func (w *watcher) takeChanges(ctx context.Context, change notify.Change, more <-chan notify.Change) (needsListing bool) {
	for began := time.Now(); ; change = <-more {
		if change.Rescan {
			return true
		}
		w.notice(ctx, filepath.ToSlash(change.Path))
		if len(more) == 0 || time.Since(began) > line.Turn {
			return false
		}
	}
}

func (w *watcher) hasWork() bool { return len(w.due) > 0 || w.line.Len() > 0 }

// pause returns how long nothing is due.
func (w *watcher) pause(nextList time.Time) time.Duration {
	if w.hasWork() {
		return 0
	}
	nextLook := time.Now().Truncate(repair.LookEvery).Add(repair.LookEvery)
	pause := min(time.Until(nextList), time.Until(nextLook))
	if due, isSettling := w.machine.NextDue(); isSettling {
		pause = min(pause, time.Until(due))
	}
	return pause
}

func (w *watcher) doWhatIsDue(ctx context.Context) error {
	w.machine.Retry()
	if err := w.sendDue(ctx); err != nil {
		return err
	}
	if err := w.job.SendParityIfDue(ctx, !w.hasWork()); err != nil || !w.job.Policy.NeedsReceipts {
		return err
	}
	_, err := w.repairer.Repair(ctx)
	return err
}
