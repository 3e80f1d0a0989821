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
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// nights are the versions of a file. Each delta has several pieces.
var nights = func() []string {
	first := text("dump", 100_000)
	second := first[:50_000] + one + first[50_000:]
	return []string{first, second, second + two}
}()

func init() {
	const deltas = "internal/send/sendstate/deltas.go"
	mutations = append(mutations, []mutation{
		{"signatures and recipes", deltas, "durable.SyncFiles(durable.Paths{}, paths)", withoutIt, sendDelta},
		{"their names", deltas, "durable.SyncFolder(string(d))", withoutIt, sendDelta},
	}...)
}

func TestDeltasLosePower(t *testing.T) {
	runTrials(t, map[string]trial{"the sender": sendDelta, "the receiver": receiveDeltas})
}

func (r *rig) sendNight(night int) error {
	if content := nights[night]; r.files()[inbox+"/dump"] != content {
		r.put(files{inbox + "/dump": content})
	}
	return exits(r.send("--delta", "--changed-only", "--count", "8KiB"), 0)
}

// hasLanded drains the queue, and checks that this leaves one version and nothing else.
func (r *rig) hasLanded(night int) error {
	err := exits(r.drain(), 0)
	all := r.files()
	return cmp.Or(err, sameFiles("the target", under(all, root), files{"dump": nights[night]}),
		sameFiles(staging, under(all, staging), nil), sameFiles(rejected, under(all, rejected), nil))
}

// sendDelta goes on after each crash in two ways: with the same version, and with the next.
// No delta may then build on another version than the receiver has.
func sendDelta(r *rig) error {
	if err := cmp.Or(r.sendNight(0), r.hasLanded(0)); err != nil {
		return err
	}
	r.put(files{inbox + "/dump": nights[1]})
	steps, err := r.record(func() error { return r.sendNight(1) })
	if err != nil {
		return err
	}
	spared := form([][]string{allBut(stateDisk)}, [][]string{allBut(stateDisk), {targetDisk}, allDisks})
	return r.cutPower(steps, spared, func(crashed *faultfs.Snapshot) error {
		if len(under(crashed.Files(), spool)) == 0 && !testtool.Soak() {
			return nil
		}
		for night := 1; night <= 2; night++ {
			r.disk.Restore(crashed)
			if err := cmp.Or(r.sendNight(night), r.hasLanded(night)); err != nil {
				return fmt.Errorf("night %d: %w", night, err)
			}
		}
		return nil
	})
}

// receiveDeltas has two deltas in the queue, of which the second builds on the first.
func receiveDeltas(r *rig) error {
	if err := cmp.Or(r.sendNight(0), r.hasLanded(0), r.sendNight(1), r.sendNight(2)); err != nil {
		return err
	}
	if queued := strings.Join(slices.Collect(maps.Values(under(r.files(), spool))), ""); len(queued) > len(nights[0])/2 {
		return fmt.Errorf("the queue holds %d bytes, which are no deltas", len(queued))
	}
	steps, err := r.record(func() error { return r.hasLanded(2) })
	if err != nil {
		return err
	}
	spared := form([][]string{allBut(targetDisk)}, [][]string{allBut(targetDisk), {stateDisk}, allDisks})
	return r.cutPower(steps, spared, func(crashed *faultfs.Snapshot) error {
		if shown := crashed.Files()[root+"/dump"]; !slices.Contains(nights, shown) {
			return fmt.Errorf("%s is no version of the file", summary(files{"dump": shown}))
		}
		r.disk.Restore(crashed)
		return r.hasLanded(2)
	})
}
