//go:build linux

package model_test

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// An agent gets this long before the story goes on beside it.
const headStart = 150 * time.Millisecond

func (w *world) pickStep() func(*world) {
	steps := []struct {
		weight int
		do     func(*world)
	}{
		{10, (*world).write}, {2, (*world).grow}, {2, (*world).writeSlowly}, {3, (*world).finishWriter},
		{10, (*world).send}, {7, (*world).receive}, {2, (*world).stopAgent},
		{2, (*world).losePieces}, {2, (*world).delayPieces}, {2, (*world).deliverLatePieces}, {1, (*world).repeatPieces},
		{2, (*world).collect}, {2, (*world).tidyUp}, {1, (*world).fillDisk}, {3, (*world).freeDisk},
	}
	var urn []func(*world)
	for _, step := range steps {
		urn = append(urn, slices.Repeat([]func(*world){step.do}, step.weight)...)
	}
	return pick(w, urn)
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) oneIn(count int) bool { return w.random.IntN(count) == 0 }

// newVersion returns nil if the user would not write now.
func (w *world) newVersion(h *host) (v *version, path string) {
	name := pick(w, w.fileNames())
	path = w.path(h.name, "outbox", name)
	old := h.current[name]
	// Nobody can write over a file that is being deleted and know which of the two has won.
	if h.finishWriting != nil || (w.removesSources() && testtool.Exists(path) && !h.sender.endsWithin(0)) {
		return nil, ""
	}
	v = &version{id: len(w.versions), host: h, name: name, content: w.contentOf(len(w.versions), pick(w, []int{0, 5, 300, 700}))}
	if old != nil && testtool.Exists(path) {
		old.successor = v
		v.hasChanged = true
	}
	h.current[name] = v
	w.versions = append(w.versions, v)
	w.must(os.MkdirAll(filepath.Dir(path), 0o777))
	return v, path
}

func (w *world) writeControlFile(v *version, path string) {
	if w.has("control-pattern") {
		w.writeAtOnce(strings.TrimSuffix(path, ".dat")+".ctl", fmt.Sprintf("checksum=%x\n", md5.Sum([]byte(v.content))))
	}
}

func (w *world) writeAtOnce(path, content string) {
	testtool.WriteFile(w, w.path("draft"), content)
	w.must(os.Rename(w.path("draft"), path))
}

func (w *world) write() {
	h := pick(w, w.hosts)
	if v, path := w.newVersion(h); v != nil {
		w.tell("%s writes version %d as %s", h.name, v.id, v.name)
		w.writeAtOnce(path, w.asStored(v.content))
		w.writeControlFile(v, path)
	}
}

// grow appends to a file, as >> does.
func (w *world) grow() {
	h := pick(w, w.hosts)
	v, path := w.newVersion(h)
	if v == nil {
		return
	}
	w.tell("%s appends to %s, which makes version %d", h.name, v.name, v.id)
	if !v.hasChanged {
		w.writeAtOnce(path, w.asStored(v.content))
	} else {
		old := w.versions[slices.IndexFunc(w.versions, func(old *version) bool { return old.successor == v })]
		v.content = old.content + v.content
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		w.must(err)
		_, err = file.WriteString(w.asStored(v.content)[len(w.asStored(old.content)):])
		w.must(errors.Join(err, file.Close()))
	}
	w.writeControlFile(v, path)
}

func (w *world) writeSlowly() {
	h := pick(w, w.hosts)
	v, path := w.newVersion(h)
	if v == nil {
		return
	}
	w.tell("%s begins to write version %d as %s", h.name, v.id, v.name)
	v.hasChanged = true
	stored := w.asStored(v.content)
	half := len(stored) / 2 / (lineLength + 1) * (lineLength + 1)
	file, err := os.Create(w.path("draft"))
	w.must(err)
	_, err = file.WriteString(stored[:half])
	w.must(errors.Join(err, os.Rename(file.Name(), path)))
	h.finishWriting = func() {
		w.tell("%s finishes version %d", h.name, v.id)
		_, err := file.WriteString(stored[half:])
		w.must(errors.Join(err, file.Close()))
		w.writeControlFile(v, path)
		h.finishWriting = nil
	}
}

func (w *world) finishWriter() {
	if h := pick(w, w.hosts); h.finishWriting != nil {
		h.finishWriting()
	}
}

