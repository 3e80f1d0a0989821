//go:build linux

package model_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// identify returns the version that has landed. It returns nil for the beginning of one,
// which a sender that keeps its sources may take while it is being written.
func (w *world) identify(path, landed string) *version {
	content := w.asLanded(landed)
	for _, v := range w.versions {
		if content == v.content {
			return v
		}
	}
	isBeginning := slices.ContainsFunc(w.versions, func(v *version) bool { return strings.HasPrefix(v.content, content) })
	if !isBeginning || w.removesSources() {
		w.Fatalf("%s is no version that anybody wrote: %d bytes, %.40q", path, len(content), content)
	}
	return nil
}

// delivered counts each version's copies at the target and with its consumers.
func (w *world) delivered() map[int]int {
	if w.landsRows() {
		return w.loaded()
	}
	counts := maps.Clone(w.collected)
	for _, path := range filesUnder(w.path("target", "inbox"), false) {
		content, err := os.ReadFile(path)
		w.must(err)
		if v := w.identify(path, string(content)); v != nil {
			counts[v.id]++
		}
	}
	return counts
}

// checkTarget lets a version leave the target only for a consumer, for its own longer self, or if its kept
// source has been written over.
func (w *world) checkTarget() {
	counts := w.delivered()
	for _, v := range w.versions {
		mayBeReplaced := v.successor != nil && (!w.removesSources() || strings.HasPrefix(v.successor.content, v.content))
		if v.wasSeen && counts[v.id] == 0 && !mayBeReplaced {
			w.Fatalf("version %d of %s's %s has gone from the target", v.id, v.host.name, v.name)
		}
		v.wasSeen = v.wasSeen || counts[v.id] > 0
	}
}

func (w *world) isIn(v *version, folder string) bool {
	return slices.ContainsFunc(filesUnder(w.path(v.host.name, folder), false), func(path string) bool {
		content, err := os.ReadFile(path)
		return err == nil && string(content) == w.asStored(v.content)
	})
}

// outstanding names a version that must still land or leave its source, if there is one.
func (w *world) outstanding() string {
	counts := w.delivered()
	// Without receipts, an operator makes up for a loss, or a sender that sends everything on each run.
	sendsAgain := !w.removesSources() && !w.has("watch") && !w.has("changed-only")
	mustLand := w.repairs() || sendsAgain || w.isRepairedByHand() || !w.hasLostPieces
	for _, v := range w.versions {
		switch {
		case v.successor != nil:
		case w.landsRows() && v.hasChanged: // the table refuses it, so it stays at its source
		case mustLand && counts[v.id] == 0:
			return fmt.Sprintf("version %d has not landed", v.id)
		case w.removesSources() && w.isIn(v, "outbox"):
			return fmt.Sprintf("version %d is still in its outbox", v.id)
		}
	}
	return ""
}

// isRepairedByHand reports whether the receiver can tell all that it lacks. That needs its ledger,
// and the tally that a sender which remembers leaves on every run.
func (w *world) isRepairedByHand() bool {
	return w.has("changed-only") && !w.repairs() && !w.landsRows() && !w.hasLostLedger && w.queue == w.queueFolder
}

// carryStatus takes the receiver's status to each sender. Some of what it names may have changed since.
func (w *world) carryStatus() {
	testtool.WriteFile(w, w.path("status.json"), testtool.Run(w, w.dir, 0, "status", "--json", w.receiver.config).Stdout())
	for _, h := range w.hosts {
		resend := testtool.Start(w, w.dir, "resend", h.sender.config, "status.json")
		resend.Wait()
		w.tell("%s resends: %s", h.name, resend.Output())
	}
}

// mendEverything ends the mishaps, and runs the agents until their work is done.
func (w *world) mendEverything() {
	w.freeDisk()
	for _, h := range w.hosts {
		if h.finishWriting != nil {
			h.finishWriting()
		}
		h.sender.stop()
	}
	w.deliverLatePieces()
	w.receiver.stop()
	w.tell("all is mended")
	for deadline := time.Now().Add(testtool.Patience); w.outstanding() != ""; w.checkTarget() {
		if time.Now().After(deadline) {
			w.Fatal(w.outstanding())
		}
		for _, h := range w.hosts {
			h.sender.start("--once")
		}
		for _, h := range w.hosts {
			h.sender.endsWithin(headStart)
		}
		w.receiver.start("--once")
		if w.receiver.endsWithin(10*headStart) && w.isRepairedByHand() {
			w.carryStatus()
		}
	}
	for _, h := range w.hosts {
		h.sender.stop()
	}
	w.receiver.stop()
}

func (w *world) checkConservation() {
	counts := w.delivered()
	for _, v := range w.versions {
		// A user who writes over a file has given it up.
		if v.successor == nil && counts[v.id] == 0 && !w.isIn(v, "outbox") && !w.isIn(v, "archive") {
			w.Errorf("version %d of %s's %s is nowhere", v.id, v.host.name, v.name)
		}
		if (w.removesSources() || w.landsRows()) && !w.hasLostLedger && counts[v.id] > 1 {
			w.Errorf("version %d of %s's %s has landed %d times", v.id, v.host.name, v.name, counts[v.id])
		}
	}
}
