//go:build linux

package crash_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

type pieces = []*message.Piece

// reception is a receiver's work, and what must come of it whatever happens.
type reception struct {
	flags []string
	// Each batch gets a run of its own, so that pieces are acknowledged before
	// their file is whole.
	batches []pieces
	// earlier is received before the first crash, and later after each.
	earlier, later pieces
	dismiss        string // an id to dismiss after earlier
	before, want   files
	// passing has the versions that a name may hold on the way. With it, nobody collects the files.
	passing   map[string][]string
	sources   files // those that land, if they are not want
	setAside  pieces
	announced map[string]files // the names that have an event, by its kind
	// fresh also puts the first start, which creates the state, to the test.
	fresh bool
	// alsoSpared has further outages for the short form.
	alsoSpared                          [][]string
	isOverlaid, needsSyncfs, isOverSFTP bool
}

func TestReceiverLosesPower(t *testing.T) {
	trials := map[string]trial{}
	for name, work := range receptions {
		trials[name] = work.losePower
	}
	for _, name := range form([]string{"update under a number", "update over SFTP", "converted", "two folders down"}, nil) {
		delete(trials, name)
	}
	runTrials(t, trials)
}

func TestReceiverIsKilledAndThenLosesPower(t *testing.T) {
	trials := map[string]trial{
		"rename":           receptions["rename"].killedBefore("fsync ledger.db-wal", "fsync staging", "fsync out"),
		"two folders down": receptions["two folders down"].killedBefore("fsync er"),
	}
	for _, name := range form(nil, slices.Collect(maps.Keys(receptions))) {
		trials[name] = receptions[name].killedBefore()
	}
	runTrials(t, trials)
}

func (w reception) losePower(r *rig) error {
	spared := append([][]string{w.elsewhere()}, w.alsoSpared...)
	spared = append(spared, form(nil, [][]string{w.elsewhere()[1:], allDisks})...)
	return w.eachRun(r, func(steps []*faultfs.Snapshot, rest files) error {
		return r.cutPower(steps, spared, w.recovery(r, rest))
	})
}

// elsewhere returns the volumes that are not on the receiver's machine, the queue's first.
func (w reception) elsewhere() []string {
	if w.isOverSFTP {
		return []string{queueDisk, targetDisk}
	}
	return []string{queueDisk}
}

// killedBefore kills before the syncs that are named, or else before each.
func (w reception) killedBefore(syncs ...string) trial {
	return func(r *rig) error {
		crash := secondCrash{before: syncs, spared: w.elsewhere(), rerun: func() error { return w.run(r) }}
		crash.letsGo = func(step string) bool {
			isAck := strings.HasPrefix(step, "remove") && strings.HasSuffix(step, ".piece")
			return isAck || step == "fsync out" || step == "fsync ledger.db-wal"
		}
		return w.eachRun(r, func(steps []*faultfs.Snapshot, rest files) error {
			return r.killThenCutPower(steps, crash, w.recovery(r, rest))
		})
	}
}

func (w reception) run(r *rig) error {
	if len(w.setAside) > 0 {
		return exits(r.drain(w.flags...), 0, 1, 3)
	}
	return exits(r.drain(w.flags...), 0, 3)
}

func (w reception) queued(r *rig, from, to int) files {
	queued := files{}
	for i := from; i < to; i++ {
		maps.Copy(queued, pieceFiles(r, fmt.Sprintf("%s/%d-", spool, i), w.batches[i]))
	}
	return queued
}

// prepare does what comes before the first batch.
func (w reception) prepare(r *rig) {
	r.isOverlaid = r.isOverlaid || w.isOverlaid
	r.isLarge = w.needsSyncfs
	if w.isOverSFTP {
		r.serveTarget()
	}
	r.put(within(root, w.before))
	r.put(pieceFiles(r, spool+"/", w.earlier))
	if len(w.earlier) > 0 || (!w.fresh && !testtool.Soak()) {
		must(r, w.run(r))
	}
	if w.dismiss != "" {
		r.start("dismiss", w.dismiss, "--into", "@"+root).Expect(0)
	}
}