func (w *world) run(name string, a *agent) {
	if w.oneIn(4) {
		w.tell("%s starts a daemon, unless it has an agent", name)
		a.start()
	} else {
		w.tell("%s runs once, unless it has an agent", name)
		a.start("--once")
	}
	a.endsWithin(time.Duration(w.random.Float64() * float64(headStart)))
}

func (w *world) send() {
	h := pick(w, w.hosts)
	w.run(h.name, h.sender)
}

func (w *world) receive() { w.run("the target", w.receiver) }

func (w *world) stopAgent() {
	a := pick(w, []*agent{w.receiver, w.receiver, w.hosts[0].sender, w.hosts[1].sender, w.hosts[2].sender})
	if a.process == nil {
		return
	}
	w.tell("the agent of %s is killed", filepath.Base(a.config))
	a.process.Kill()
}

// somePieces picks one piece or receipt, or now and then all, as when a disk is lost.
func (w *world) somePieces() []string {
	pieces, _ := filepath.Glob(filepath.Join(w.queueFolder, "*.piece"))
	receipts, _ := filepath.Glob(filepath.Join(w.queueFolder, ".receipts", "*.piece"))
	all := append(pieces, receipts...)
	if len(all) == 0 || w.oneIn(3) {
		return all
	}
	return []string{pick(w, all)}
}

// The steps below race with the agents, so a file that has gone meanwhile is no error.

func (w *world) losePieces() {
	if w.usesBroker {
		w.tell("the queue is purged")
		w.hasLostPieces = true
		_, _ = testbroker.Channel(w, w.queue).QueuePurge(testbroker.QueueName(w.queue), false)
	}
	for _, path := range w.somePieces() {
		w.tell("%s is lost", filepath.Base(path))
		w.hasLostPieces = true
		_ = os.Remove(path)
	}
}

func (w *world) delayPieces() {
	for _, path := range w.somePieces() {
		w.tell("%s is delayed", filepath.Base(path))
		_ = os.Rename(path, path+".late")
	}
}

func (w *world) repeatPieces() {
	for _, path := range w.somePieces() {
		w.tell("%s will come twice", filepath.Base(path))
		_ = os.Link(path, strings.TrimSuffix(path, ".piece")+"-again.piece.late")
	}
}

func (w *world) deliverLatePieces() {
	w.tell("the late pieces come")
	for _, path := range filesUnder(w.queueFolder, true) {
		if name, isLate := strings.CutSuffix(path, ".late"); isLate {
			_ = os.Rename(path, name)
		}
	}
}

func (w *world) collect() {
	if w.landsRows() {
		return
	}
	for _, path := range filesUnder(w.path("target", "inbox"), false) {
		taken := w.path("target", "taken")
		if w.oneIn(3) || os.Rename(path, taken) != nil {
			continue
		}
		if v := w.identify(path, testtool.ReadFile(w, taken)); v != nil {
			w.tell("version %d is collected from %s", v.id, filepath.Base(path))
			w.collected[v.id]++
		}
		w.must(os.Remove(taken))
	}
}

func (w *world) tidyUp() {
	state := w.path("target", "inbox", ".piecewise")
	w.hasLostPieces = true
	if w.oneIn(6) {
		w.tell("the receiver's state is removed")
		w.hasLostLedger = true
		_ = os.RemoveAll(state)
		return
	}
	if w.oneIn(2) {
		w.tell("the staging folder is emptied")
		for _, path := range filesUnder(filepath.Join(state, "staging"), true) {
			_ = os.Remove(path)
		}
		return
	}
	w.tell("the staged files are cut")
	w.receiver.endsWithin(headStart)
	for _, path := range filesUnder(filepath.Join(state, "staging"), true) {
		// A file that has landed by now is no longer ours to cut, so a shorter one takes the name.
		if os.WriteFile(path+"-cut", []byte("version"), 0o666) == nil {
			_ = os.Rename(path+"-cut", path)
		}
	}
}

func (w *world) fillDisk() {
	w.tell("the target's disk fills up")
	_ = os.WriteFile(w.path("target", "filler"), make([]byte, 16<<20), 0o666) // it is meant to fail
}

func (w *world) freeDisk() {
	if os.Remove(w.path("target", "filler")) == nil {
		w.tell("the target's disk is freed")
	}
}

func filesUnder(folder string, withHidden bool) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && path != folder && !withHidden && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.Type().IsRegular():
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
