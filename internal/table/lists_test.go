package table_test

import (
	"context"
	"database/sql"
	stdcsv "encoding/csv"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge"
	"github.com/piecewise-mft/piecewise/internal/table/merge/postgres"
	"github.com/piecewise-mft/piecewise/internal/table/merge/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/rows/rowstest"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// nestedRows has an id, a part that is the same in all rows, and nested columns.
type nestedRows struct {
	fields rows.Fields
	batch  *rows.Batch
	json   []string // of the nested values, row by row
}

func newNestedRows(types ...rows.Type) *nestedRows {
	n := &nestedRows{fields: rows.Fields{{Name: "id", Type: rows.Type{Kind: rows.Integer}}, {Name: "part"}}}
	for i, t := range types {
		n.fields = append(n.fields, rows.Field{Name: fmt.Sprint("c", i), Type: t})
	}
	n.batch = rows.NewBatch(n.fields, nil)
	return n
}

// addRow returns the nested columns, which are yet to get the row's values.
func (n *nestedRows) addRow() []*rows.Vector {
	id := int64(n.batch.Len())
	n.batch.Lines = append(n.batch.Lines, id+1)
	n.batch.Columns[0].AppendWord(id)
	n.batch.Columns[1].AppendBytes([]byte("p"))
	return n.batch.Columns[2:]
}

func drawNestedRows(t *rapid.T, columns, count int) *nestedRows {
	var types []rows.Type
	for range columns {
		types = append(types, rowstest.DrawNested(t, 4))
	}
	n := newNestedRows(types...)
	for range count {
		for _, column := range n.addRow() {
			n.json = append(n.json, rowstest.DrawValue(t, column))
		}
	}
	return n
}

// objects returns each row as JSON, with a function to spell its nested values.
func (n *nestedRows) objects(spell func(json string) string) (objects []string) {
	width := len(n.fields) - 2
	for id := range n.batch.Len() {
		object := fmt.Sprintf(`{"id":%d,"part":"p"`, id)
		for i, value := range n.json[id*width:][:width] {
			object += fmt.Sprintf(`,"c%d":%s`, i, spell(value))
		}
		objects = append(objects, object+"}")
	}
	return objects
}

func asJSON(json string) string { return json }

// asJSONText is the form that a nested value of a source gets.
func asJSONText(json string) string {
	if json == "null" {
		return json
	}
	return string(formattest.JSONText(json))
}

// destination is a table in a folder or in a database.
type destination interface {
	Begin(context.Context, fs.FileMode) (ledger.Ledger, error)
	NewSink(context.Context, *ledger.Entry, rows.Fields, rows.Constants, bool) (rows.Sink, error)
	Commit(context.Context) error
	End()
	Close() error
}

func (n *nestedRows) load(t *testing.T, into destination, name string) error {
	defer into.Close()
	book, err := into.Begin(t.Context(), 0o600)
	must(t, err)
	defer into.End()
	entry := &ledger.Entry{ID: name, File: ledger.File{FileName: name}, GivenName: name, State: ledger.Kept, Good: 1}
	sink, err := into.NewSink(t.Context(), entry, n.fields, nil, false)
	if err != nil {
		return err
	}
	writer := sink.NewWriter()
	if checker, checks := writer.(rows.Checker); checks {
		must(t, checker.Check(n.batch))
		equal(t, len(n.batch.Faults), 0)
	}
	must(t, writer.Prepare(n.batch))
	must(t, writer.Write(t.Context()))
	must(t, sink.Finish(t.Context()))
	must(t, book.Add(entry))
	return into.Commit(t.Context())
}

func openFolder(t *testing.T, dir, formatName, partitionBy string) destination {
	home := filepath.Join(dir, ".piecewise", "table")
	must(t, os.MkdirAll(filepath.Join(home, files.StageName), 0o700))
	location, err := locate.Parse(dir)
	must(t, err)
	format, err := registry.Writable(formatName)
	must(t, err)
	into, err := files.Open(t.Context(), location, home, files.Settings{Format: format, Partition: partition.Scheme{Column: partitionBy, Layout: partition.Flat}})
	must(t, err)
	return into
}

// file loads the rows into a new partitioned table, and returns its only file.
func (n *nestedRows) file(t *testing.T, formatName string) (path string) {
	dir := filepath.Join(t.TempDir(), "t")
	must(t, n.load(t, openFolder(t, dir, formatName, "part"), "/a"))
	return filepath.Join(dir, "t=p."+formatName)
}

func TestRandomListsComeBackFromEveryFormat(t *testing.T) {
	testtool.QuickChecks(t, 20)
	rapid.Check(t, func(r *rapid.T) {
		n := drawNestedRows(r, rapid.IntRange(1, 4).Draw(r, "columns"), rapid.IntRange(1, 12).Draw(r, "rows"))
		for _, name := range formats {
			got := testtool.ReadFile(t, n.file(t, name))
			var want string
			switch name {
			case "jsonl":
				want = strings.Join(n.objects(asJSON), "\n") + "\n"
			case "csv":
				got = nestedCells(t, got)
				want = fmt.Sprint(n.json)
			default:
				got = formattest.Outcome(r, "a."+name, "", got)
				want = strings.Join(n.objects(asJSONText), " ")
			}
			if got != want {
				r.Fatalf("%s gives\n%s, want\n%s", name, got, want)
			}
		}
	})
}

func nestedCells(t *testing.T, content string) string {
	lines, err := stdcsv.NewReader(strings.NewReader(content)).ReadAll()
	must(t, err)
	var cells []string
	for _, line := range lines[1:] {
		for _, cell := range line[2:] {
			if cell == "" {
				cell = "null"
			}
			cells = append(cells, cell)
		}
	}
	return fmt.Sprint(cells)
}

func TestRandomListsAreMergedIntoBothDatabasesAsJSON(t *testing.T) {
	testtool.QuickChecks(t, 10)
	server := tabletest.StartPostgres(t)
	count := 0
	rapid.Check(t, func(r *rapid.T) {
		count++
		name := fmt.Sprint("t", count)
		n := drawNestedRows(r, 1, rapid.IntRange(1, 12).Draw(r, "rows"))
		path := filepath.Join(t.TempDir(), "t.db")
		for driver, address := range map[string]string{"sqlite": path, "pgx": server.URL} {
			for _, file := range []string{"/1", "/2"} {
				into := openDatabase(t, address, merge.Settings{Table: name, Key: []string{"id"}})
				must(t, n.load(t, into, file))
			}
			db, err := sql.Open(driver, address)
			must(t, err)
			var got string
			must(t, db.QueryRow(`SELECT string_agg(coalesce(c0, 'null'), ' ' ORDER BY id) FROM `+name).Scan(&got))
			must(t, db.Close())
			if want := strings.Join(n.json, " "); got != want {
				r.Fatalf("%s gives\n%s, want\n%s", driver, got, want)
			}
		}
	})
}

func openDatabase(t *testing.T, address string, settings merge.Settings) destination {
	db := sqlite.New(address)
	var err error
	if strings.Contains(address, "://") {
		db, err = postgres.New(address)
		must(t, err)
	}
	into, err := merge.Open(db, settings)
	must(t, err)
	return into
}

func TestPyarrowReadsRandomLists(t *testing.T) {
	n := rapid.Custom(func(r *rapid.T) *nestedRows { return drawNestedRows(r, 20, 40) }).Example(1)
	path := n.file(t, "parquet")
	got := tabletest.Python(t, filepath.Dir(path), `
import datetime, decimal, json, pyarrow.parquet
def spell(v):
    if isinstance(v, list): return "[" + ",".join(map(spell, v)) + "]"
    if isinstance(v, dict): return "{" + ",".join(spell(k) + ":" + spell(x) for k, x in v.items()) + "}"
    if isinstance(v, decimal.Decimal): return str(v)
    return json.dumps(v, ensure_ascii=False, default=datetime.date.isoformat)
for row in pyarrow.parquet.ParquetFile("t=p.parquet").read().to_pylist(): print(spell(row))`)
	equal(t, got, strings.Join(n.objects(asJSON), "\n"))
}

// payments has n%4 payments in row n, which fill several pages. Payment i has an amount of i cents.
func payments(count int) *nestedRows {
	n := newNestedRows(rows.ListOf(rows.StructOf(rows.Fields{
		{Name: "amount", Type: rows.Type{Kind: rows.Decimal, Precision: 20, Scale: 2}},
		{Name: "codes", Type: rows.ListOf(rows.Type{})},
	})))
	var cents int64
	for row := range count {
		list := n.addRow()[0]
		payment := list.Elements()
		for range row % 4 {
			cents++
			payment.Children[0].AppendUnscaled(rows.Widen(cents))
			payment.Children[1].Elements().AppendBytes([]byte("x"))
			payment.Children[1].Elements().AppendNull()
			payment.Children[1].EndList()
			payment.EndStruct()
		}
		list.EndList()
	}
	return n
}

func TestDuckDBReadsListsOfTwoLoads(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "t")
	for _, file := range []string{"/1", "/2"} {
		must(t, payments(40_000).load(t, openFolder(t, dir, "parquet", "part"), file))
	}
	equal(t, tabletest.DuckDB(t, dir, `CREATE VIEW t AS FROM 't=p.parquet';
		SELECT DISTINCT typeof(c0), c0 FROM t WHERE id = 2;
		SELECT count(*), count(*) FILTER (len(c0) = id % 4) FROM t;
		SELECT sum(p.amount), sum(len(p.codes)) FROM (SELECT unnest(c0) AS p FROM t)`),
		"STRUCT(amount DECIMAL(20,2), codes VARCHAR[])[]|[{'amount': 0.02, 'codes': [x, NULL]}, {'amount': 0.03, 'codes': [x, NULL]}]\n"+
			"80000|80000\n36000600.00|240000")
}

func TestTableKeepsTheTypesInsideItsLists(t *testing.T) {
	dir := t.TempDir()
	must(t, payments(4).load(t, openFolder(t, dir, "avro", ""), "/a"))
	err := newNestedRows(rows.ListOf(rows.Type{})).load(t, openFolder(t, dir, "avro", ""), "/b")
	mentions(t, err, `"c0" (list<string>), but the table has "c0" (list<struct<amount: decimal(20,2), codes: list<string>>>)`)
}

func TestListIsNoKeyAndNamesNoPartition(t *testing.T) {
	n := payments(4)
	mentions(t, n.load(t, openFolder(t, t.TempDir(), "csv", "c0"), "/a"), `partition-by: the column "c0" is a list`)
	for _, settings := range []merge.Settings{{Key: []string{"c0"}}, {OrderBy: "c0"}, {DeleteMarker: "c0=[]"}} {
		mentions(t, settings.Check(sqlite.New("t.db"), n.fields), `the column "c0" is a list`)
	}
}
