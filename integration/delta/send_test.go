//go:build linux

package delta_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func TestOnlyWhatChangedTravels(t *testing.T) {
	for name, c := range map[string]struct{ send, receive, target string }{
		"plain":        {"", "", "out/dump"},
		"compressed":   {"--compress zstd --count 2000", "", "out/dump"},
		"sealed":       {"--key-file key", "--key-file key", "out/dump"},
		"changed only": {"--changed-only --checksum BLAKE3", "--if-exists replace", "out/dump"},
		"bundled":      {"--bundle --parity 10%", "", "out/dump"},
		"renamed":      {"", "--name sub/${fileInfo.filename}.sql", "out/sub/dump.sql"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.run(0, "keygen", "key")
			l.sending = append(l.sending, strings.Fields(c.send)...)
			l.receiving = strings.Fields(c.receive)
			l.deliver()
			for range 3 {
				l.edit()
				l.says(l.send(), "as a delta of")
				l.wantDelta()
				l.says(l.receive(0), "from a delta of")
				l.holds(c.target, l.content)
			}
			l.wantNothingOpen()
			if kept := l.glob("state/deltas/*.signature"); len(kept) != 2 {
				t.Errorf("the signatures are %v, want those of the last two versions", kept)
			}
		})
	}
}

// usePairs makes the sender the partner branch, and returns its flags.
func (l *link) usePairs() []string {
	l.run(0, "keygen", "--pair", "office")
	l.run(0, "keygen", "--pair", "branch")
	keys := []string{"--identity", "branch", "--recipient", "office.pub"}
	l.sending = append(l.sending, keys...)
	l.receiving = []string{"--identity", "office", "--partner", "branch=branch.pub"}
	return keys
}

func TestTheProofIsOfTheWholeFile(t *testing.T) {
	l := newLink(t)
	l.usePairs()
	l.deliver()
	l.edit()
	l.send()
	l.wantDelta()
	l.receive(0, "--events", "events")
	l.holds("out/branch/dump", l.content)
	l.says(l.run(0, "verify", "events", "--key", "branch.pub", "--key", "office.pub", "--file", "dump"), "proven")
	l.says(testtool.ReadFile(t, l.path("events")), `"deltaSize"`)
}

func TestAGrownFileCostsItsNewEnd(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.write(append(l.content, testtool.RandomBytes(2, 5000)...))
	l.send()
	if p := l.pieces()[0]; len(p.Body) > 5010 || p.FormatVersion != message.ExtendedFormatVersion {
		t.Errorf("the piece has %d bytes and the FormatVersion %d", len(p.Body), p.FormatVersion)
	}
	l.receive(0)
	l.holds("out/dump", l.content)
}

func TestNewAndSmallFilesGoWhole(t *testing.T) {
	l := newLink(t)
	for _, content := range [][]byte{l.content, testtool.RandomBytes(2, fileSize), testtool.RandomBytes(2, 50_000), {}, l.content} {
		l.write(content)
		l.send()
		l.wantWhole()
		l.receive(0)
		l.holds("out/dump", content)
	}
	if recipes := l.glob("state/deltas/*.recipe"); len(recipes) > 0 {
		t.Errorf("recipes are left: %v", recipes)
	}
}

func TestRecordsAndTheirRepeatedHeader(t *testing.T) {
	l := newLink(t)
	rows := []byte("\xef\xbb\xbfid,name\n")
	for i := range 40_000 {
		rows = fmt.Appendf(rows, "%d,account %d\n", i, i*7919)
	}
	l.write(rows)
	l.sending = append(l.sending, "--repeat-header", "1", "--count", "5000")
	l.deliver()
	l.edit()
	l.send()
	l.wantDelta()
	if p := l.pieces()[0]; p.TransferUnitType != message.UnitRecords || p.SourceRecordSeparator == "" {
		t.Errorf("the piece does not describe the records: %v", p.Properties())
	}
	l.receive(0)
	l.holds("out/dump", l.content)
}

func TestAFileThatBreaksItsRecordFormatIsRefused(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--record-format", "fixed", "--record-length", "128")
	l.deliver()
	l.edit()
	l.run(1, l.sendArgs()...)
	l.write(l.content[:fileSize])
	l.send()
	l.wantDelta()
	l.receive(0)
	l.holds("out/dump", l.content)
}

func TestACommandsOutput(t *testing.T) {
	l := newLink(t)
	l.sending = fromCommand
	l.deliver()
	// A stream is no kept file, so each lands under a number, and builds on the one before.
	for version := 1; version <= 2; version++ {
		l.edit()
		l.send()
		l.wantDelta()
		l.receive(0)
		l.holds(fmt.Sprint("out/dump-", version), l.content)
	}

	l.must(os.Remove(l.path("dump")))
	l.run(1, l.sendArgs()...)
	l.edit()
	l.send()
	l.wantDelta()
	l.receive(0)
	l.holds("out/dump-3", l.content)
	if left := l.glob("state/stdin-*"); len(left) > 0 {
		t.Errorf("copies are left: %v", left)
	}
}

