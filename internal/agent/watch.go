package agent

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/notify"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
)

const (
	// A full listing rests this many times as long as it took, so that a huge
	// folder costs little. A store has no events, and its listing mostly waits.
	localRest  = 200
	remoteRest = 5
)

type fileKey struct {
	root int
	key  string
}

// sighting is what the watcher remembers of a file that needs nothing for now. It
// is small, since there is one for every file in the folder.
type sighting struct {
	version uint64
	scan    uint32 // the last that saw it
	root    uint32
}

// settling is a file that is sent if it stays as it is.
type settling struct {
	version uint64
	due     time.Time
}

// watcher finds the files that have come to rest. Events only speed it up: the
// listings alone would find everything.
type watcher struct {
	*Sender
	seed      maphash.Seed
	scan      uint32
	seen      map[uint64]sighting
	settling  map[fileKey]settling
	nextDue   time.Time
	held      map[fileKey]*held
	byControl map[string]map[fileKey]struct{}
	restless  map[fileKey]*restless
	troubled  map[int]*retry.Waiter // for the sources that could not be listed
}

// watch runs until the context ends if the sender is a daemon, and else until every
// file has come to rest and was sent.
func (s *Sender) watch(parent context.Context) error {
	w := &watcher{
		Sender: s, seed: maphash.MakeSeed(), seen: map[uint64]sighting{}, settling: map[fileKey]settling{},
		held: map[fileKey]*held{}, byControl: map[string]map[fileKey]struct{}{}, troubled: map[int]*retry.Waiter{},
		restless: map[fileKey]*restless{},
	}
	if !s.isDaemon {
		return w.runOnce(parent)
	}
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	if s.settings.NeedsReceipts() {
		if err := s.router.openAll(ctx); err != nil {
			return err
		}
		defer s.listen(ctx, abort)(false)
	}
	err := w.run(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *watcher) runOnce(ctx context.Context) error {
	if err := w.list(ctx); err != nil {
		return err
	}
	for len(w.settling) > 0 {
		select {
		case <-time.After(time.Until(w.nextDue)):
		case <-ctx.Done():
		}
		if err := w.sendSettled(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) run(ctx context.Context) error {
	var folders []string
	rest := time.Duration(localRest)
	for _, location := range w.selection.Sources() {
		if location.IsLocal() {
			folders = append(folders, filepath.FromSlash(location.Key))
		} else {
			rest = remoteRest
		}
	}
	changes := notify.Changes(ctx, folders, w.settings.Recursive, w.selection.Avoids, w.Log)
	var nextList time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var err error
		select {
		case change := <-changes:
			if change.Rescan {
				nextList = time.Time{}
			} else {
				w.notice(ctx, filepath.ToSlash(change.Path))
			}
		case <-w.keeper.setbackCame:
			for _, f := range w.keeper.takeSetbacks() {
				w.setBack(f)
			}
		case <-w.keeper.receiptCame:
			w.lastReceipt = time.Now()
			_, err = w.repair(ctx)
		case <-timer.C:
			if start := time.Now(); start.After(nextList) {
				err = errors.Join(w.removeLinks(ctx), w.list(ctx), w.purgeIfDue(ctx))
				nextList = time.Now().Add(max(w.settings.Rescan, min(rest*time.Since(start), time.Hour)))
			}
			err = errors.Join(err, w.attend(ctx))
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		pause := time.Until(nextList)
		if len(w.settling) > 0 {
			pause = min(pause, time.Until(w.nextDue))
		}
		if w.settings.NeedsReceipts() || len(w.held) > 0 {
			pause = min(pause, time.Until(time.Now().Truncate(lookEvery).Add(lookEvery)))
		}
		timer.Reset(pause)
	}
}

func (w *watcher) attend(ctx context.Context) error {
	for key, h := range w.held {
		if h.controlKey == "" && !h.retryAt.IsZero() && time.Now().After(h.retryAt) {
			w.release(key, h)
		}
	}
	if err := w.sendSettled(ctx); err != nil || !w.settings.NeedsReceipts() {
		return err
	}
	_, err := w.repair(ctx)
	return err
}

// list looks at every file, and forgets those that are gone.
func (w *watcher) list(ctx context.Context) error {
	w.scan++
	isTroubled := map[int]bool{}
	err := w.selection.Walk(ctx, func(f source.File, problem error) error {
		_, isSkipped := errors.AsType[*store.SkippedError](problem)
		isSource := f.Key == w.selection.Source(f).Key && !isSkipped
		switch {
		case problem == nil:
			w.observe(f)
		case isSource && errors.Is(problem, source.ErrNoSource) && w.selection.Source(f).IsBucket():
			// An empty prefix does not exist.
		case isSource && errors.Is(problem, source.ErrNoSource) && w.wasDisposed(ctx, f):
		case isSource && w.isDaemon:
			isTroubled[f.Root] = true
			if w.troubled[f.Root] == nil {
				w.troubled[f.Root] = &retry.Waiter{Log: w.waits, For: "the source " + w.name(f)}
			}
			w.troubled[f.Root].Say(errors.New(withoutPath(problem, w.name(f))))
		default:
			// The problem counts as part of the version, so that its end is news too.
			f.Version += "\x00" + problem.Error()
			if w.isNews(f) {
				w.leave(f, problem)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for root, waiter := range w.troubled {
		if !isTroubled[root] {
			waiter.Over()
			delete(w.troubled, root)
		}
	}
	w.forgetUnseen(ctx, isTroubled)
	return nil
}

// forgetUnseen keeps what it knows of the sources that could not be listed.
func (w *watcher) forgetUnseen(ctx context.Context, isTroubled map[int]bool) {
	maps.DeleteFunc(w.seen, func(_ uint64, s sighting) bool { return s.scan != w.scan && !isTroubled[int(s.root)] })
	isGone := func(key fileKey) bool {
		_, exists := w.seen[maphash.Comparable(w.seed, key)]
		return !exists
	}
	for key, h := range w.held {
		if isGone(key) {
			w.unhold(key)
		} else if h.controlKey != "" && !isTroubled[key.root] {
			w.checkControl(ctx, key, h)
		}
	}
	maps.DeleteFunc(w.restless, func(key fileKey, _ *restless) bool { return isGone(key) })
	w.closeProblemsIf(isGone)
}

func (w *watcher) notice(ctx context.Context, path string) {
	for key := range w.byControl[path] {
		w.checkControl(ctx, key, w.held[key])
	}
	for root, location := range w.selection.Sources() {
		if !location.IsLocal() {
			continue
		}
		if f, taken, err := w.selection.Look(ctx, root, path); taken && err == nil {
			w.observe(f)
		}
	}
}

// isNews notes a sighting, and reports whether the file differs from the last.
func (w *watcher) isNews(f source.File) bool {
	id := maphash.Comparable(w.seed, fileKey{f.Root, f.Key})
	version := maphash.String(w.seed, f.Version)
	last, found := w.seen[id]
	w.seen[id] = sighting{version: version, scan: w.scan, root: uint32(f.Root)}
	return !found || last.version != version
}

func (w *watcher) observe(f source.File) {
	// A folder that --after has emptied is no news.
	if w.isNews(f) && (!f.IsFolder() || !w.removes()) {
		w.schedule(fileKey{f.Root, f.Key}, maphash.String(w.seed, f.Version), w.settleTime(fileKey{f.Root, f.Key}))
	}
}

func (w *watcher) schedule(key fileKey, version uint64, after time.Duration) {
	due := time.Now().Add(after)
	if len(w.settling) == 0 || due.Before(w.nextDue) {
		w.nextDue = due
	}
	w.settling[key] = settling{version: version, due: due}
}

// sendSettled sends the files that are due and still as they were, in the order in
// which they came to rest.
func (w *watcher) sendSettled(ctx context.Context) error {
	now := time.Now()
	if len(w.settling) == 0 || now.Before(w.nextDue) {
		return ctx.Err()
	}
	var due []fileKey
	w.nextDue = now.Add(w.settings.Settle)
	for key, s := range w.settling {
		if !s.due.After(now) {
			due = append(due, key)
		} else if s.due.Before(w.nextDue) {
			w.nextDue = s.due
		}
	}
	// Going through a crowd of files again is worth a little delay.
	if soonest := now.Add(50 * time.Since(now)); w.nextDue.Before(soonest) {
		w.nextDue = soonest
	}
	slices.SortFunc(due, func(a, b fileKey) int {
		return cmp.Or(w.settling[a].due.Compare(w.settling[b].due), store.CompareNames(a.key, b.key))
	})
	b := &batch{sender: w.Sender, grown: func(f source.File) { w.slowDown(f) }, left: func(f source.File, problem error) { w.putOff(ctx, f, problem) }}
	for _, key := range due {
		if err := w.sendIfStill(ctx, b, key); err != nil {
			return err
		}
	}
	if len(w.settling) == 0 {
		w.settling = map[fileKey]settling{} // a map never shrinks
	}
	err := b.send(ctx)
	for _, key := range due {
		// A file that was put off again has a new hold.
		if h := w.held[key]; h != nil && h.isTried && h.setbacks == 0 {
			w.unhold(key)
		}
		w.calmIfSent(key)
	}
	return err
}

func (w *watcher) sendIfStill(ctx context.Context, b *batch, key fileKey) error {
	expected := w.settling[key].version
	delete(w.settling, key)
	f, taken, err := w.selection.Look(ctx, key.root, key.key)
	switch {
	case err != nil:
		w.putOff(ctx, f, err)
	case !taken:
		delete(w.seen, maphash.Comparable(w.seed, key))
	case maphash.String(w.seed, f.Version) != expected:
		w.isNews(f)
		w.schedule(key, maphash.String(w.seed, f.Version), w.settleTime(key))
	case w.removes() && w.selection.Writers(f) == durable.HasWriter:
		w.awaitWriter(f)
	default:
		if r := w.restless[key]; r != nil {
			r.isTried = true
		}
		if h := w.held[key]; h != nil {
			h.isTried = true
		}
		return b.add(ctx, f)
	}
	return ctx.Err()
}
