package aggregator_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func TestRepeatsLandOneFileOnce(t *testing.T) {
	r, p := newRig(t, aggregator.Options{}), transfer("id", "f", "a", "b", "c")
	r.expect(r.run(p[0], p[0], p[1], p[2]), "landed f")
	r.holds("f", "abc")
	r.check(os.Remove(filepath.Join(r.root, "f")))
	r.expect(r.run(p[1]))
	r.expect(r.run(p...))
	r.lacks("f")
	if stuck := r.status().Incomplete; len(stuck) > 0 || len(r.state("staging/*")) > 0 {
		t.Errorf("left behind: %v %v", stuck, r.state("staging/*"))
	}
}

func TestAGapIsNamedAndClosedByALaterRun(t *testing.T) {
	r, p := newRig(t, aggregator.Options{}), transfer("id", "f", "a", "b", "c")
	r.expect(r.run(p[0], p[2]))
	r.lacks("f")
	if missing := r.status().Incomplete[0].Missing; missing != "2" {
		t.Errorf("missing %q", missing)
	}
	r.expect(r.run(p[1]), "landed f")
	r.holds("f", "abc")
}

func TestTwelvePiecesInReverse(t *testing.T) {
	r, p := newRig(t, aggregator.Options{}), transfer("id", "f", strings.Split("abcdefghijkl", "")...)
	slices.Reverse(p)
	r.expect(r.run(p...), "landed f")
	r.holds("f", "abcdefghijkl")
}

func TestAStreamAndAFalseTotalAllocateNothing(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	r.expect(r.run(
		&message.Piece{TransferID: "stream", TargetName: "s", PieceNumber: 2},
		&message.Piece{TransferID: "huge", TargetName: "h", PieceNumber: 1 << 61, TotalPieceCount: 1 << 62},
	))
	found := r.status().Incomplete
	if found[0].Missing != "1,3-" || found[1].Missing != fmt.Sprintf("1-%d,%d-%d", 1<<61-1, 1<<61+1, 1<<62) {
		t.Errorf("incomplete: %+v", found)
	}
}

// Whatever the order, the repeats, the syncs and the crashes between them, each file lands once and whole.
func TestShuffledRepeatedAndInterleavedPieces(t *testing.T) {
	testtool.QuickChecks(t, 40)
	noise, scratch := string(testtool.RandomBytes(1, 6<<20)), t.TempDir()
	sizes := rapid.OneOf(rapid.IntRange(0, 10), rapid.IntRange(4090, 4100), rapid.IntRange(0, 300_000), rapid.Just(4<<20+1))
	rapid.Check(t, func(t *rapid.T) {
		r := &rig{t: t, root: filepath.Join(scratch, "out"), options: aggregator.Options{IfExists: aggregator.Append}}
		defer os.RemoveAll(r.root)
		files := map[string]string{}
		var queue []*message.Piece
		for i := range rapid.IntRange(1, 4).Draw(t, "files") {
			var bodies []string
			for j, size := range rapid.SliceOfN(sizes, 1, 7).Draw(t, "sizes") {
				bodies = append(bodies, noise[100*i+j:][:size])
			}
			name, isStream := fmt.Sprintf("folder%d/file%d", i%2, i), rapid.Bool().Draw(t, "stream")
			files[name] = strings.Join(bodies, "")
			for _, p := range transfer(name, name, bodies...) {
				if isStream && !p.IsLast() {
					p.TotalPieceCount = 0
				}
				queue = append(queue, slices.Repeat([]*message.Piece{p}, rapid.IntRange(1, 2).Draw(t, "copies"))...)
			}
		}
		queue = rapid.Permutation(queue).Draw(t, "order")

		a, crashes := r.open(), 0
		for next, acknowledged := 0, 0; next < len(queue); {
			r.check(a.Add(queue[next]))
			next++
			switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
			case step == 9 && crashes < 3:
				r.check(a.Close())
				a, next, crashes = r.open(), acknowledged, crashes+1
			case step == 8:
				r.check(a.Land(context.Background()))
			case step == 7:
				r.check(a.Sync())
				acknowledged = next
			}
		}
		r.check(a.Land(context.Background()))
		r.check(a.Close())
		for name, content := range files {
			r.holds(name, content)
		}
		if left := append(r.state("staging/*"), r.state("rejected/*")...); len(r.outcomes) != len(files) || len(left) > 0 {
			t.Fatalf("%d outcomes for %d files; left behind: %v", len(r.outcomes), len(files), left)
		}
	})
}

func TestPiecesThatDisagreeWithTheirTransfer(t *testing.T) {
	good := transfer("id", "f", "a", "b", "c")
	for reason, change := range map[string]func(*message.Piece){
		"TotalPieceCount is 4": func(p *message.Piece) { p.TotalPieceCount = 4 },
		"TargetName is":        func(p *message.Piece) { p.TargetName = "g" },
		"beyond":               func(p *message.Piece) { p.PieceNumber, p.TotalPieceCount = 9, 0 },
		"other content":        func(p *message.Piece) { p.Body, p.PieceHash = []byte("x"), "" },
		"ChecksumAlgorithm is": func(p *message.Piece) { p.ChecksumAlgorithm = "md5" },
	} {
		t.Run(reason, func(t *testing.T) {
			r, bad := newRig(t, aggregator.Options{}), with(good[:1], change)[0]
			r.expect(r.run(good[0], bad, good[1], good[2]), reason, "landed f")
			r.expect(r.run(bad), "a finished transfer has this TransferId")
			r.holds("f", "abc")
			if kept := r.takeRejected(); len(kept) != 2 || !bytes.Equal(kept[0].Body, bad.Body) {
				t.Errorf("set aside: %v", kept)
			}
		})
	}
}