func TestAStreamIsNotKeptWholeOnTheDisk(t *testing.T) {
	l := newLink(t)
	l.write(testtool.RandomBytes(1, 32<<20))
	l.sending = []string{"-", "--target-name", "dump"}
	l.receiving = []string{"--if-exists", "replace"}
	for range 2 {
		command := testtool.Command(t, l.dir, l.sendArgs()...)
		input, err := command.StdinPipe()
		l.must(err)
		sender := testtool.StartCommand(t, command)
		_, err = input.Write(l.edit())
		l.must(err)
		if l.edits > 1 {
			testtool.Eventually(t, "the copy to shrink", func() bool {
				used := diskUsedByCopy(command.Process.Pid)
				return used > 0 && used < 8<<20
			})
		}
		l.must(input.Close())
		sender.Expect(0)
		l.receive(0)
		l.holds("out/dump", l.content)
	}
}

// diskUsedByCopy looks at the nameless file in which a sender keeps its stream.
func diskUsedByCopy(pid int) int64 {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, path := range paths {
		var info syscall.Stat_t
		if name, _ := os.Readlink(path); strings.Contains(name, "stdin-") && syscall.Stat(path, &info) == nil {
			return info.Blocks * 512
		}
	}
	return 0
}

func TestEachQueueHasItsOwnBase(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.edit()
	l.send("--to", "second")
	l.wantDelta()
	l.receive(0)
	l.edit()
	l.send("--to", "second")
	if size := l.queued("second"); size < fileSize || size > fileSize+editCost {
		t.Errorf("the second queue holds %d bytes, want the file and a delta", size)
	}
	l.receive(0)
	l.run(0, "receive", "--from", "second", "--into", "other", "--once")
	l.holds("out/dump", l.content)
	l.holds("other/dump", l.content)
}

func TestWatching(t *testing.T) {
	l := newLink(t)
	receiver := l.startReceiver()
	sender := testtool.Start(t, l.dir, l.sendArgs("--watch", "--settle", "50ms", "--wait")...)
	sender.Says("delivered")
	l.edit()
	sender.Says("as a delta of")
	l.holds("out/dump", l.content)

	l.must(os.Remove(l.path("out/dump")))
	l.edit()
	sender.Says("whole: the receiver cannot use its delta")
	testtool.Eventually(t, "the third delivery", func() bool { return strings.Count(sender.Output(), "delivered") == 3 })
	l.holds("out/dump", l.content)
	l.edit()
	testtool.Eventually(t, "the next delta", func() bool { return strings.Count(sender.Output(), "as a delta of") == 2 })
	l.holds("out/dump", l.content)
	sender.Stop()
	receiver.Stop()
	l.wantNothingOpen()
}

func TestAKilledSenderGoesOnOrStartsAnew(t *testing.T) {
	for _, isEditedMeanwhile := range []bool{false, true} {
		t.Run(fmt.Sprint("edited meanwhile: ", isEditedMeanwhile), func(t *testing.T) {
			l := newLink(t)
			l.deliver()
			l.write(slices.Concat(l.content[:500_000], testtool.RandomBytes(2, 200_000), l.content[500_000:]))
			sender := testtool.Start(t, l.dir, l.sendArgs("--count", "10000", "--rate", "50kB")...)
			testtool.Eventually(t, "some pieces", func() bool { return len(l.glob("queue/*.piece")) >= 4 })
			sender.Kill()
			if isEditedMeanwhile {
				l.edit()
			}
			output := l.send("--count", "10000")
			if l.says(output, "as a delta of"); strings.Contains(output, "resuming") == isEditedMeanwhile {
				t.Errorf("the second run says:\n%s", output)
			}
			l.receive(0)
			l.holds("out/dump", l.content)
			l.wantNothingOpen()
		})
	}
}

func TestSignaturesAreSmallAndPrivate(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.write(append(l.content, "a salary of 90000"...))
	l.send()
	paths := l.glob("state/deltas/*")
	if len(paths) != 3 {
		t.Fatalf("the state has %v, want two signatures and a recipe", paths)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		l.must(err)
		if info.Mode().Perm() != 0o600 || info.Size() > fileSize/200 || strings.Contains(testtool.ReadFile(t, path), "salary") {
			t.Errorf("%s has the mode %v and %d bytes, or holds content", path, info.Mode(), info.Size())
		}
	}
}

func TestADamagedSignatureCostsAWholeFile(t *testing.T) {
	l := newLink(t)
	l.deliver()
	testtool.WriteFile(t, l.glob("state/deltas/*.signature")[0], bytes.Repeat([]byte{0}, 100))
	l.edit()
	l.says(l.send(), "goes whole")
	l.wantWhole()
	l.receive(0)
	l.holds("out/dump", l.content)
}

func TestAVersionThatWentWithoutDeltaIsNoBase(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.edit()
	l.deliver("--delta=false")
	l.edit()
	l.send()
	l.wantWhole()
}

func TestADryRunKeepsNothing(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.edit()
	l.send("--dry-run", "--changed-only")
	if kept := l.glob("state/deltas/*"); len(kept) != 1 {
		t.Errorf("the state has %v", kept)
	}
}
