//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
)

// dispatch is a sender's work. Its sources go once they are safe.
type dispatch struct {
	sources files
	archive string // empty to delete
	wait    bool   // a receiver runs too
	// collects leaves the sources to a second run, which finds the receipts.
	collects    bool
	needsSyncfs bool
}

var (
	dispatched = files{"a": text("a", 2500), "sub/b": text("b", 500)}
	dispatches = map[string]dispatch{
		"delete":                 {sources: dispatched},
		"archive":                {sources: dispatched, archive: sourceDisk + "/done"},
		"archive elsewhere":      {sources: dispatched, archive: otherDisk + "/done"},
		"wait and delete":        {sources: dispatched, wait: true},
		"delete in the next run": {sources: dispatched, collects: true},
		"many pieces":            {sources: files{"a": text("a", 80<<10)}, needsSyncfs: true},
	}
	// Under this policy a second landing takes a second name.
	keepBoth = []string{"--if-exists", "rename"}
)

func TestSenderLosesPower(t *testing.T) {
	trials := map[string]trial{"a source that changes meanwhile": rewriteSource, "a symlink to a folder": removeSymlink, "receipts": keepReceipts}
	for name, work := range dispatches {
		trials[name] = work.losePower
	}
	runTrials(t, trials)
}

func TestSenderIsKilledAndThenLosesPower(t *testing.T) {
	trials := map[string]trial{"archive": dispatches["archive"].killedBefore("fsync source", "fsync done", "fsync in", "fsync sub")}
	for _, name := range form(nil, slices.Collect(maps.Keys(dispatches))) {
		trials[name] = dispatches[name].killedBefore()
	}
	runTrials(t, trials)
}

func isDisposal(step string) bool { return step == "fsync in" || step == "fsync sub" }

// killedBefore kills before the syncs that are named, or else before each.
func (d dispatch) killedBefore(syncs ...string) trial {
	return func(r *rig) error {
		steps, err := d.record(r)
		crash := secondCrash{before: syncs, rerun: func() error { return d.rerun(r) }, letsGo: isDisposal}
		for _, crash.spared = range form([][]string{nil}, [][]string{nil, {queueDisk, targetDisk}}) {
			if err == nil {
				err = r.killThenCutPower(steps, crash, d.recovery(r))
			}
		}
		return err
	}
}

func (d dispatch) losePower(r *rig) error {
	steps, err := d.record(r)
	if err != nil {
		return err
	}
	spared := form([][]string{nil}, [][]string{nil, {queueDisk, targetDisk}, allDisks})
	if d.needsReceipts() {
		// Only the target loses power, so what a receipt said had better be true.
		spared = form([][]string{allBut(targetDisk)}, append(spared, allBut(targetDisk)))
	}
	if err := r.cutPower(steps, spared, d.recovery(r)); err != nil {
		return err
	}
	if d.needsSyncfs && !slices.ContainsFunc(steps, isSyncfs) {
		return errNoSyncfs
	}
	return nil
}

func (d dispatch) needsReceipts() bool { return d.wait || d.collects }

// makeLedger spares the trials of a sender the first start of its receiver.
func (r *rig) makeLedger() {
	r.start("receive", "--once", "--from", "@"+otherDisk+"/q", "--into", "@"+root).Expect(0)
	r.disk.Restore(r.disk.Snapshot().After(faultfs.Outage{Spared: []string{targetDisk}}))
}

func (d dispatch) record(r *rig) ([]*faultfs.Snapshot, error) {
	r.isOverlaid = r.isOverlaid || d.needsSyncfs
	r.isLarge = d.needsSyncfs
	r.put(within(inbox, d.sources))
	r.makeLedger()
	return r.record(func() error { return d.rerun(r) })
}

// rerun takes the sources as far as a sender can, from wherever they are.
func (d dispatch) rerun(r *rig) error {
	if !d.collects {
		return d.run(r)
	}
	return cmp.Or(d.run(r), exits(r.drain(keepBoth...), 0), d.run(r))
}

func (d dispatch) run(r *rig) error {
	flags := []string{"--count", "1KiB", "--events", "@" + sendLog}
	switch {
	case d.archive != "":
		flags = append(flags, "--archive", "@"+d.archive)
	case d.needsReceipts():
		flags = append(flags, "--after", "delete")
	default:
		flags = append(flags, "--after", "delete", "--trust-queue")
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
		if err := cmp.Or(d.rerun(r), exits(r.drain(keepBoth...), 0)); err != nil {
			return err
		}
		all := r.files()
		return cmp.Or(
			sameFiles("the target", under(all, root), d.sources), sameFiles("the source", under(all, inbox), nil),
			sameFiles(rejected, under(all, rejected), nil), checkEvents(all[eventLog], d.sources), d.checkDisposals(all),
		)
	}
}

