package send

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/notify"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/line"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/watch"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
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
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var err error
		select {
		case change := <-changes:
			if needsListing := w.takeChanges(ctx, change, changes); needsListing {
				nextList = time.Time{}
			}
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
			if len(changes) > 0 && w.takeChanges(ctx, <-changes, changes) {
				nextList = time.Time{}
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

// list looks at every file, and forgets those that are gone.
func (w *watcher) list(ctx context.Context) error {
	w.machine.BeginListing()
	isUnlisted := map[int]bool{}
	err := w.job.Files.Walk(ctx, func(f source.File, problem error) error {
		if problem == nil {
			w.observe(f)
		} else if w.takeListingProblem(ctx, f, problem) {
			isUnlisted[f.Root] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	for root, waiter := range w.unlisted {
		if !isUnlisted[root] {
			waiter.Over()
			delete(w.unlisted, root)
		}
	}
	w.machine.EndListing(isUnlisted)
	w.job.CloseProblemsIf(w.machine.IsGone)
	for key := range w.machine.ControlKeys() {
		for id := range w.machine.WaitingFor(key) {
			if !isUnlisted[id.Root] {
				w.lookAtControl(ctx, id, key)
			}
		}
	}
	return nil
}

// takeListingProblem reports whether a problem keeps a daemon from listing a whole source.
func (w *watcher) takeListingProblem(ctx context.Context, f source.File, problem error) (isUnlisted bool) {
	j := w.job
	location := j.Files.Source(f)
	isSource := f.Key == location.Key && source.CodeOf(problem) != fault.NotAFile
	isMissing := isSource && errors.Is(problem, source.ErrNoSource)
	if isMissing && (location.Features().NoFolders || w.disposer.HasRemoved(ctx, f.Root)) {
		return false // it is merely empty
	}
	if isSource && j.Options.IsDaemon {
		name := j.Input.URL(f)
		if w.unlisted[f.Root] == nil {
			w.unlisted[f.Root] = &retry.Waiter{Log: j.Log, For: "the source " + name}
		}
		w.unlisted[f.Root].Say(errors.New(report.WithoutPath(problem, name)))
		return true
	}
	// The problem counts as part of the version, so that it is told once, and its end is noticed.
	f.Version += "\x00" + problem.Error()
	if w.machine.Note(f) {
		w.leave(f, problem)
	}
	return false
}

// notice looks at the path of a file event.
func (w *watcher) notice(ctx context.Context, path string) {
	for id := range w.machine.WaitingFor(path) {
		w.lookAtControl(ctx, id, path)
	}
	for root, location := range w.job.Files.Sources() {
		if !location.Features().Paths {
			continue
		}
		if f, isTaken, err := w.job.Files.Look(ctx, root, path); isTaken && err == nil {
			w.observe(f)
		}
	}
}

func (w *watcher) observe(f source.File) {
	if f.IsFolder() && w.job.Policy.Removes { // we may have emptied it ourselves, so it is not sent
		w.machine.Note(f)
	} else {
		w.machine.Observe(f)
	}
}

func (w *watcher) lookAtControl(ctx context.Context, id source.ID, controlKey string) {
	if object, err := w.job.Files.Store(source.File{Root: id.Root}).Stat(ctx, controlKey); err == nil {
		w.machine.ObserveControl(id, object.Version)
	}
}

// sendDue plans a batch of the files that are due and still as they were, and ships for a turn.
func (w *watcher) sendDue(ctx context.Context) error {
	w.due = append(w.due, w.machine.TakeDue()...)
	count := min(len(w.due), batchFiles, max(longestLine-w.line.Len(), 0))
	due := w.due[:count]
	w.due = w.due[count:]
	if err := w.plan(ctx, due); err != nil {
		return err
	}
	return w.ship(ctx)
}

// newLineBatch returns a batch that leaves its transfers in line.
func (w *watcher) newLineBatch(ctx context.Context) *batch {
	b := w.newBatch()
	b.onlyRecords = true
	b.onLeft = func(f source.File, problem error) { w.putOff(ctx, f, problem) }
	b.onGrown = func(f source.File) { w.machine.SlowDown(f.ID()) }
	return b
}

func (w *watcher) plan(ctx context.Context, due []watch.Due) error {
	if len(due) == 0 {
		return ctx.Err()
	}
	b := w.newLineBatch(ctx)
	isPlanned := map[source.ID]bool{}
	for _, d := range due {
		if w.inLine[d.ID] > 0 || isPlanned[d.ID] {
			w.changedInLine[d.ID] = true
			continue
		}
		isPlanned[d.ID] = true
		if err := w.sendIfStill(ctx, b, d); err != nil {
			return err
		}
	}
	err := b.send(ctx)
	for id := range isPlanned {
		if w.inLine[id] == 0 {
			w.endTry(id)
		}
	}
	return err
}

// endTry is called once nothing of a file is in line.
func (w *watcher) endTry(id source.ID) {
	if w.machine.EndTry(id) {
		w.job.CloseProblem(source.File{Root: id.Root, Object: store.Object{Key: id.Key}}, job.StepFinish)
	}
	if w.changedInLine[id] {
		delete(w.changedInLine, id)
		w.machine.LookAgain(id)
	}
}

func (w *watcher) sendIfStill(ctx context.Context, b *batch, due watch.Due) error {
	f, isTaken, err := w.job.Files.Look(ctx, due.Root, due.Key)
	switch {
	case err != nil:
		w.putOff(ctx, f, err)
	case !isTaken:
		w.machine.Gone(due.ID)
	case !w.machine.IsStill(due, f):
	case w.job.Policy.Removes && w.job.Files.Writers(f) == durable.HasWriter:
		w.awaitWriter(f)
	default:
		w.machine.BeginTry(due.ID)
		return b.add(ctx, f)
	}
	return ctx.Err()
}

// putOff arranges the next try of a file that was not sent, and says why unless that is known.
func (w *watcher) putOff(ctx context.Context, f source.File, problem error) {
	if source.IsChanged(problem) {
		w.backOff(f, problem)
		return
	}
	refused, isRefused := errors.AsType[*source.RefusedError](problem)
	reason := watch.Reason{Text: problem.Error(), MayPass: !isRefused && !errors.Is(problem, source.ErrAwaitsControl)}
	if key, isNeeded := w.job.Files.ControlKey(f); isNeeded && !reason.MayPass {
		reason.ControlKey = key
	}
	if isRefused {
		reason.ControlVersion = refused.ControlVersion
	}
	if w.machine.Hold(f, reason) {
		w.leave(f, problem)
	}
	if reason.ControlKey != "" {
		w.lookAtControl(ctx, f.ID(), reason.ControlKey) // it may have come just now
	}
}

func (w *watcher) backOff(f source.File, problem error) {
	j := w.job
	settle := w.machine.ChangedWhileSent(f.ID())
	text := fmt.Sprintf("%s changed while it was being sent: backing off until it has been still for %v", j.Input.URL(f), settle)
	j.Warn(j.FileEvent(report.FileWaiting, f, problem), "%s", text)
	if w.machine.UnfinishedFor(f.ID()) > j.Options.Overdue {
		j.OpenProblem(f, job.StepFinish, text)
	}
}

func (w *watcher) awaitWriter(f source.File) {
	j := w.job
	waited := w.machine.UnfinishedFor(f.ID())
	if !j.Options.IsDaemon && waited > source.WriterPatience {
		w.leave(f, source.ErrBeingWritten)
		return
	}
	if w.machine.AwaitWriter(f) {
		j.Note(j.FileEvent(report.FileWaiting, f, source.ErrBeingWritten), "waiting for %s: %v", j.Input.URL(f), source.ErrBeingWritten)
	}
	if waited > j.Options.Overdue && time.Since(f.ModTime) > j.Options.Overdue {
		j.OpenProblem(f, job.StepFinish, j.Input.URL(f)+" is not sent: a program keeps it open for writing, and writes nothing")
	}
}
