package rows_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/receive/dest/rows"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// rig is a table of CSV files with one column of integers.
type rig struct {
	*testing.T
	options table.Options
}

func newRig(t *testing.T) rig {
	dir := t.TempDir()
	schema := filepath.Join(dir, "schema.yaml")
	testtool.WriteFile(t, schema, "columns: [{name: id, start: 0, width: 4, type: integer}]")
	return rig{t, table.Options{Into: filepath.Join(dir, "table"), Schema: schema, Format: "csv"}}
}

// load gives a file to a receiver with a new ledger. It returns the outcome, or why the file is postponed.
func (r rig) load(name, body string) (outcome aggregator.Outcome, postponed error) {
	r.Helper()
	root := r.TempDir()
	place, err := rows.New(r.options, root, r.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		r.Fatal(err)
	}
	defer place.Close()
	a, err := aggregator.Open(root, aggregator.Options{
		Destination: place.Destination(), IfExists: aggregator.Append, Report: func(o aggregator.Outcome) { outcome = o },
	})
	if err != nil {
		r.Fatal(err)
	}
	defer a.Close()
	p := message.Single(message.Piece{TransferID: "id", TargetName: name}, []byte(body))
	if err := errors.Join(a.Add(p), a.Land(r.Context())); err != nil {
		r.Fatal(err)
	}
	return outcome, a.Postponed()
}

func (r rig) count(value string) (count int) {
	paths, _ := filepath.Glob(filepath.Join(r.options.Into, "*.csv"))
	for _, path := range paths {
		count += strings.Count(testtool.ReadFile(r, path), value)
	}
	return count
}

func TestAFileThatIsDeliveredTwiceIsLoadedOnce(t *testing.T) {
	r := newRig(t)
	for range 2 {
		if outcome, postponed := r.load("a.txt", "1001\n1002\n"); outcome.Kind != aggregator.Landed || outcome.ReasonCode != "" {
			t.Fatalf("the outcome is %+v (%v)", outcome, postponed)
		}
	}
	if r.count("1001") != 1 || r.count("1002") != 1 {
		t.Errorf("the first row is there %d times", r.count("1001"))
	}
}

func TestWhatATableDoesNotTakeHasItsCode(t *testing.T) {
	r := newRig(t)
	partial, _ := r.load("a.txt", strings.Repeat("1001\n", 200)+"oops\n")
	if partial.Kind != aggregator.Landed || partial.ReasonCode != string(fault.BadRows) || partial.Shortfall == "" {
		t.Errorf("for a bad row, the outcome is %+v", partial)
	}
	if refused, _ := r.load("caf\xe9.txt", "1002\n"); refused.Kind != aggregator.Refused || refused.ReasonCode != string(fault.TableRefused) {
		t.Errorf("for a name that is no text, the outcome is %+v", refused)
	}
}

func TestFoldersAndMarkersAddNoRows(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"empty/", "_SUCCESS"} {
		if outcome, _ := r.load(name, ""); outcome.Kind != aggregator.Landed || testtool.Exists(r.options.Into) {
			t.Errorf("%s: the outcome is %+v", name, outcome)
		}
	}
}

func TestAFileWaitsForATableThatCannotBeOpened(t *testing.T) {
	r := newRig(t)
	if err := os.Symlink("missing/disk", r.options.Into); err != nil {
		t.Fatal(err)
	}
	if outcome, postponed := r.load("a.txt", "1001\n"); postponed == nil {
		t.Errorf("the outcome is %+v", outcome)
	}
}
