//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
)

// tidyJob says which files of the staging folder a tidy-up job removes.
type tidyJob func(modified time.Time) bool

var tidyJobs = map[string]tidyJob{
	"all files": func(time.Time) bool { return true },
	// A file has its source's time from just before it lands.
	"old files": func(modified time.Time) bool { return time.Since(modified) > 7*24*time.Hour },
}

func TestStagedDataIsRemovedWhileTheReceiverIsDown(t *testing.T) {
	trials := map[string]trial{
		"rename, old files":              receptions["rename"].tidiedUp(tidyJobs["old files"]),
		"rename, all files":              receptions["rename"].tidiedUp(tidyJobs["all files"]),
		"append of a new end, all files": receptions["append of a new end"].tidiedUp(tidyJobs["all files"]),
	}
	for _, name := range form(nil, []string{"in order", "out of order", "append", "update", "update under a number", "abandoned"}) {
		for what, job := range tidyJobs {
			trials[name+", "+what] = receptions[name].tidiedUp(job)
		}
	}
	runTrials(t, trials)
}

// tidiedUp has a job run after each crash. What it took is then sent again, as a sender's repair would.
func (w reception) tidiedUp(job tidyJob) trial {
	return func(r *rig) error {
		return w.eachRun(r, func(steps []*faultfs.Snapshot, rest files) error {
			spared := form([][]string{{queueDisk}}, [][]string{{queueDisk}, allDisks})
			return r.cutPower(steps, spared, func(crashed *faultfs.Snapshot) error {
				removed := job.takes(crashed)
				if len(removed) == 0 {
					return nil
				}
				if err := w.recoverFromLoss(r, crashed.Without(removed...), rest); err != nil {
					return fmt.Errorf("without %q: %w", removed, err)
				}
				return nil
			})
		})
	}
}

func (job tidyJob) takes(disk *faultfs.Snapshot) []string {
	names := slices.Sorted(maps.Keys(within(staging, under(disk.Files(), staging))))
	return slices.DeleteFunc(names, func(name string) bool {
		_, modified := disk.Stat(name)
		return !job(modified)
	})
}

func (w reception) recoverFromLoss(r *rig, tidied *faultfs.Snapshot, rest files) error {
	r.disk.Restore(tidied)
	if err := cmp.Or(w.run(r), w.checkReportedNow(r.files())); err != nil {
		return err
	}
	r.put(w.queued(r, 0, len(w.batches)))
	r.put(rest)
	return cmp.Or(w.run(r), w.check(r.files(), nil))
}

// checkReportedNow leaves out the earlier landings, which a new version may have replaced.
func (w reception) checkReportedNow(all files) error {
	sources := maps.Clone(w.landing())
	for _, piece := range w.earlier {
		maps.DeleteFunc(sources, func(_, content string) bool { return sha(content) == piece.Checksum })
	}
	return checkReported(all, sources)
}
