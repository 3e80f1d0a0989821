//go:build linux

package crash_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// checkHistory wants the history in a folder to be intact, with one entry of each kind for each file.
func (r *rig) checkHistory(folder string, sources files, kinds ...report.Kind) error {
	copied := r.TempDir()
	for name, content := range under(r.files(), folder) {
		testtool.WriteFile(r, copied+"/"+name, content)
	}
	log := history.Open(copied)
	defer log.Close()
	for name := range sources {
		for _, kind := range kinds {
			found, err := log.Find(context.Background(), history.Query{Name: name, Kinds: []report.Kind{kind}})
			if err != nil || len(found) != 1 {
				return cmp.Or(err, fmt.Errorf("the history has %d %s entries for %s", len(found), kind, name))
			}
		}
	}
	_, err := log.Verify(context.Background())
	return err
}

// After a power loss at any moment, both ends' histories have each thing once.
func TestHistoryLosesPower(t *testing.T) {
	t.Parallel()
	r, work := newRig(t), dispatch{sources: files{"a": text("a", 500)}, collects: true}
	steps, err := work.record(r)
	must(t, err)
	r.report(r.cutPower(steps, [][]string{nil}, func(crashed *faultfs.Snapshot) error {
		if err := work.recovery(r)(crashed); err != nil {
			return err
		}
		return cmp.Or(
			r.checkHistory(stateDisk+"/piecewise", work.sources, report.FileSent, report.FileDeleted),
			r.checkHistory(root+"/.piecewise", work.sources, report.FileLanded),
		)
	}))
}
