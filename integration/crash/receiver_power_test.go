//go:build linux

package crash_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/faultfs"
	"github.com/piecewise-mft/piecewise/message"
)

type pieces = []*message.Piece

// reception is a receiver's work, and what must come of it whatever happens.
type reception struct {
	flags []string
	// Each batch gets a run of its own, so that pieces are acknowledged before
	// their file is whole.
	batches      []pieces
	before, want files
	sources      files // those that land, if they are not want
	setAside     pieces
	// fresh also puts the first start, which creates the state, to the test.
	fresh bool
}

func receptions() map[string]reception {
	one, two, three := text("one", 6000), text("two", 3000), text("three", 500)
	a, b, c := cut("a", "deep/er/a", one, 4), cut("b", "b", two, 2), cut("c", "c", three, 1)
	for _, piece := range b {
		piece.ModTime, piece.SourceEncoding = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), "UTF-8"
	}
	logA, logB, logC := cut("a", "log", one, 2), cut("b", "log", two, 1), cut("c", "log", three, 1)
	damaged, wrong := cut("d", "d", two, 1), cut("w", "w", one, 3)
	damaged[0].Body[9]++
	for _, piece := range wrong {
		piece.Checksum = sha("something else")
	}
	return map[string]reception{
		"in order": {
			flags: []string{"--if-exists", "replace"}, batches: []pieces{a[:2], slices.Concat(a[2:], b)}, fresh: true,
			before: files{"b": "old"}, want: files{"deep/er/a": one, "b": two},
		},
		"out of order": {
			batches: []pieces{{a[3], a[1]}, {a[0], b[1], a[1]}, {a[2], b[0]}},
			want:    files{"deep/er/a": one, "b": two},
		},
		"append": {
			flags: []string{"--if-exists", "append"}, batches: []pieces{slices.Concat(logA, logB), logC},
			want: files{"log": one + two + three}, sources: files{"a": one, "b": two, "c": three},
		},
		"rename": {
			flags: []string{"--if-exists", "rename", "--permissions", "0440"}, batches: []pieces{c},
			before: files{"c": "old"}, want: files{"c": "old", "c-1": three}, sources: files{"c": three},
		},
		"set aside": {
			batches: []pieces{{wrong[0], damaged[0], wrong[2]}, {wrong[1], c[0]}},
			want:    files{"c": three}, setAside: slices.Concat(damaged, wrong),
		},
		"converted": {
			flags: []string{"--target-newline", "crlf"}, batches: []pieces{b},
			want: files{"b": strings.ReplaceAll(two, "\n", "\r\n")}, sources: files{"b": two},
		},
	}
}

func TestReceiverLosesPower(t *testing.T) {
	t.Parallel()
	for name, work := range receptions() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.report(work.losePower(r))
		})
	}
}

func TestReceiverIsKilledAndThenLosesPower(t *testing.T) {
	t.Parallel()
	all := receptions()
	for _, name := range form([]string{"in order"}, slices.Sorted(maps.Keys(all))) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, work := newRig(t), all[name]
			isAck := func(step string) bool { return strings.HasPrefix(step, "remove") && strings.HasSuffix(step, ".piece") }
			r.report(work.eachRun(r, func(steps []*faultfs.Snapshot, recover recovery) error {
				return r.killThenCutPower(steps, []string{queueDisk}, func() error { return work.run(r) }, isAck, recover)
			}))
		})
	}
}

func (w reception) losePower(r *rig) error {
	return w.eachRun(r, func(steps []*faultfs.Snapshot, recover recovery) error {
		return r.cutPower(steps, [][]string{{queueDisk}, nil}, recover)
	})
}

func (w reception) run(r *rig) error {
	if len(w.setAside) > 0 {
		return exits(r.drain(w.flags...), 0, 1, 3)
	}
	return exits(r.drain(w.flags...), 0, 3)
}

func (w reception) queued(r *rig, from, to int) files {
	queued := files{}
	for i := from; i < to; i++ {
		maps.Copy(queued, pieceFiles(r, fmt.Sprintf("%s/%d-", spool, i), w.batches[i]))
	}
	return queued
}

// eachRun records the run of each batch, and has its steps put to a test.
func (w reception) eachRun(r *rig, test func([]*faultfs.Snapshot, recovery) error) error {
	r.put(within(root, w.before))
	if !w.fresh && !form(false, true) {
		must(r, w.run(r))
	}
	for i := range w.batches {
		r.put(w.queued(r, i, i+1))
		steps, err := r.record(func() error { return w.run(r) })
		if err != nil {
			return err
		}
		end, rest := r.disk.Snapshot(), w.queued(r, i+1, len(w.batches))
		if err := test(steps, func(crashed *faultfs.Snapshot) error { return w.recover(r, crashed.With(rest)) }); err != nil {
			return fmt.Errorf("batch %d: %w", i+1, err)
		}
		r.disk.Restore(end)
	}
	return nil
}

// recover first takes away the files that have landed, as their user would, so
// that a second landing shows.
func (w reception) recover(r *rig, crashed *faultfs.Snapshot) error {
	taken, visible := files{}, under(crashed.Files(), root)
	for name := range w.before {
		if _, found := visible[name]; !found {
			return fmt.Errorf("%s has gone", name)
		}
	}
	for name, content := range visible {
		switch old, existed := w.before[name]; {
		case existed && content == old || slices.Contains(w.flags, "append"):
		case content == w.want[name]:
			taken[name], crashed = content, crashed.Without(root+"/"+name)
		default:
			return fmt.Errorf("%s is neither the old file nor the new one", summary(files{name: content}))
		}
	}
	r.disk.Restore(crashed)
	if err := w.run(r); err != nil {
		return err
	}
	return w.check(r.files(), taken)
}

func (w reception) check(all, taken files) error {
	landed, sources := under(all, root), w.sources
	for name, content := range taken {
		if _, again := landed[name]; again {
			return fmt.Errorf("%s landed twice", name)
		}
		landed[name] = content
	}
	if sources == nil {
		sources = w.want
	}
	err := cmp.Or(sameFiles("the target", landed, w.want), sameFiles("the queue", under(all, spool), nil), checkEvents(all[eventLog], sources))
	if len(w.setAside) > 0 {
		return cmp.Or(err, w.checkSetAside(under(all, rejected)))
	}
	return cmp.Or(err, sameFiles(rejected, under(all, rejected), nil), sameFiles(staging, under(all, staging), nil))
}

func (w reception) checkSetAside(stored files) error {
	missing := slices.Clone(w.setAside)
	for name, content := range stored {
		stem, isPiece := strings.CutSuffix(name, ".piece")
		if !isPiece {
			continue
		}
		var found message.Piece
		if err := found.UnmarshalBinary([]byte(content)); err != nil {
			return fmt.Errorf("%s was set aside broken: %w", name, err)
		}
		missing = slices.DeleteFunc(missing, func(p *message.Piece) bool {
			return p.TransferID == found.TransferID && p.PieceNumber == found.PieceNumber &&
				slices.Equal(p.Body, found.Body) && stored[stem+".reason"] != ""
		})
	}
	var err error
	for _, p := range missing {
		err = errors.Join(err, fmt.Errorf("piece %d of %s is not set aside with a reason", p.PieceNumber, p.TargetName))
	}
	return err
}
