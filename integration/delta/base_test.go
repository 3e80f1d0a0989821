//go:build linux

package delta_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// mishaps befall a base at the receiver.
var mishaps = map[string]func(*link){
	"moved away": func(l *link) { l.must(os.Rename(l.path("out/dump"), l.path("taken"))) },
	"edited in place": func(l *link) {
		before, err := os.Stat(l.path("out/dump"))
		l.must(err)
		edited := slices.Clone(l.content)
		edited[900_000]++
		testtool.WriteFile(l, l.path("out/dump"), edited)
		l.must(os.Chtimes(l.path("out/dump"), before.ModTime(), before.ModTime()))
	},
}

// landedAfter is where a file lands after a mishap: somebody's edits are never replaced.
func landedAfter(mishap string) string {
	if mishap == "edited in place" {
		return "out/dump-1"
	}
	return "out/dump"
}

func TestStatusAndResendMendAMissingBase(t *testing.T) {
	for name, befall := range mishaps {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.sending = append(l.sending, "--changed-only")
			l.deliver()
			befall(l)
			before, _ := testtool.Tree(l.path("out"))
			l.edit()
			l.send()
			l.says(l.receive(3), "it is a delta", "use resend")
			if after, _ := testtool.Tree(l.path("out")); len(after) > max(len(before), 1) || after["dump"] != before["dump"] {
				t.Fatalf("the root went from %v to %v", before, after)
			}

			l.resend(0)
			l.says(testtool.ReadFile(t, l.path("status.json")), `"ReasonCode": "baseMissing"`, `"Missing": "1-"`)
			l.wantWhole()
			l.movePieces("queue", "lost")
			l.resend(0)
			l.receive(0)
			l.holds(landedAfter(name), l.content)
			l.movePieces("lost", "queue")
			if output := l.receive(0); strings.Contains(output, "landed ") {
				t.Errorf("the copy that turned up has landed too:\n%s", output)
			}

			l.send()
			if l.queued("queue") > 0 {
				t.Error("the unchanged file went again")
			}
			l.edit()
			l.send()
			l.wantDelta()
			l.receive(0)
			l.holds(landedAfter(name), l.content)
			l.wantNothingOpen()
		})
	}
}

func TestWithReceiptsTheFileGoesWholeByItself(t *testing.T) {
	for name, source := range map[string][]string{"edited in place": {"dump"}, "moved away": fromCommand} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.sending = source
			l.deliver()
			mishaps[name](l)
			receiver := l.startReceiver()
			l.edit()
			l.says(l.send("--wait"), "whole: the receiver cannot use its delta", "delivered")
			l.holds(landedAfter(name), l.content)
			l.edit()
			l.says(l.send("--wait"), "as a delta of")
			receiver.Stop()
			l.wantNothingOpen()
		})
	}
}

func TestASourceIsDeletedOnlyOnceItHasLanded(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--after", "delete")
	l.deliver()
	l.send()
	l.edit()
	l.send()
	l.wantDelta()
	l.must(os.Remove(l.path("out/dump")))
	l.receive(3)
	l.says(l.send(), "whole")
	l.holds("dump", l.content)
	l.receive(0)
	l.send()
	l.holds("out/dump", l.content)
	if testtool.Exists(l.path("dump")) {
		t.Error("the source is still there")
	}
	l.wantNothingOpen()
}

func TestResendTakesTheFileFromItsArchive(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--after", "archive", "--archive", "sent")
	l.deliver()
	l.must(os.Remove(l.path("out/dump")))
	l.edit()
	l.send()
	l.wantDelta()
	l.receive(3)
	l.resend(0)
	l.receive(0)
	l.holds("out/dump", l.content)
	l.wantNothingOpen()
}

func TestAfterResendAStreamGoesWhole(t *testing.T) {
	l := newLink(t)
	l.sending = fromCommand
	l.deliver()
	l.must(os.Remove(l.path("out/dump")))
	l.edit()
	l.send()
	l.receive(3)
	l.says(l.resend(1), "send it again")
	l.send()
	l.wantWhole()
}

