package agent

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/piecewise-mft/piecewise/internal/source"
)

// A file that failed for a passing reason is tried again after this long.
const retryAfter = 15 * time.Second

// After each setback in a row the wait doubles, up to about four hours.
const maxRetryDoubling = 10

// held is a file that was reported, and is worth another try.
type held struct {
	version uint64
	problem string
	// controlKey names the control file whose change ends the hold. Without one it ends at retryAt.
	controlKey, controlVersion string
	retryAt                    time.Time
	// setbacks counts how often this version failed after it had been published.
	setbacks int
	isTried  bool
}

// putOff reports why a file was not sent, unless that is old news, and arranges its next try.
func (w *watcher) putOff(ctx context.Context, f source.File, problem error) {
	key := fileKey{f.Root, f.Key}
	if isChanged(problem) {
		w.backOff(f)
		return
	}
	h := &held{problem: problem.Error(), retryAt: time.Now().Add(retryAfter)}
	if refused, isRefused := errors.AsType[*source.RefusedError](problem); isRefused || errors.Is(problem, source.ErrAwaitsControl) {
		h.retryAt = time.Time{}
		if controlKey, needed := w.selection.ControlKey(f); needed {
			h.controlKey = controlKey
			if isRefused {
				h.controlVersion = refused.ControlVersion
			}
		}
	}
	last := w.held[key]
	w.hold(f, h)
	if last == nil || last.problem != h.problem || last.version != h.version {
		w.leave(f, problem)
	}
	if h.controlKey != "" {
		w.checkControl(ctx, key, h) // it may have come just now
	}
}

// setBack arranges the next try of a file whose failure the keeper has reported.
func (w *watcher) setBack(f source.File) {
	h := &held{setbacks: 1}
	if last := w.held[fileKey{f.Root, f.Key}]; last != nil && last.version == maphash.String(w.seed, f.Version) {
		if last.setbacks > 0 && !last.retryAt.IsZero() {
			return // another of its queues has failed too
		}
		h.setbacks += last.setbacks
	}
	h.retryAt = time.Now().Add(retryAfter << min(h.setbacks-1, maxRetryDoubling))
	w.hold(f, h)
}

func (w *watcher) hold(f source.File, h *held) {
	key := fileKey{f.Root, f.Key}
	w.unhold(key)
	h.version = maphash.String(w.seed, f.Version)
	w.held[key] = h
	if h.controlKey != "" {
		if w.byControl[h.controlKey] == nil {
			w.byControl[h.controlKey] = map[fileKey]struct{}{}
		}
		w.byControl[h.controlKey][key] = struct{}{}
	}
}

func (w *watcher) unhold(key fileKey) {
	if h := w.held[key]; h != nil && h.controlKey != "" {
		delete(w.byControl[h.controlKey], key)
		if len(w.byControl[h.controlKey]) == 0 {
			delete(w.byControl, h.controlKey)
		}
	}
	delete(w.held, key)
}

// release keeps the hold's problem, so that the same one is not reported twice.
func (w *watcher) release(key fileKey, h *held) {
	h.retryAt = time.Time{}
	w.schedule(key, h.version, 0)
}

// checkControl gives a control file that is new or has changed its time to settle.
func (w *watcher) checkControl(ctx context.Context, key fileKey, h *held) {
	object, err := w.selection.Store(source.File{Root: key.root}).Stat(ctx, h.controlKey)
	if err == nil && object.Version != h.controlVersion {
		h.controlVersion = object.Version
		w.schedule(key, h.version, w.settings.Settle)
	}
}
