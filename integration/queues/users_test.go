//go:build linux

package queues_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

func TestPieceIsNoMoreOpenThanItsSource(t *testing.T) {
	const stranger = 61003
	for name, c := range map[string]struct {
		umask             string
		source, queue     fs.FileMode
		queueGroup, group uint32
		want              fs.FileMode
	}{
		"private source":       {"022", 0o600, 0o755, team, sender.Gid, 0o600},
		"open source":          {"022", 0o777, 0o755, team, sender.Gid, 0o644},
		"read-only source":     {"000", 0o440, 0o755, team, sender.Gid, 0o640},
		"closed umask":         {"077", 0o644, 0o755, team, sender.Gid, 0o600},
		"shared folder":        {"077", 0o600, 0o770, team, team, 0o640},
		"shared setgid folder": {"022", 0o600, 0o770 | fs.ModeSetgid, team, team, 0o640},
		"folder of own group":  {"077", 0o600, 0o770, sender.Gid, sender.Gid, 0o640},
		"group out of reach":   {"022", 0o600, 0o770, stranger, sender.Gid, 0o600},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, c.umask)
			h.folder("queue", sender.Uid, c.queueGroup, c.queue)
			h.folder("from", sender.Uid, sender.Gid, 0o755)
			h.file("from/payroll", sender, c.source)
			h.start(sender, "from", "send", "payroll", "--to", "../queue").Expect(0)
			if mode, group := h.onlyPiece(); mode != c.want || group != c.group {
				t.Fatalf("the piece has the mode %04o and the group %d, want %04o and %d", mode, group, c.want, c.group)
			}
		})
	}
}

func TestTwoUsersShareAQueueFolder(t *testing.T) {
	for _, umask := range []string{"022", "077"} {
		for _, mode := range []fs.FileMode{0o770, 0o770 | fs.ModeSetgid} {
			for _, first := range []string{"sender", "receiver"} {
				t.Run(fmt.Sprint(umask, " ", mode, " ", first), func(t *testing.T) {
					h := newHost(t, umask)
					h.folder("queue", root.Uid, team, mode)
					h.folder("from", sender.Uid, sender.Gid, 0o700)
					h.folder("to", receiver.Uid, receiver.Gid, 0o700)
					if first == "receiver" {
						h.start(receiver, "to", "receive", "--from", "../queue", "--into", "in", "--once").Expect(0)
					}

					h.file("from/there", sender, 0o600)
					sending := h.start(sender, "from", "send", "there", "--to", "../queue", "--count", "4", "--wait")
					testtool.Eventually(t, "the queue is marked", func() bool { return testtool.Exists(h.path("queue/" + folder.Marker)) })
					receiving := h.start(receiver, "to", "receive", "--from", "../queue", "--into", "in")
					sending.Expect(0)
					receiving.Stop()
					testtool.Same(t, h.path("from/there"), h.path("to/in/there"))

					h.file("to/back", receiver, 0o600)
					h.start(sender, "from", "receive", "--from", "../queue", "--into", "in")
					h.start(receiver, "to", "send", "back", "--to", "../queue", "--wait").Expect(0)
					testtool.Same(t, h.path("to/back"), h.path("from/in/back"))
				})
			}
		}
	}
}

func TestRootReceiverAnswersInTheSendersOwnFolder(t *testing.T) {
	for _, umask := range []string{"022", "077"} {
		t.Run(umask, func(t *testing.T) {
			h := newHost(t, umask)
			h.folder("queue", sender.Uid, sender.Gid, 0o755)
			h.folder("from", sender.Uid, sender.Gid, 0o700)
			h.folder("to", root.Uid, root.Gid, 0o700)
			h.file("from/payroll", sender, 0o600)
			h.start(root, "to", "receive", "--from", "../queue", "--into", "in")
			h.start(sender, "from", "send", "payroll", "--to", "../queue", "--wait", "--wait-timeout", "1m").Expect(0)
			testtool.Same(t, h.path("from/payroll"), h.path("to/in/payroll"))
		})
	}
}

func TestReceiptsThatMayNotBeReadAreAnError(t *testing.T) {
	h := newHost(t, "022")
	h.folder("queue", sender.Uid, sender.Gid, 0o755)
	h.folder("queue/.receipts", root.Uid, root.Gid, 0o700)
	h.folder("from", sender.Uid, sender.Gid, 0o700)
	h.file("from/payroll", sender, 0o600)
	h.start(sender, "from", "send", "payroll", "--to", "../queue", "--wait", "--wait-timeout", "1m").
		Expect(1).Says("read and write in ../queue/.receipts")
}