// writeRows makes the source a text.
func (l *link) writeRows(count int) {
	var rows []byte
	for i := range count {
		rows = fmt.Appendf(rows, "%d,account %d\n", i, i*7919)
	}
	l.write(rows)
}

func TestAReceiverWithoutBasesGetsNoDelta(t *testing.T) {
	for name, c := range map[string]struct{ flags, before string }{
		"converts": {"--target-newline crlf", ""}, "appends to another file": {"--if-exists append", "a header\n"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			if c.before != "" {
				testtool.WriteFile(t, l.path("out/dump"), c.before)
			}
			l.sending = append(l.sending, "--unit", "records", "--wait")
			receiver := l.startReceiver(strings.Fields(c.flags)...)
			for _, rows := range []int{20_000, 20_001, 20_002} {
				l.writeRows(rows)
				if output := l.send(); strings.Contains(output, "its delta") || strings.Contains(output, "a delta") {
					t.Errorf("a delta was tried:\n%s", output)
				}
			}
			receiver.Stop()
			if got := strings.ReplaceAll(testtool.ReadFile(t, l.path("out/dump")), "\r", ""); got != c.before+string(l.content) {
				t.Errorf("%d bytes have landed, of %d", len(got), len(l.content))
			}
		})
	}
}

func TestWithoutReceiptsAReceiverThatConvertsSaysWhatToDo(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--unit", "records")
	l.receiving = []string{"--target-newline", "crlf"}
	l.writeRows(20_000)
	l.deliver()
	l.writeRows(20_001)
	l.send()
	l.says(l.receive(3), "send it without --delta")
	l.resend(0)
	l.receive(0)
	l.holds("out/dump", []byte(strings.ReplaceAll(string(l.content), "\n", "\r\n")))
}

func TestAGrowingFileIsAppendedFromDeltas(t *testing.T) {
	l := newLink(t)
	l.receiving = []string{"--if-exists", "append"}
	l.deliver()
	for range 2 {
		l.write(append(l.content, "more\n"...))
		l.send()
		l.wantDelta()
		l.receive(0)
		l.holds("out/dump", l.content)
	}
}

// The base turns up after resend has sent the file whole.
func TestAFileThatComesBothWaysLandsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		policy  string
		batches []string
		landed  int
	}{
		"the delta first":       {"rename", []string{"late", "whole"}, 3},
		"the whole file first":  {"rename", []string{"whole", "late"}, 3},
		"both at once":          {"rename", []string{"late whole"}, 3},
		"appended, delta first": {"append", []string{"late", "whole"}, 1},
		"appended at once":      {"append", []string{"late whole"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.receiving = []string{"--if-exists", c.policy}
			l.deliver()
			l.write(append(l.content, "second\n"...))
			l.send()
			l.movePieces("queue", "late")
			l.write(append(l.content, "third\n"...))
			l.send()
			l.receive(3)
			l.resend(0)
			l.movePieces("queue", "whole")
			for _, batch := range c.batches {
				for folder := range strings.FieldsSeq(batch) {
					l.movePieces(folder, "queue")
				}
				l.receive(0)
			}
			landed := l.glob("out/dump*")
			isLast := func(path string) bool { return testtool.ReadFile(t, path) == string(l.content) }
			if len(landed) != c.landed || !slices.ContainsFunc(landed, isLast) {
				t.Errorf("the root holds %v, want %d files, one of them the last version", landed, c.landed)
			}
			l.wantNothingOpen()
		})
	}
}

func TestABaseThatIsPutBackServes(t *testing.T) {
	l := newLink(t)
	l.deliver()
	first := l.content
	l.must(os.Remove(l.path("out/dump")))
	l.edit()
	l.send()
	id := l.pieces()[0].TransferID
	receiver := l.startReceiver("--overdue", "1ms").Says("has not landed here")
	testtool.WriteFile(t, l.path("out/dump"), first)
	l.run(0, "retry", id, "--into", "out")
	receiver.Says("from a delta of").Stop()
	l.holds("out/dump", l.content)
	l.wantNothingOpen()
}

func TestABaseServesAfterItsTransferIsForgotten(t *testing.T) {
	l := newLink(t)
	l.receiving = []string{"--retain", "1ns"}
	l.deliver()
	l.receive(0)
	l.says(l.run(0, "status", "--into", "out"), "Landed: 0")
	l.edit()
	l.send()
	l.says(l.receive(0), "from a delta of")
	l.holds("out/dump", l.content)
}

