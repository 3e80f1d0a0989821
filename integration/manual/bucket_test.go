//go:build linux && !slim

package manual_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestTheSharedBucketExampleRunsAsWritten(t *testing.T) {
	testserver.Isolate()
	t.Parallel()
	dir := t.TempDir()
	binary, err := testtool.BuildBinary()
	if err := errors.Join(err, os.CopyFS(dir, os.DirFS(filepath.Join(testtool.Checkout(), "examples", "shared-bucket")))); err != nil {
		t.Fatal(err)
	}
	steps := examplesOf(t, "examples/shared-bucket/README.md")
	if !strings.HasPrefix(steps[0].script, "export QUEUE='s3://") {
		t.Fatalf("the first block does not name the queue:\n%s", steps[0].script)
	}
	queue := testserver.S3(t).URL("plant-to-office")
	on := func(site, script string) *testtool.Process {
		return startShell(t, dir, script, "QUEUE="+queue, pathWith(filepath.Dir(binary)), "XDG_STATE_HOME="+filepath.Join(dir, "state-of-"+site))
	}

	on("plant", steps[1].script).Expect(0)
	plant := on("plant", becomeDaemon+steps[2].script)
	on("plant", steps[3].script).Expect(0)
	plant.Says("sent ")
	report := filepath.Join(dir, "outbox", "shift-0131.csv")
	if !testtool.Exists(report) {
		t.Fatal("the report went before it had landed")
	}
	steps[4].check(t, on("office", steps[4].script))
	testtool.Eventually(t, "the plant deletes the report", func() bool { return !testtool.Exists(report) })
	stopCleanly(t, plant)
	if got := testtool.ReadFile(t, filepath.Join(dir, "inbox", "plant", "shift-0131.csv")); got != "line,units\n" {
		t.Errorf("the office has %q", got)
	}
}
