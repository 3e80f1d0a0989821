package aggregator_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func TestEveryOutcomeHasItsReasonCode(t *testing.T) {
	type options = aggregator.Options
	key := seal.NewKey()
	one := func(change func(*message.Piece)) []*message.Piece { return with(transfer("id", "f", "x"), change) }
	sentAgo := func(id string, age time.Duration) []*message.Piece {
		return with(transfer(id, "f", id), func(p *message.Piece) { p.SourceHost, p.StartTime = "a", time.Now().Add(-age) })
	}
	failing := func(err error) options {
		return options{Prepare: func(context.Context, *aggregator.File) error { return err }}
	}
	twoFiles := slices.Concat(sentAgo("new", time.Hour), sentAgo("old", 2*time.Hour))
	withGap := with(transfer("id", "f", "a", "b")[1:], func(p *message.Piece) { p.ReplyTo = strings.Repeat("a", 32) })
	abandoning := with(transfer("next", "f", "a", "b")[:1], provenance.Facts{Abandons: "id"}.AddTo)
	stall := func(_ *rig, a *aggregator.Aggregator) error { return a.MarkStalled(time.Now().Add(time.Hour)) }
	dismiss := func(r *rig, a *aggregator.Aggregator) error {
		r.check(stall(r, a))
		r.check(aggregator.Dismiss(r.root, "id"))
		return a.TakeRequests(true)
	}
	for name, c := range map[string]struct {
		options options
		pieces  []*message.Piece
		then    func(*rig, *aggregator.Aggregator) error
		want    string // the last outcome's kind and code
	}{
		"damaged": {pieces: one(func(p *message.Piece) { p.Body = []byte("y") }), want: "damaged damagedPiece"},
		"no piece at all": {want: "damaged damagedPiece", then: func(_ *rig, a *aggregator.Aggregator) error {
			return a.SetAside(strings.NewReader("junk"), "1.piece", errors.New("it has no header"))
		}},
		"invalid":           {pieces: one(func(p *message.Piece) { p.PieceNumber = 0 }), want: "refused badPiece"},
		"a reused id":       {pieces: slices.Concat(transfer("id", "f", "x"), transfer("id", "g", "x")), want: "refused badPiece"},
		"a later format":    {pieces: one(func(p *message.Piece) { p.FormatVersion = 99 }), want: "refused unsupported"},
		"another host":      {pieces: one(func(p *message.Piece) { p.TargetHostSystem = "elsewhere" }), want: "refused wrongHost"},
		"no key":            {pieces: sealed(t, key, transfer("id", "f", "x")), want: "refused wrongKey"},
		"no seal":           {options: options{Keys: []seal.Key{key}}, pieces: transfer("id", "f", "x"), want: "refused wrongKey"},
		"an old seal":       {options: options{Keys: []seal.Key{key}, Retain: 1}, pieces: sealed(t, key, transfer("id", "f", "x")), want: "refused possibleReplay"},
		"outside the root":  {pieces: transfer("id", "../f", "x"), want: "refused badName"},
		"below a file":      {pieces: slices.Concat(transfer("1", "f", "x"), transfer("2", "f/g", "x")), want: "refused badName"},
		"onto a folder":     {pieces: transfer("id", "folder", "x"), want: "refused notAFile"},
		"another checksum":  {pieces: one(func(p *message.Piece) { p.Checksum = "00" }), want: "refused checksumMismatch"},
		"another size":      {pieces: with(transfer("id", "f", "a", "b"), func(p *message.Piece) { p.FileSize = new(int64(3)) }), want: "refused checksumMismatch"},
		"fail":              {options: options{IfExists: aggregator.Fail}, pieces: twoFiles, want: "refused nameTaken"},
		"skip":              {options: options{IfExists: aggregator.Skip}, pieces: twoFiles, want: "skipped nameTaken"},
		"an older version":  {options: options{IfExists: aggregator.Replace}, pieces: twoFiles, want: "superseded superseded"},
		"abandoned":         {pieces: slices.Concat(withGap, abandoning), want: "superseded superseded"},
		"Refuse":            {options: failing(aggregator.Refuse(errors.New("no"))), pieces: transfer("id", "f", "x"), want: "refused refused"},
		"a step's fault":    {options: failing(fault.Errorf(fault.ScriptRefused, "no")), pieces: transfer("id", "f", "x"), want: "refused scriptRefused"},
		"stalled by a gap":  {pieces: withGap, then: stall, want: "stalled missingPieces"},
		"stalled by a step": {options: failing(errors.New("not now")), pieces: transfer("id", "f", "x"), then: stall, want: "stalled postponed"},
		"stalled by a reader": {
			options: options{IfExists: aggregator.Replace, Reader: "r", Subscribers: func(aggregator.Outcome) []string { return []string{"r"} }},
			pieces:  slices.Concat(transfer("1", "f", "x"), transfer("2", "f", "y")), then: stall, want: "stalled heldBack",
		},
		"a gap":                {pieces: withGap, then: func(_ *rig, a *aggregator.Aggregator) error { return a.AskForGaps(0) }, want: "gaps missingPieces"},
		"expired":              {options: options{Expire: 1}, pieces: withGap, then: func(_ *rig, a *aggregator.Aggregator) error { return a.Expire() }, want: "expired expired"},
		"dismissed with a gap": {pieces: withGap, then: dismiss, want: "expired dismissed"},
		"dismissed when whole": {options: failing(errors.New("not now")), pieces: transfer("id", "f", "x"), then: dismiss, want: "refused dismissed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.options)
			r.check(os.MkdirAll(filepath.Join(r.root, "folder"), 0o777))
			a := r.open()
			defer a.Close()
			for _, p := range c.pieces {
				r.check(a.Add(p))
				r.check(a.Land(t.Context()))
			}
			if c.then != nil {
				r.check(c.then(r, a))
				r.check(a.Sync())
			}
			last := r.outcomes[len(r.outcomes)-1]
			if got := fmt.Sprint(last.Kind, " ", last.ReasonCode); got != c.want || strings.Contains(last.Reason, "--") {
				t.Errorf("got %q with the reason %q, want %q and no flag", got, last.Reason, c.want)
			}
		})
	}
}

func TestAHintGoesWhereverItsReasonDoes(t *testing.T) {
	r := newRig(t, aggregator.Options{Hints: map[string]string{"badName": "ask the sender"}})
	const hint = "(ask the sender)"
	r.expect(r.run(transfer("id", "../f", "x")...), hint)
	status := r.status()
	stored, err := os.ReadFile(r.state("rejected/*.reason")[0])
	r.check(err)
	for _, text := range []string{status.Refused[0].Reason, status.Problems[0].Text, string(stored)} {
		if !strings.Contains(text, hint) {
			t.Errorf("%q lacks the hint", text)
		}
	}
}