func TestAFileThatWasThereAlreadyServes(t *testing.T) {
	l := newLink(t)
	testtool.WriteFile(t, l.path("out/dump"), l.content)
	l.deliver()
	l.edit()
	l.send()
	l.wantDelta()
	l.receive(0)
	l.holds("out/dump-1", l.content)
}

func TestTwoHostsSendOneName(t *testing.T) {
	l := newLink(t)
	versions := map[string][]byte{"oslo": l.content, "bergen": testtool.RandomBytes(2, fileSize)}
	for night := range 3 {
		for _, host := range []string{"oslo", "bergen"} {
			l.content = versions[host]
			versions[host] = l.edit()
			l.send("--source-host", host, "--state", host)
			if night > 0 {
				l.wantDelta()
			}
			l.receive(0)
		}
		l.holds("out/dump", versions["oslo"])
		l.holds("out/dump-1", versions["bergen"])
	}
}

func TestQueuedVersionsArriveInAnyOrder(t *testing.T) {
	// Each word is what one run of the receiver finds in the queue.
	orders := []string{"4321", "4 3 2 1", "1 43 2"}
	if testtool.Soak() {
		orders = append(orders, "1234", "3 1 4 2", "1 2 2 4 3 1")
	}
	for _, order := range orders {
		t.Run(order, func(t *testing.T) {
			l := newLink(t)
			for version := 1; version <= 4; version++ {
				l.edit()
				l.send()
				l.movePieces("queue", fmt.Sprint("v", version))
			}
			for batch := range strings.FieldsSeq(order) {
				for place, version := range batch {
					for i, path := range l.glob("v" + string(version) + "/*.piece") {
						testtool.WriteFile(t, l.path(fmt.Sprintf("queue/%d-%d.piece", place, i)), testtool.ReadFile(t, path))
					}
				}
				testtool.Start(t, l.dir, l.receiveArgs("--once")...).Wait()
			}
			l.holds("out/dump", l.content)
			l.wantNothingOpen()
		})
	}
}

func TestALostVersionIsPassedOver(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.edit()
	l.send()
	l.movePieces("queue", "lost")
	for range 2 {
		l.edit()
		l.send()
	}
	l.receive(3)
	l.resend(0)
	if size := l.queued("queue"); size > fileSize+editCost {
		t.Errorf("%d bytes were resent, want the last version once", size)
	}
	l.receive(0)
	l.holds("out/dump", l.content)
	l.wantNothingOpen()

	l.movePieces("lost", "queue")
	l.receive(0)
	l.holds("out/dump", l.content)
	l.wantNothingOpen()
}

func TestLostPiecesOfADeltaAreResent(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.write(slices.Concat(testtool.RandomBytes(2, 30_000), l.content, testtool.RandomBytes(3, 30_000)))
	l.send("--count", "10000")
	paths := l.glob("queue/*.piece")
	l.must(os.Remove(paths[4]))
	l.must(os.Remove(paths[len(paths)-1]))
	l.receive(3)
	l.says(l.resend(0), "resent 2 pieces")
	l.receive(0)
	l.holds("out/dump", l.content)
}

func TestParityMendsADelta(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.write(append(l.content, testtool.RandomBytes(2, 100_000)...))
	l.send("--count", "10000", "--parity", "20%")
	l.must(os.Remove(l.glob("queue/*.piece")[4]))
	l.says(l.receive(0), "from a delta of")
	l.holds("out/dump", l.content)
}

func TestResendNeedsTheKeysOfAPartnersDelta(t *testing.T) {
	l := newLink(t)
	keys := l.usePairs()
	l.deliver()
	l.must(os.Remove(l.path("out/branch/dump")))
	l.edit()
	l.send()
	l.receive(3)
	l.says(l.resend(1), "it was sent sealed")
	l.resend(0, keys...)
	l.receive(0)
	l.holds("out/branch/dump", l.content)
	l.wantNothingOpen()
}

