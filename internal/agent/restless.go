package agent

import (
	"fmt"
	"hash/maphash"
	"time"

	"github.com/piecewise-mft/piecewise/internal/source"
)

const (
	// A file that changes while it is sent must be still for twice as long each time, up to this.
	longestSettle = 10 * time.Minute
	// A file that somebody has open is looked at this often.
	writerLookEvery = 250 * time.Millisecond
)

// restless is a file that is still being written, though it was still for --settle.
type restless struct {
	file   source.File
	since  time.Time
	settle time.Duration
	// isTried says that it is being sent, and has not been put off again.
	isTried, hasWriter bool
}

func (w *watcher) settleTime(key fileKey) time.Duration {
	if r := w.restless[key]; r != nil {
		return r.settle
	}
	return w.settings.Settle
}

func (w *watcher) noteRestless(f source.File) *restless {
	key := fileKey{f.Root, f.Key}
	r := w.restless[key]
	if r == nil {
		r = &restless{file: f, since: time.Now(), settle: w.settings.Settle}
		w.restless[key] = r
	}
	r.isTried = false
	return r
}

// slowDown doubles the time for which a file must be still.
func (w *watcher) slowDown(f source.File) *restless {
	r := w.noteRestless(f)
	r.settle = min(2*max(r.settle, time.Second), max(longestSettle, w.settings.Settle))
	return r
}

// backOff keeps a file that grows now and then from filling the queue with transfers that never end.
func (w *watcher) backOff(f source.File) {
	r := w.slowDown(f)
	text := fmt.Sprintf("%s changed while it was being sent: backing off until it has been still for %v", w.name(f), r.settle)
	w.Log.Warn(text)
	if time.Since(r.since) > w.settings.Overdue {
		w.openProblem(f, stepFinish, text)
	}
	w.schedule(fileKey{f.Root, f.Key}, 0, 0)
}

// awaitWriter looks again soon, since closing a file makes no event.
func (w *watcher) awaitWriter(f source.File) {
	r := w.noteRestless(f)
	if !w.isDaemon && time.Since(r.since) > source.WriterPatience {
		w.leave(f, source.ErrBeingWritten)
		return
	}
	if !r.hasWriter {
		r.hasWriter = true
		w.Log.Info(fmt.Sprintf("waiting for %s: %v", w.name(f), source.ErrBeingWritten))
	}
	if time.Since(r.since) > w.settings.Overdue && time.Since(f.ModTime) > w.settings.Overdue {
		w.openProblem(f, stepFinish, w.name(f)+" is not sent: a program keeps it open for writing, and writes nothing")
	}
	w.schedule(fileKey{f.Root, f.Key}, maphash.String(w.seed, f.Version), writerLookEvery)
}

func (w *watcher) calmIfSent(key fileKey) {
	if r := w.restless[key]; r != nil && r.isTried {
		delete(w.restless, key)
		w.closeProblem(r.file, stepFinish)
	}
}