func (d dispatch) checkSourcesAreSafe(all files) error {
	for name, content := range d.sources {
		if d.needsReceipts() && all[inbox+"/"+name] != content && all[root+"/"+name] != content {
			return fmt.Errorf("the source %s has gone, and has not landed", name)
		}
	}
	return nil
}

// checkDisposals allows a second copy in an archive on another disk, where a move takes two steps.
func (d dispatch) checkDisposals(all files) error {
	if d.archive == "" {
		return checkAnnounced(all[sendLog], "fileDeleted", d.sources)
	}
	archived := under(all, d.archive)
	if !strings.HasPrefix(d.archive, sourceDisk) {
		maps.DeleteFunc(archived, func(name, content string) bool {
			first, _, isCopy := strings.Cut(name, "-")
			return isCopy && content == d.sources[first]
		})
	}
	return cmp.Or(sameFiles("the archive", archived, d.sources), checkAnnounced(all[sendLog], "fileArchived", d.sources))
}

// rewriteSource changes a kept source after each crash. No piece of its old version may stay behind.
func rewriteSource(r *rig) error {
	r.put(files{inbox + "/a": one})
	r.makeLedger()
	// The rate spreads the pieces over several syncs.
	steps, err := r.record(func() error { return exits(r.send("--count", "2KiB", "--rate", "20KB"), 0) })
	if err != nil {
		return err
	}
	spared := form([][]string{{queueDisk}}, [][]string{{queueDisk}, nil, allDisks})
	return r.cutPower(steps, spared, func(crashed *faultfs.Snapshot) error {
		if len(under(crashed.Files(), spool)) == 0 {
			return nil
		}
		r.disk.Restore(crashed.With(files{inbox + "/a": two}))
		err := cmp.Or(exits(r.send(), 0), exits(r.drain(), 0))
		all := r.files()
		return cmp.Or(err, sameFiles("the target", under(all, root), files{"a": two}),
			sameFiles(staging, under(all, staging), nil), sameFiles(rejected, under(all, rejected), nil))
	})
}

// removeSymlink sends a file behind a link. The link goes, and the file stays.
func removeSymlink(r *rig) error {
	behind := files{"a": three}
	r.put(within(otherDisk+"/behind", behind))
	r.shell(`mkdir "$1"; ln -s "$PWD/$2" "$1/link"; sync "$1" "$1/.."`, inbox, otherDisk+"/behind")
	r.makeLedger()
	send := func() error {
		return exits(r.send("--follow-symlinks", "--after", "delete", "--trust-queue", "--events", "@"+sendLog), 0)
	}
	steps, err := r.record(send)
	if err != nil {
		return err
	}
	// The short form starts where the link goes.
	steps = steps[form(slices.IndexFunc(steps, func(step *faultfs.Snapshot) bool { return step.Step == "remove link" }), 0):]
	recover := func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed)
		err := cmp.Or(send(), exits(r.drain(keepBoth...), 0))
		all := r.files()
		return cmp.Or(
			err, sameFiles("the target", under(all, root), within("link", behind)), sameFiles("the source", under(all, inbox), nil),
			sameFiles("the folder behind the link", under(all, otherDisk+"/behind"), behind), checkAnnounced(all[sendLog], "fileDeleted", files{"link": ""}),
		)
	}
	if err := r.cutPower(steps, form([][]string{nil}, [][]string{nil, allDisks}), recover); err != nil {
		return err
	}
	return r.killThenCutPower(steps, secondCrash{before: []string{"fsync in"}, rerun: send, letsGo: isDisposal}, recover)
}

// keepReceipts cuts the power of the queue alone, once its receiver has finished. The next run must find the receipts.
func keepReceipts(r *rig) error {
	work := dispatches["delete in the next run"]
	r.put(within(inbox, work.sources))
	must(r, work.run(r))
	// The receiver is the one to make the folder, as after a relay.
	r.disk.Restore(r.disk.Snapshot().Without(spool + "/.receipts"))
	steps, err := r.record(func() error { return exits(r.drain(), 0) })
	if err != nil {
		return err
	}
	return r.cutAt(steps, len(steps)-1, faultfs.Outage{Spared: allBut(queueDisk)}, func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed)
		return cmp.Or(work.run(r), sameFiles("the source", under(r.files(), inbox), nil))
	})
}