func TestADeltaWithoutItsBaseExpires(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.must(os.Remove(l.path("out/dump")))
	l.edit()
	l.send()
	l.says(l.receive(1, "--expire", "1ns"), "its base has not come")
	if len(l.glob("out/.piecewise/rejected/*.piece")) != 1 {
		t.Error("the delta was not set aside")
	}
}

// The receipt is that of a release which knows no deltas.
func TestARefusedFormatGoesWhole(t *testing.T) {
	l := newLink(t)
	l.deliver()
	l.edit()
	sender := testtool.Start(t, l.dir, l.sendArgs("--wait")...)
	testtool.Eventually(t, "the delta", func() bool { return len(l.glob("queue/*.piece")) == 1 })
	sent := l.pieces()[0]
	l.movePieces("queue", "refused")
	refusal := message.Single(message.Piece{TransferID: sent.TransferID, TargetName: ".piecewise/receipt"}, []byte(`{"version":1,"outcome":"refused","reason":"FormatVersion is 3"}`))
	encoded, err := refusal.MarshalBinary()
	l.must(err)
	testtool.WriteFile(t, l.path("answer/"+sent.ReplyTo+"-1.piece"), encoded)
	l.movePieces("answer", "queue/.receipts")
	sender.Says("whole: the receiver cannot use its delta")
	receiver := l.startReceiver()
	sender.Expect(0)
	receiver.Stop()
	l.holds("out/dump", l.content)
}

// alter changes the one piece in the queue.
func (l *link) alter(change func(*message.Piece)) {
	p := l.pieces()[0]
	change(p)
	p.PieceHash = message.HashBody(p.Body)
	encoded, err := p.MarshalBinary()
	l.must(err)
	testtool.WriteFile(l, l.glob("queue/*.piece")[0], encoded)
}

func TestADeltaBuildsOnlyOnItsOwnEarlierVersion(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*message.Piece)
		code   int
		says   string
	}{
		"another host":    {func(p *message.Piece) { p.SourceHost = "elsewhere" }, 3, "has not landed here"},
		"another source":  {func(p *message.Piece) { p.SourceName = "/other" }, 3, "has not landed here"},
		"a wrong byte":    {func(p *message.Piece) { p.Body[len(p.Body)/2]++ }, 3, "use resend"},
		"no checksum":     {func(p *message.Piece) { p.Checksum = "" }, 1, "must give the FileSize and the Checksum"},
		"another size":    {func(p *message.Piece) { *p.FileSize++ }, 1, "malformed"},
		"a later version": {func(p *message.Piece) { p.Delta = "2" + p.Delta[1:] }, 1, "upgrade Piecewise"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.deliver()
			first := l.content
			l.edit()
			l.send()
			l.alter(c.change)
			l.says(l.receive(c.code), c.says)
			l.holds("out/dump", first)
			if landed := l.glob("out/[^.]*"); len(landed) != 1 {
				t.Errorf("the root holds %v", landed)
			}
		})
	}
}

// The delta copies only what the other file shares with its base, so the checksum alone would let it pass.
func TestADeltaNeverReadsAFileThatTookItsBasesName(t *testing.T) {
	l := newLink(t)
	l.deliver()
	other := slices.Clone(l.content)
	other[fileSize-1]++
	testtool.WriteFile(t, l.path("out/dump"), other)
	l.write(l.content[:fileSize/2])
	l.send()
	l.wantDelta()
	l.receive(3)
}

func TestARebuiltFileIsNoMoreOpenThanItsBase(t *testing.T) {
	l := newLink(t)
	l.receiving = []string{"--if-exists", "rename"}
	l.deliver()
	l.must(os.Chmod(l.path("out/dump"), 0o600))
	l.edit()
	l.deliver()
	if info, err := os.Stat(l.path("out/dump-1")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestADeltaWithoutItsBaseCanBeDismissedAtOnce(t *testing.T) {
	l := newLink(t)
	l.deliver()
	mishaps["moved away"](l)
	l.edit()
	l.send()
	id := l.pieces()[0].TransferID
	l.receive(3)
	l.run(0, "dismiss", id, "--into", "out")
	l.says(l.receive(1), "dismissed")
	l.receive(0)
}
