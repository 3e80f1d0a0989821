package table_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var formats = []string{"csv", "jsonl", "parquet", "avro", "orc"}

// fixture is an open table in dir/out.
type fixture struct {
	*table.Table
	t       *testing.T
	dir     string
	options table.Options
	changes table.Changes
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%v\nwant\n%v", got, want)
	}
}

func mentions(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("the error is %v, want one with %q", err, text)
		}
	}
}

// withFiles completes options with a folder of their own, and a schema's text.
func withFiles(t *testing.T, schema string, options table.Options) (table.Options, string) {
	dir := t.TempDir()
	if !strings.Contains(options.Into, "://") {
		options.Into = filepath.Join(dir, "out", options.Into)
	}
	if schema != "" {
		options.Schema = filepath.Join(dir, "schema.yaml")
		testtool.WriteFile(t, options.Schema, schema)
	}
	return options, dir
}

func open(t *testing.T, schema string, options table.Options) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.options, f.dir = withFiles(t, schema, options)
	return f.reopen()
}

func (f *fixture) check() (*table.Plan, error) { return table.Check(f.options, f.dir, f.changes) }

func (f *fixture) onChange(changes table.Changes) *fixture {
	f.changes = changes
	return f.reopen()
}

func (f *fixture) reopen() *fixture {
	f.t.Helper()
	plan, err := f.check()
	must(f.t, err)
	opened, err := plan.Open(context.Background())
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, opened.Close()) })
	f.Table = opened
	return f
}

// clock makes each source newer than those before it.
var clock atomic.Int64

func source(name, content string) table.Source {
	return table.Source{
		FileName: name, Size: int64(len(content)), ModTime: time.Unix(2_000_000_000+clock.Add(1), 0),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil },
	}
}

func (f *fixture) loadSource(s table.Source) table.Result {
	f.t.Helper()
	result, err := f.Load(context.Background(), s)
	must(f.t, err)
	return result
}

func (f *fixture) load(name, content string) table.Result {
	f.t.Helper()
	return f.loadSource(source(name, content))
}

// refuses also checks that the data files are as they were.
func (f *fixture) refuses(name, content string, texts ...string) {
	f.t.Helper()
	f.refusesSource(source(name, content), texts...)
}

func (f *fixture) refusesSource(s table.Source, texts ...string) {
	f.t.Helper()
	before := f.text()
	_, err := f.Load(context.Background(), s)
	mentions(f.t, err, texts...)
	equal(f.t, table.IsRefusal(err), true)
	equal(f.t, f.text(), before)
}

func (f *fixture) clear() {
	f.t.Helper()
	must(f.t, f.locate().Clear(context.Background()))
}

func (f *fixture) undo(load int64) error {
	_, err := f.locate().Undo(context.Background(), load)
	return err
}

func (f *fixture) locate() *table.Plan {
	f.t.Helper()
	plan, err := table.Locate(table.Options{Into: f.options.Into, Table: f.options.Table, FilenameColumn: "FileName"}, f.dir)
	must(f.t, err)
	return plan
}

// paths lists the data files.
func (f *fixture) paths() (paths []string) {
	f.t.Helper()
	if len(f.options.Key) > 0 || f.options.Table != "" {
		return nil
	}
	must(f.t, fs.WalkDir(os.DirFS(f.options.Into), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".piecewise" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	slices.Sort(paths)
	return paths
}

// text joins the data files.
func (f *fixture) text() (text string) {
	for _, path := range f.paths() {
		text += testtool.ReadFile(f.t, filepath.Join(f.options.Into, path))
	}
	return text
}

// query runs SQL in which t is the table as a glob finds it.
func (f *fixture) query(sql string) string {
	f.t.Helper()
	return tabletest.DuckDB(f.t, f.options.Into, "CREATE VIEW t AS FROM '**/*."+f.options.Format+"'; "+sql)
}

// asParquet returns a Parquet table with the rows of f's data files.
func (f *fixture) asParquet() *fixture {
	f.t.Helper()
	copied := open(f.t, "", table.Options{Format: "parquet"})
	for _, path := range f.paths() {
		copied.load(path, testtool.ReadFile(f.t, filepath.Join(f.options.Into, path)))
	}
	return copied
}

// inFormat returns a data file with the rows of a CSV text.
func inFormat(t *testing.T, format, csv string) string {
	t.Helper()
	f := open(t, "", table.Options{Format: format})
	f.load("/a.csv", csv)
	return f.text()
}

// readable returns a table that DuckDB reads without an extension.
func (f *fixture) readable() *fixture {
	if f.options.Format == "avro" || f.options.Format == "orc" {
		return f.asParquet()
	}
	return f
}

func lines(text ...string) string { return strings.Join(text, "\n") }
