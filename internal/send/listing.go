package send

import (
	"context"
	"errors"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/source"
)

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