// eachRun records the run of each batch, and has its steps put to a test. That also
// gets the piece files that are still to come.
func (w reception) eachRun(r *rig, test func(steps []*faultfs.Snapshot, rest files) error) error {
	w.prepare(r)
	for i := range w.batches {
		r.put(w.queued(r, i, i+1))
		steps, err := r.record(func() error { return w.run(r) })
		if err != nil {
			return err
		}
		end := r.disk.Snapshot()
		rest := w.queued(r, i+1, len(w.batches))
		maps.Copy(rest, pieceFiles(r, spool+"/later-", w.later))
		if err := test(steps, rest); err != nil {
			return fmt.Errorf("batch %d: %w", i+1, err)
		}
		if w.needsSyncfs && !slices.ContainsFunc(steps, isSyncfs) {
			return errNoSyncfs
		}
		r.disk.Restore(end)
	}
	return nil
}

// recovery first takes away the files that have landed, as their user would, so
// that a second landing shows.
func (w reception) recovery(r *rig, rest files) recovery {
	return func(crashed *faultfs.Snapshot) error {
		landed, err := w.landedIn(crashed)
		if err != nil {
			return err
		}
		if w.passing != nil {
			landed = nil
		}
		for name := range landed {
			crashed = crashed.Without(root + "/" + name)
		}
		r.disk.Restore(crashed.With(rest))
		if err := w.run(r); err != nil {
			return err
		}
		return w.check(r.files(), landed)
	}
}

// landedIn returns the wanted files that show after a crash. It fails if a name shows
// what it never may.
func (w reception) landedIn(crashed *faultfs.Snapshot) (files, error) {
	visible := under(crashed.Files(), root)
	for name := range w.before {
		if _, found := visible[name]; !found {
			return nil, fmt.Errorf("%s has gone", name)
		}
	}
	if slices.Contains(w.flags, "append") {
		return nil, nil
	}
	landed := files{}
	for name, content := range visible {
		if old, existed := w.before[name]; existed && content == old {
			continue
		}
		if content == w.want[name] {
			landed[name] = content
		} else if !slices.Contains(w.passing[name], content) {
			return nil, fmt.Errorf("%s is neither the old file nor the new one", summary(files{name: content}))
		}
		isDated := func(p *message.Piece) bool { return p.Checksum == sha(content) && !p.ModTime.IsZero() }
		if !slices.ContainsFunc(slices.Concat(w.batches...), isDated) {
			continue
		}
		if mode, modified := crashed.Stat(root + "/" + name); mode&0o077 != 0 || !modified.Equal(longAgo) {
			return nil, fmt.Errorf("%s shows with the mode %v and the time %v, which are not its source's", name, mode, modified)
		}
	}
	return landed, nil
}

func (w reception) landing() files {
	if w.sources == nil {
		return w.want
	}
	return w.sources
}

func (w reception) check(all, taken files) error {
	landed := under(all, root)
	for name, content := range taken {
		if _, again := landed[name]; again {
			return fmt.Errorf("%s landed twice", name)
		}
		landed[name] = content
	}
	err := cmp.Or(sameFiles("the target", landed, w.want), sameFiles("the queue", under(all, spool), nil), checkEvents(all[eventLog], w.landing()))
	for kind, names := range w.announced {
		err = cmp.Or(err, checkAnnounced(all[eventLog], kind, names))
	}
	// A piece that comes again after its transfer was set aside is staged anew.
	if len(w.setAside) > 0 {
		return cmp.Or(err, w.checkSetAside(under(all, rejected)))
	}
	return cmp.Or(err, sameFiles(rejected, under(all, rejected), nil), sameFiles(staging, under(all, staging), nil))
}

func (w reception) checkSetAside(stored files) error {
	missing := slices.Clone(w.setAside)
	for name, content := range stored {
		stem, isPiece := strings.CutSuffix(name, ".piece")
		if !isPiece {
			continue
		}
		var found message.Piece
		if err := found.UnmarshalBinary([]byte(content)); err != nil {
			return fmt.Errorf("%s was set aside broken: %w", name, err)
		}
		missing = slices.DeleteFunc(missing, func(p *message.Piece) bool {
			return p.TransferID == found.TransferID && p.PieceNumber == found.PieceNumber &&
				slices.Equal(p.Body, found.Body) && stored[stem+".reason"] != ""
		})
	}
	var err error
	for _, p := range missing {
		err = errors.Join(err, fmt.Errorf("piece %d of %s is not set aside with a reason", p.PieceNumber, p.TargetName))
	}
	return err
}
