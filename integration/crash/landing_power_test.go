//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func TestLandingSurvivesAPowerLoss(t *testing.T) {
	runTrials(t, map[string]trial{
		"on an identical file that nobody has synced": landOnUnsyncedCopy,
		"on an SFTP server":                           landOverSFTP,
		"with an arrival command that fails at first": retryArrivalCommand,
	})
}

// landOnUnsyncedCopy lets the copy be lost until it has been reported as the landing.
func landOnUnsyncedCopy(r *rig) error {
	// It lies two folders down, since a start syncs the root.
	work := reception{batches: []pieces{cut("c", "deep/er/c", three, 1)}, want: files{"deep/er/c": three}}
	work.prepare(r)
	r.put(work.queued(r, 0, 1))
	r.shell(`mkdir -p "$1"; printf %s "$2" >"$1/c"`, root+"/deep/er", three)
	steps, err := r.record(func() error { return work.run(r) })
	if err := cmp.Or(err, sameFiles("the target", under(r.files(), root), work.want)); err != nil {
		return err
	}
	return r.cutPower(steps, [][]string{{queueDisk}}, func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed)
		return cmp.Or(work.run(r), checkEvents(r.files()[eventLog], work.want), checkReported(r.files(), work.want))
	})
}

// serveTarget has the receiver reach its root through an SFTP server, and keep its state on the state's disk.
func (r *rig) serveTarget() {
	server := testserver.SFTP(r)
	server.Root = r.disk.Path(targetDisk)
	must(r, os.Chmod(filepath.Dir(r.disk.Path(".")), 0o711)) // for the server's user
	r.into = server.URL("out")
}

// landOverSFTP cuts the server's power. SFTP cannot sync a folder, so the server must keep names by itself.
func landOverSFTP(r *rig) error {
	r.serveTarget()
	r.put(pieceFiles(r, spool+"/", cut("c", "c", three, 1)))
	steps, err := r.record(func() error { return exits(r.drain(), 0) })
	if err != nil {
		return err
	}
	outage := faultfs.Outage{Spared: allBut(targetDisk), KeepsNames: true}
	for _, i := range r.moments(steps) {
		err = cmp.Or(err, r.cutAt(steps, i, outage, func(crashed *faultfs.Snapshot) error {
			landed := under(crashed.Files(), root)
			if len(landed) == 0 && i < len(steps)-1 {
				return nil
			}
			return sameFiles("the server", landed, files{"c": three})
		}))
	}
	return err
}

const (
	// The arrival command fails until this file is there. Then it adds its file to arrivalLog.
	arrivalsWork = otherDisk + "/works"
	arrivalLog   = otherDisk + "/read"
)

// retryArrivalCommand queues two versions of a file. The second must wait until the command has read the first.
func retryArrivalCommand(r *rig) error {
	var flags []string
	for _, arg := range []string{"sh", "-c", `test -e "$0" && cat "$PIECEWISE_FILE" >>"$1"`, "@" + arrivalsWork, "@" + arrivalLog} {
		flags = append(flags, "--on-arrival", arg)
	}
	work := reception{flags: flags, want: files{"f": four}, sources: files{"1": three, "2": four}}
	work.prepare(r)
	r.put(pieceFiles(r, spool+"/", slices.Concat(version("f", "oslo", 1, three, 1), version("f", "oslo", 2, four, 1))))
	steps, err := r.record(func() error {
		if err := exits(r.drain(flags...), 1); err != nil {
			return err
		}
		r.shell(`: >"$1"`, arrivalsWork)
		return exits(r.drain(flags...), 0)
	})
	if err != nil {
		return err
	}
	spared := form([][]string{allBut(targetDisk)}, [][]string{allBut(targetDisk), {otherDisk}, allDisks})
	return r.cutPower(steps, spared, func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed.With(files{arrivalsWork: ""}))
		if err := cmp.Or(exits(r.drain(flags...), 0), work.check(r.files(), nil)); err != nil {
			return err
		}
		read := strings.Fields(strings.NewReplacer(three, "first ", four, "second ").Replace(r.files()[arrivalLog]))
		if !slices.Equal(slices.Compact(slices.Clone(read)), []string{"first", "second"}) {
			return fmt.Errorf("the arrival command has read %.20q, want each version, in order", read)
		}
		return nil
	})
}
