//go:build linux

package queues_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

func TestReceiverReadsAFolderThatItMayNotChange(t *testing.T) {
	for name, c := range map[string]struct {
		mode       fs.FileMode
		isUnmarked bool
	}{
		"marked":   {0o755, false},
		"unmarked": {0o755, true},
		"sticky":   {0o777 | fs.ModeSticky, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, "022")
			h.folder("queue", sender.Uid, sender.Gid, c.mode)
			h.folder("from", sender.Uid, sender.Gid, 0o755)
			h.folder("to", receiver.Uid, receiver.Gid, 0o700)
			h.file("from/payroll", sender, 0o644)
			h.start(sender, "from", "send", "payroll", "--to", "../queue", "--count", "4", "--after", "delete").Expect(0)
			if c.isUnmarked {
				must(t, os.Remove(h.path("queue/"+folder.Marker)))
			}
			for _, landings := range []int{1, 0} {
				output := h.start(receiver, "to", "receive", "--from", "../queue", "--into", "in", "--once").Expect(0).Output()
				if strings.Count(output, "landed") != landings || strings.Count(output, "pieces stay") != 1 {
					t.Fatalf("want %d landings and one warning:\n%s", landings, output)
				}
			}
			testtool.Same(t, h.path("from/payroll"), h.path("to/in/payroll"))
		})
	}
}
