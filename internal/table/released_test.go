package table_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func openSample(t *testing.T, sample, schema string, options table.Options) *fixture {
	f := &fixture{t: t}
	f.options, f.dir = withFiles(t, schema, options)
	must(t, os.CopyFS(f.options.Into, os.DirFS(filepath.Join("testdata", sample))))
	return f.reopen()
}

// The sample has /in/a.csv from ingest, and /in/b.csv and /in/c.csv from a receiver.
func TestHiveTableOfVersion1KeepsItsLayout(t *testing.T) {
	t.Parallel()
	f := openSample(t, "version1-hive", "", table.Options{Format: "parquet", PartitionBy: "state", FilenameColumn: "FileName"})
	kept := func(name, content string) table.Source {
		file := received("h", content, true)
		file.FileName = name
		return file
	}
	equal(t, f.load("/in/a.csv", "id,state\n1,NY\n2,CA\n").Repeated, true)
	equal(t, f.loadSource(kept("/in/b.csv", "id,state\n3,NY\n")).Repeated, true)
	f.refusesSource(kept("/in/c.csv", "id,state\n4,NY\n5,TX\n"), "new version of load 3")
	must(t, f.undo(3))
	f.loadSource(kept("/in/c.csv", "id,state\n4,NY\n5,TX\n"))
	f.onChange(table.Changes{Action: "replace"}).loadSource(kept("/in/b.csv", "id,state\n6,NY\n"))
	equal(t, f.query("SELECT string_agg(id || state, ' ' ORDER BY id) FROM read_parquet('*/*.parquet', hive_partitioning = false)"), "1NY 2CA 4NY 5TX 6NY")
}

func TestCSVTableOfVersion1StaysUnguarded(t *testing.T) {
	t.Parallel()
	f := openSample(t, "version1", idAndText, table.Options{Into: "t", PartitionBy: "text", PartitionLayout: "flat"})
	equal(t, f.load("/in/c.txt", "03=x\n").Guarded, 0)
	equal(t, testtool.ReadFile(t, filepath.Join(f.options.Into, "t=%3Dx.csv")), "id,text\n3,=x\n")
}

func TestPostgreSQLBookkeepingVersion1(t *testing.T) {
	t.Parallel()
	f, query := postgresDatabase(tabletest.StartPostgres(t))(t, "",
		table.Options{Table: "sales.t", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "op=D", FilenameColumn: "FileName"})
	query(testtool.ReadFile(t, filepath.Join("testdata", "version1.sql")))
	result := f.load("/in/d.csv", "id,seq,op\n1,5,I\n2,5,D\n")
	equal(t, fmt.Sprint(result.Repeated, result.Load), "true 1")
	equal(t, f.load("/in/e.csv", "id,seq,op\n2,4,I\n3,1,I\n").Load, 2)
	equal(t, query("SELECT id FROM sales.t ORDER BY id"), "1\n3")
}
