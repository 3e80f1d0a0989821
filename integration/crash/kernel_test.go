//go:build linux

package crash_test

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Before Linux 5.8, syncfs succeeds although a write has failed.
func TestOldKernelGetsASyncForEachFile(t *testing.T) {
	t.Parallel()
	testtool.Tool(t, "strace")
	const count = 30
	if calls := traceReceiver(t, count); !strings.Contains(calls, "syncfs(") {
		t.Fatalf("this kernel got no syncfs either:\n%s", calls)
	}
	calls := traceReceiver(t, count, "setarch", "--uname-2.6")
	if strings.Contains(calls, "syncfs(") || strings.Count(calls, "fsync(") < count {
		t.Fatalf("want no syncfs, and an fsync for each of %d files:\n%s", count, calls)
	}
}

// traceReceiver lands some files on what passes for ext4, and returns the syncs that it took.
func traceReceiver(t *testing.T, count int, wrapper ...string) string {
	dir, want := t.TempDir(), files{}
	var queued pieces
	for i := range count {
		name := fmt.Sprint("file-", i)
		want[name] = sha(name)
		queued = append(queued, cut(name, name, name, 1)...)
	}
	enqueue(t, dir, "", queued)
	// The type is the first field of what fstatfs returns.
	asExt4 := fmt.Sprintf("inject=fstatfs:poke_exit=@arg2=%x", binary.NativeEndian.AppendUint32(nil, unix.EXT4_SUPER_MAGIC))
	receiver := testtool.Command(t, dir, "receive", "--once", "--from", "q", "--into", "out")
	args := slices.Concat(wrapper, []string{"strace", "-f", "-qq", "-o", "calls", "-e", "trace=syncfs,fsync,fstatfs", "-e", asExt4}, receiver.Args)
	traced := exec.Command(args[0], args[1:]...)
	traced.Dir = receiver.Dir
	traced.Env = receiver.Env
	launch(t, traced).Expect(0)
	must(t, holdsSums(filepath.Join(dir, "out"), want))
	return testtool.ReadFile(t, filepath.Join(dir, "calls"))
}
