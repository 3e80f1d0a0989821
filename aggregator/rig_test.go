package aggregator_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a root whose aggregator is opened anew for each run.
type rig struct {
	t        fataler
	root     string
	options  aggregator.Options
	outcomes []aggregator.Outcome
}

func newRig(t *testing.T, options aggregator.Options) *rig {
	return &rig{t: t, root: filepath.Join(t.TempDir(), "out"), options: options}
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) open() *aggregator.Aggregator {
	r.t.Helper()
	options := r.options
	options.Report = func(o aggregator.Outcome) { r.outcomes = append(r.outcomes, o) }
	a, err := aggregator.Open(r.root, options)
	r.check(err)
	return a
}

// run adds pieces, lands, and returns the outcomes as "kind name: reason" lines.
func (r *rig) run(pieces ...*message.Piece) string {
	r.t.Helper()
	r.outcomes = nil
	a := r.open()
	defer a.Close()
	for _, p := range pieces {
		r.check(a.Add(p))
	}
	r.check(a.Land(context.Background()))
	var lines strings.Builder
	for _, o := range r.outcomes {
		fmt.Fprintf(&lines, "%s %s: %s\n", o.Kind, o.Name, o.Reason)
	}
	return lines.String()
}

func (r *rig) expect(outcomes string, wanted ...string) {
	r.t.Helper()
	lines := strings.Split(strings.TrimSuffix(outcomes, "\n"), "\n")
	if outcomes == "" {
		lines = nil
	}
	if len(lines) != len(wanted) {
		r.t.Fatalf("the outcomes are %q, want %q", lines, wanted)
	}
	for i, line := range lines {
		if !strings.Contains(line, wanted[i]) {
			r.t.Fatalf("the outcomes are %q, want %q", lines, wanted)
		}
	}
}

func (r *rig) holds(name, want string) {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.root, name))
	if r.check(err); string(content) != want {
		r.t.Fatalf("%s holds %.100q (%d bytes), want %.100q (%d)", name, content, len(content), want, len(want))
	}
}

func (r *rig) lacks(name string) {
	r.t.Helper()
	if testtool.Exists(filepath.Join(r.root, name)) {
		r.t.Fatalf("%s exists", name)
	}
}

func (r *rig) status() *aggregator.Status {
	r.t.Helper()
	status, err := aggregator.ReadStatus(r.root, 100)
	r.check(err)
	return status
}

func (r *rig) state(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.root, aggregator.StateFolder, pattern))
	r.check(err)
	return paths
}

// takeRejected empties the folder of what was set aside.
func (r *rig) takeRejected() (pieces []*message.Piece) {
	r.t.Helper()
	for _, path := range r.state("rejected/*.piece") {
		content, err := os.ReadFile(path)
		r.check(err)
		p := new(message.Piece)
		r.check(p.UnmarshalBinary(content))
		r.check(os.Remove(path))
		pieces = append(pieces, p)
	}
	return pieces
}

func transfer(id, name string, bodies ...string) []*message.Piece {
	pieces := make([]*message.Piece, len(bodies))
	for i, body := range bodies {
		pieces[i] = &message.Piece{
			TransferID: id, TargetName: name, PieceNumber: int64(i + 1), TotalPieceCount: int64(len(bodies)),
			ChecksumAlgorithm: "SHA256", PieceHash: message.HashBody([]byte(body)), Body: []byte(body),
		}
	}
	whole, last := strings.Join(bodies, ""), pieces[len(pieces)-1]
	last.Checksum, last.FileSize = fmt.Sprintf("%x", sha256.Sum256([]byte(whole))), new(int64(len(whole)))
	return pieces
}

func with(pieces []*message.Piece, change func(*message.Piece)) []*message.Piece {
	changed := make([]*message.Piece, len(pieces))
	for i, p := range pieces {
		changed[i] = new(*p)
		change(changed[i])
	}
	return changed
}
