//go:build linux

package crash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// The file that comes again has the old one's bytes and time, and likely its inode.
func TestADeliveryAfterAKillAmidDeletionsIsSent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	deliver := func(path string) {
		testtool.WriteFile(t, path, "x")
		if err := os.Chtimes(path, time.Time{}, time.Unix(1_700_000_000, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 300 {
		deliver(filepath.Join(dir, "in", fmt.Sprint(i)))
	}
	testtool.WriteFile(t, filepath.Join(dir, "job.yaml"), "senders: [{source: in, to: queue, watch: true, settle: 10ms, after: delete, trust-queue: true}]")
	sender := testtool.Start(t, dir, "run", "job.yaml").Says("deleted ")
	sender.Kill()
	_, deleted, _ := strings.Cut(sender.Stdout(), "deleted ")
	path := strings.Fields(deleted)[0]

	deliver(path)
	testtool.Run(t, dir, 0, "run", "--once", "job.yaml")
	testtool.Run(t, dir, 0, "receive", "--from", "queue", "--into", "out", "--once", "--if-exists", "append")
	if landed := testtool.ReadFile(t, filepath.Join(dir, "out", "in", filepath.Base(path))); landed != "xx" {
		t.Errorf("landed %q", landed)
	}
}
