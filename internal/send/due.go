package send

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/watch"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
)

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
