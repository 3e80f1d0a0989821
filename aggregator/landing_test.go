package aggregator_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func TestPolicies(t *testing.T) {
	for policy, want := range map[aggregator.Policy]map[string]string{
		aggregator.Replace: {"f.csv": "3"},
		aggregator.Fail:    {"f.csv": "1"},
		aggregator.Skip:    {"f.csv": "1"},
		aggregator.Rename:  {"f.csv": "1", "f-1.csv": "2", "f-2.csv": "3"},
		aggregator.Append:  {"f.csv": "123"},
	} {
		t.Run(string(policy), func(t *testing.T) {
			r := newRig(t, aggregator.Options{IfExists: policy})
			pieces := slices.Concat(transfer("1", "f.csv", "1"), transfer("2", "f.csv", "2"), transfer("3", "f.csv", "3"))
			r.run(pieces...)
			kept := r.takeRejected()
			r.run(pieces...)
			for name, content := range want {
				r.holds(name, content)
			}
			if tree, _ := testtool.Tree(r.root); len(tree) != len(want)+1 || (len(kept) == 2) != (policy == aggregator.Fail) {
				t.Errorf("the root holds %v, and %d pieces were set aside", tree, len(kept))
			}
		})
	}
}

func TestAnOlderTransferNeverReplacesANewerOne(t *testing.T) {
	r := newRig(t, aggregator.Options{IfExists: aggregator.Replace})
	from := func(host string, age time.Duration, body string) []*message.Piece {
		return with(transfer(body, "f", body), func(p *message.Piece) { p.SourceHost, p.StartTime = host, time.Now().Add(-age) })
	}
	r.expect(r.run(slices.Concat(from("a", time.Hour, "new"), from("A", 2*time.Hour, "old"))...), "landed f", "superseded")
	r.holds("f", "new")
	if kept := r.takeRejected(); len(kept) != 1 || string(kept[0].Body) != "old" {
		t.Errorf("set aside: %v", kept)
	}
	r.expect(r.run(from("b", 3*time.Hour, "another host's")...), "landed f")
	r.expect(r.run(from("a", -24*time.Hour, "from the future")...), "landed f")
	r.expect(r.run(from("a", 0, "after the clock was set")...), "landed f")
}

func TestNamesThatCannotLandStopNoOther(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	outside := filepath.Dir(r.root)
	testtool.WriteFile(t, filepath.Join(r.root, "file"), "kept")
	testtool.WriteFile(t, filepath.Join(r.root, "real", "x"), "")
	testtool.WriteFile(t, filepath.Join(outside, "victim"), "kept")
	for link, target := range map[string]string{
		"up": "..", "absolute": outside, "state": ".piecewise/staging", "dangling": "../nowhere", "loop": "loop", "final": "../victim", "inside": "real",
	} {
		r.check(os.Symlink(target, filepath.Join(r.root, link)))
	}
	for _, name := range []string{
		"../victim", "a/../../victim", filepath.Join(outside, "victim"), "up/victim", "absolute/victim", "state/1", "dangling/x", "loop/x", "final",
		".piecewise/ledger.db", "./.Piecewise/x", "a/.piecewise/x", ".piecewise./x", "PIECEW~1/x", ".", "nul\x00", strings.Repeat("x", 256),
		"file/x", "real",
	} {
		r.expect(r.run(transfer(name, name, "bad")...), "refused")
		if kept := r.takeRejected(); len(kept) != 1 || kept[0].TargetName != name {
			t.Errorf("%q: set aside %v", name, kept)
		}
	}
	r.expect(r.run(slices.Concat(transfer("1", "up/new/", ""), transfer("2", "file/", ""), transfer("3", "d/", "x"))...), "refused", "refused", "refused")
	r.expect(r.run(slices.Concat(transfer("4", "inside/y", "y"), transfer("5", "./a//\xff", "1"), transfer("6", "a/\xfe", "2"), transfer("7", "e/mpty/", ""))...),
		"landed real/y", "landed a/\xff", "landed a/\xfe", "landed e/mpty")
	r.holds("../victim", "kept")
	r.holds("file", "kept")
	r.holds("a/\xff", "1")
	if beside, _ := os.ReadDir(outside); len(beside) != 2 {
		t.Errorf("beside the root: %v", beside)
	}
}

func TestPrepareRenamesRewritesRefusesAndPostpones(t *testing.T) {
	outage := errors.New("not now")
	r := newRig(t, aggregator.Options{Prepare: func(_ context.Context, f *aggregator.File) error {
		err := f.Rewrite(func(dst io.Writer, src io.Reader) error {
			_, err := io.Copy(dst, io.MultiReader(src, strings.NewReader("!")))
			return err
		})
		f.Name, f.Mode = f.Name+".new", new(fs.ModeSetuid|0o440)
		return errors.Join(err, map[string]error{"bad": aggregator.Refuse(errors.New("no")), "late": outage}[f.Properties.TargetName])
	}})
	r.expect(r.run(slices.Concat(transfer("1", "late", "l"), transfer("2", "bad", "b"), transfer("3", "good", "g"))...), "refused", "landed good.new")
	r.holds("good.new", "g!")
	info, _ := os.Stat(filepath.Join(r.root, "good.new"))
	if kept := r.takeRejected(); info.Mode() != 0o440 || string(kept[0].Body) != "b" || !strings.Contains(r.status().Incomplete[0].Reason, "not now") {
		t.Errorf("mode %v; set aside %v; %+v", info.Mode(), kept, r.status())
	}
	outage = nil
	r.expect(r.run(), "landed late.new")
	r.holds("late.new", "l!")
}

func TestOneAggregatorARoot(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	defer r.open().Close()
	if _, err := aggregator.Open(r.root, aggregator.Options{}); !errors.Is(err, aggregator.ErrBusy) {
		t.Errorf("the second Open gave %v", err)
	}
}

func TestAFileFromBeforeOriginsWereRecordedIsReplacedOnItsSendersWord(t *testing.T) {
	r := newRig(t, aggregator.Options{})
	for name, content := range map[string]string{"ours": "old", "edited": "odd"} {
		testtool.WriteFile(t, filepath.Join(r.root, name), content)
		r.run(with(transfer(name, name, "new"), func(p *message.Piece) {
			provenance.Facts{Kept: true, Earlier: transfer("", "", "old")[0].Checksum}.AddTo(p)
		})...)
	}
	r.holds("ours", "new")
	r.holds("edited", "odd")
	r.holds("edited-1", "new")
}
