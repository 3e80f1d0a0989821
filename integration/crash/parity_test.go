//go:build linux

package crash_test

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testparity"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func init() {
	mixes["bundles with parity"] = mix{"--bundle --parity 10% --wait --after delete --key-file key", "--key-file key"}
	exemptions = append(exemptions, exemption{
		"internal/disk/durable/writeback_linux.go", "unix.SyncFileRange(", "It only lets the disk begin early. A real sync follows.",
	})
	mutations = append(mutations, []mutation{
		{"the spool of parity", "internal/send/protect/confirms.go", "c.spool.Sync()", withoutIt, protectAcrossCrash},
		{"copies for parity", "internal/receive/mend/store.go", "g.copies.File.Sync()", withoutIt, mendAcrossCrash},
		{"the names of those copies", "internal/receive/mend/store.go", "durable.SyncFolder(filepath.Join(s.folder, copiesName))", withoutIt, mendAcrossCrash},
	}...)
}

func TestParityAndBundlesLosePower(t *testing.T) {
	runTrials(t, map[string]trial{"sender": protectAcrossCrash, "receiver": mendAcrossCrash})
}

var recordedMembers = regexp.MustCompile(`"counts":\[[1-9]\].*"closed":false`)

// protectAcrossCrash loses the first piece of a sender that was resumed.
func protectAcrossCrash(r *rig) error {
	sources := files{"a": text("a", 3000)}
	r.put(within(inbox, sources))
	r.makeLedger()
	flags := []string{"--count", "1KiB", "--parity", "10%", "--changed-only"}
	// The rate has some pieces confirmed before the parity goes.
	steps, err := r.record(func() error { return exits(r.send(append(flags, "--rate", "3KB")...), 0) })
	if err != nil {
		return err
	}
	return r.cutPower(steps, form([][]string{{queueDisk}}, [][]string{{queueDisk}, nil, allDisks}), func(crashed *faultfs.Snapshot) error {
		// The short form takes the moments at which a group is on record with members.
		hasMembers := slices.ContainsFunc(slices.Collect(maps.Values(crashed.Files())), recordedMembers.MatchString)
		if len(under(crashed.Files(), spool)) == 0 || !form(hasMembers, true) {
			return nil
		}
		r.disk.Restore(crashed)
		if err := exits(r.send(flags...), 0); err != nil {
			return err
		}
		first := slices.Min(slices.Collect(maps.Keys(under(r.files(), spool))))
		r.disk.Restore(r.disk.Snapshot().Without(spool + "/" + first))
		err := exits(r.drain(), 0)
		return cmp.Or(err, sameFiles("the target", under(r.files(), root), sources))
	})
}

// mendAcrossCrash loses a bundle, which has a whole file and a part of another. The parity comes in a later run.
func mendAcrossCrash(r *rig) error {
	a, b := cut("1", "a", one, 3), cut("2", "b", two, 1)
	group := testparity.Protect(r, 10, pack.Keys{}, a[:2], pieces{a[2], b[0]})
	work := reception{batches: []pieces{group[:1], group[2:]}, want: files{"a": one, "b": two}}
	if !testtool.Soak() { // the short form cuts the power only in the first run
		work.batches = work.batches[:1]
		work.later = group[2:]
	}
	return work.losePower(r)
}