func TestAFinishedIDWithOtherContentIsSetAside(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	bare := func(body string) *message.Piece {
		return &message.Piece{TransferID: "id", TargetName: "f", PieceNumber: 1, TotalPieceCount: 1, Body: []byte(body)}
	}
	r.expect(r.run(bare("monday")), "landed f")
	r.expect(r.run(bare("tuesday")), "give every transfer a new id")
	r.holds("f", "monday")
}

func TestStagedDataIsVerifiedAfterARestart(t *testing.T) {
	r, p := newRig(t, aggregator.Options{}), transfer("id", "f", "aaa", "bbb")
	r.run(p[0])
	testtool.WriteFile(t, r.state("staging/*")[0], "axa")
	r.expect(r.run(p[1]))
	if r.lacks("f"); r.status().Incomplete[0].Missing != "1-2" {
		t.Errorf("the status is %+v", r.status())
	}

	r.run(p[0])
	r.check(os.Remove(r.state("staging/*")[0]))
	r.expect(r.run(p...), "landed f")
	r.holds("f", "aaabbb")
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func TestCompressedPiecesTakeBoundedMemory(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	compressed := func(name string, size int64) *message.Piece {
		frame, err := compression.Frame(io.LimitReader(zeros{}, size))
		r.check(err)
		return &message.Piece{TransferID: name, TargetName: name, PieceNumber: 1, TotalPieceCount: 1, Compression: "zstd", Body: frame}
	}
	bomb, large, cut := compressed("bomb", message.MaxBodySize+1), compressed("large", 100<<20), compressed("cut", 1<<20)
	cut.Body = cut.Body[:len(cut.Body)-1]
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.expect(r.run(bomb, cut, large), "exceeds a limit", "not a sound zstd frame", "landed large")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 || r.status().Landed[0].Size != 100<<20 {
		t.Errorf("allocated %d MiB for %+v", allocated>>20, r.status().Landed)
	}
}

func sealed(t *testing.T, key seal.Key, pieces []*message.Piece) []*message.Piece {
	return with(pieces, func(p *message.Piece) {
		p.StartTime = time.Now()
		if err := new(seal.Sealer).Seal(p, key); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnExpiredTransferIsReplayableAndStaysSealed(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	key, _ := seal.Generate(keyFile)
	r := newRig(t, aggregator.Options{KeyFiles: []string{keyFile}, Expire: time.Nanosecond})
	p := sealed(t, key, transfer("id", "f", "secret1", "secret22", "secret333", "secret4444"))
	r.run(p[0], p[3], p[2])
	a := r.open()
	r.check(a.Expire())
	r.check(a.Close())
	kept := r.takeRejected()
	if len(kept) != 3 || r.outcomes[0].Kind != aggregator.Expired || r.outcomes[0].Missing != "2" || len(r.state("staging/*")) > 0 {
		t.Fatalf("%d pieces were set aside: %+v", len(kept), r.outcomes)
	}
	for _, piece := range kept {
		if bytes.Contains(piece.Body, []byte("secret")) {
			t.Errorf("piece %d is in the clear", piece.PieceNumber)
		}
	}
	r.expect(r.run(append(kept, p[1])...), "landed f")
	r.holds("f", "secret1secret22secret333secret4444")
}

func TestForgetBoundsTheStateAndKeepsWhatMayBeALastCopy(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	damaged := with(transfer("1", "f", "a", "b")[:1], func(p *message.Piece) { p.Body = []byte("x") })
	r.run(slices.Concat(damaged, transfer("1", "f", "a", "b"), transfer("2", "../g", "c"), transfer("3", "h", "d", "e")[:1])...)
	for _, r.options.Retain = range []time.Duration{time.Hour, time.Nanosecond} {
		a := r.open()
		r.check(a.Forget())
		r.check(a.Forget())
		r.check(a.Close())
		status, kept := r.status(), int64(r.options.Retain/time.Hour)
		if status.LandedCount != kept || status.RefusedCount != 1+kept || len(r.state("rejected/*")) != 2*int(1+kept) || len(status.Incomplete) != 1 {
			t.Errorf("with a retention of %v: %+v", r.options.Retain, status)
		}
	}
}

func TestOutcomesStayPendingUntilHeard(t *testing.T) {
	r := newRig(t, aggregator.Options{Subscribers: func(aggregator.Outcome) []string { return []string{"a", "b"} }})
	r.run(slices.Concat(transfer("1", "f", "x"), transfer("2", "g", "y"))...)
	reported := r.outcomes
	a := r.open()
	defer a.Close()
	pending, err := a.Pending("a", 0, 10)
	r.check(err)
	r.check(a.Heard("a", pending[0].Sequence))
	forA, _ := a.Pending("a", 0, 10)
	forB, _ := a.Pending("b", 0, 10)
	if len(forA) != 1 || forA[0].ID != reported[1].ID || len(forB) != 2 || forB[0].Properties.TargetName != "f" {
		t.Errorf("pending for a: %+v, for b: %+v", forA, forB)
	}
}
