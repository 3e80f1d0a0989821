//go:build linux

package queues_test

import (
	"io"
	"os"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestStandardInputWithoutASeparatorIsRefusedInLittleMemory(t *testing.T) {
	zeros, err := os.Open("/dev/zero")
	must(t, err)
	defer zeros.Close()
	command := testtool.Command(t, t.TempDir(), "send", "-", "--target-name", "dump", "--to", "queue", "--unit", "records")
	command.Stdin = io.LimitReader(zeros, 1<<30)
	run := testtool.StartCommand(t, command)
	peak := testtool.WatchPeakMiB(command.Process.Pid, run.Ended())
	run.Expect(1).Says("never found", "--record-separator")
	if peak > 128 {
		t.Fatalf("it took %.0f MiB", peak)
	}
}
