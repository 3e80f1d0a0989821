//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/faultfs"
)

// dispatch is a sender's work. Its sources go once they are safe.
type dispatch struct {
	archive string // empty to delete
	wait    bool   // a receiver runs too
}

var (
	dispatches = map[string]dispatch{
		"delete":            {},
		"archive":           {archive: sourceDisk + "/done"},
		"archive elsewhere": {archive: otherDisk + "/done"},
		"wait and delete":   {wait: true},
	}
	dispatched = files{"a": text("a", 2500), "sub/b": text("b", 500)}
	// Under this policy a second landing takes a second name.
	keepBoth = []string{"--if-exists", "rename"}
)

func TestSenderLosesPower(t *testing.T) {
	t.Parallel()
	for name, work := range dispatches {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.report(work.losePower(r))
		})
	}
}

func TestSenderIsKilledAndThenLosesPower(t *testing.T) {
	t.Parallel()
	for _, name := range form([]string{"archive"}, slices.Sorted(maps.Keys(dispatches))) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, work := newRig(t), dispatches[name]
			steps, err := work.record(r)
			must(t, err)
			isDisposal := func(step string) bool { return step == "fsync in" || step == "fsync sub" }
			for _, spared := range form([][]string{nil}, [][]string{nil, {queueDisk, targetDisk}}) {
				err = cmp.Or(err, r.killThenCutPower(steps, spared, func() error { return work.run(r) }, isDisposal, work.recovery(r)))
			}
			r.report(err)
		})
	}
}

func (d dispatch) losePower(r *rig) error {
	steps, err := d.record(r)
	if err != nil {
		return err
	}
	spared := [][]string{nil, {queueDisk, targetDisk}}
	if d.wait {
		// Only the target loses power, so what a receipt said had better be true.
		spared = append(form(nil, spared), []string{sourceDisk, stateDisk, queueDisk})
		isWrite := func(step *faultfs.Snapshot) bool { return strings.HasPrefix(step.Step, "write") }
		steps = form(slices.DeleteFunc(slices.Clone(steps), isWrite), steps)
	}
	return r.cutPower(steps, spared, d.recovery(r))
}

func (d dispatch) record(r *rig) ([]*faultfs.Snapshot, error) {
	r.put(within(inbox, dispatched))
	must(r, exits(r.start("receive", "--once", "--from", "@"+otherDisk+"/q", "--into", "@"+root), 0))
	r.disk.Restore(r.disk.Snapshot().After(faultfs.Outage{Spared: []string{targetDisk}}))
	return r.record(func() error { return d.run(r) })
}

func (d dispatch) run(r *rig) error {
	flags := []string{"--count", "1KiB", "--after", "delete", "--trust-queue"}
	if d.archive != "" {
		flags = []string{"--count", "1KiB", "--archive", "@" + d.archive}
	}
	if d.wait {
		flags = append(flags, "--wait", "--wait-timeout", "1m")
		defer r.receive(keepBoth...).Kill()
	}
	return exits(r.send(flags...), 0)
}

func (d dispatch) recovery(r *rig) recovery {
	return func(crashed *faultfs.Snapshot) error {
		if err := d.checkSourcesAreSafe(crashed.Files()); err != nil {
			return err
		}
		r.disk.Restore(crashed)
		if err := cmp.Or(d.run(r), exits(r.drain(keepBoth...), 0)); err != nil {
			return err
		}
		all := r.files()
		return cmp.Or(sameFiles("the target", under(all, root), dispatched), sameFiles("the source", under(all, inbox), nil),
			sameFiles(rejected, under(all, rejected), nil), checkEvents(all[eventLog], dispatched), d.checkArchive(all))
	}
}

func (d dispatch) checkSourcesAreSafe(all files) error {
	for name, content := range dispatched {
		if d.wait && all[inbox+"/"+name] != content && all[root+"/"+name] != content {
			return fmt.Errorf("the source %s has gone, and has not landed", name)
		}
	}
	return nil
}

// checkArchive allows a second copy on another disk, where a move takes two steps.
func (d dispatch) checkArchive(all files) error {
	if d.archive == "" {
		return nil
	}
	archived := under(all, d.archive)
	if !strings.HasPrefix(d.archive, sourceDisk) {
		maps.DeleteFunc(archived, func(name, content string) bool {
			first, _, isCopy := strings.Cut(name, "-")
			return isCopy && content == dispatched[first]
		})
	}
	return sameFiles("the archive", archived, dispatched)
}
