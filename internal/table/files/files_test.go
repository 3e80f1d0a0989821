package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/format/jsonl"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	fields = rows.Fields{{Name: "k"}}
	flat   = Settings{Format: csv.Format, Partition: partition.Scheme{Column: "k", Layout: partition.Flat}}
)

// begin opens the table in a folder, with a transaction.
func begin(t *testing.T, folder string, settings Settings) (*Table, error) {
	home := filepath.Join(folder, ".piecewise", "table")
	must(t, os.MkdirAll(filepath.Join(home, StageName), 0o700))
	location, err := locate.Parse(folder)
	must(t, err)
	table, err := Open(t.Context(), location, home, settings)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { must(t, table.Close()) })
	_, err = table.Begin(t.Context(), fs.ModePerm)
	return table, err
}

// change runs work in a transaction on a flat table, and returns the data files' names and contents.
func change(t *testing.T, folder string, work func(*Table)) (listing string) {
	table, err := begin(t, folder, flat)
	must(t, err)
	work(table)
	table.End()
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	must(t, err)
	for _, path := range paths {
		listing += fmt.Sprint(filepath.Base(path), strings.Fields(testtool.ReadFile(t, path)))
	}
	return listing
}

func add(t *testing.T, table *Table, load string, keys ...string) {
	sink, err := table.NewSink(t.Context(), &ledger.Entry{ID: load}, fields, nil, false)
	must(t, err)
	batch := rows.NewBatch(fields, nil)
	for _, key := range keys {
		batch.Lines = append(batch.Lines, 0)
		batch.Columns[0].AppendBytes([]byte(key))
	}
	writer := sink.NewWriter()
	must(t, writer.Prepare(batch))
	must(t, writer.Write(t.Context()))
	must(t, sink.Finish(t.Context()))
}

func TestRowsShowAndGoOnlyWithACommit(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "t")
	drop := func(table *Table) { must(t, table.Drop([]ledger.Entry{{ID: "1"}})) }
	for i, step := range []struct {
		work    func(*Table)
		commits bool
		want    string
	}{
		{func(table *Table) { add(t, table, "1", "a", "b") }, false, ""},
		{func(table *Table) { add(t, table, "1", "a", "b") }, true, "t=a.csv[k a]t=b.csv[k b]"},
		{func(table *Table) { add(t, table, "2", "a", "a") }, true, "t=a.csv[k a a a]t=b.csv[k b]"},
		{drop, false, "t=a.csv[k a a a]t=b.csv[k b]"},
		{drop, true, "t=a.csv[k a a]"},
		{func(table *Table) { must(t, table.Clear(t.Context())) }, true, ""},
	} {
		got := change(t, folder, func(table *Table) {
			step.work(table)
			if step.commits {
				must(t, table.Commit(t.Context()))
			}
		})
		if got != step.want {
			t.Fatalf("step %d: got %s, want %s", i+1, got, step.want)
		}
	}
}

func TestTableWithRowsKeepsItsSettingsAndColumns(t *testing.T) {
	folder := t.TempDir()
	change(t, folder, func(table *Table) {
		add(t, table, "1", "a")
		must(t, table.Commit(t.Context()))
		if _, err := table.NewSink(t.Context(), &ledger.Entry{}, rows.Fields{{Name: "k"}, {Name: "more"}}, nil, false); !fault.Is(err) {
			t.Errorf("with another column: got %v", err)
		}
	})
	if _, err := begin(t, folder, Settings{Format: jsonl.Format}); !fault.Is(err) {
		t.Errorf("with another format: got %v", err)
	}
}

func TestStoredSettings(t *testing.T) {
	odd := Settings{Format: csv.Format, GuardFormulas: true, Partition: partition.Scheme{Column: `a" --partition-layout`, Layout: partition.Hive}}
	for _, want := range []Settings{{Format: jsonl.Format}, flat, odd} {
		if got, err := parseSettings(want.String()); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", want, got.Partition, err)
		}
	}
	for _, newer := range []string{"--format unheard", "--format csv --unheard"} {
		if _, err := parseSettings(newer); !errors.Is(err, sqlite.ErrNewer) {
			t.Errorf("%s: got %v", newer, err)
		}
	}
}
