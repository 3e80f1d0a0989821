package tables_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const tableReceiver = "receivers: [{from: queue, into: out, events: events.jsonl, table: {schema: numbers.yaml}}]"

func TestFileOfBadRowsIsRefusedAndKept(t *testing.T) {
	s := newSite(t)
	s.write("amounts.yaml", "columns: [{name: amount, type: decimal, scale: 2}]")
	s.write("in/a.csv", "id;amount\n1;1250,50\n2;10,25\n3;7,75\n")
	s.run(1, "ingest", "in", "--schema", "amounts.yaml", "--into", "out", "--after", "delete").Says("more bad rows than good")
	s.wantEntries("in", "a.csv")
	s.wantEntries("out", ".piecewise")
}

func TestBadRowsFailEveryRunUntilTheyAreAllowed(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n     2\nbad\n")
	args := []string{"in", "--into", "out", "--after", "delete", "--events", "events.jsonl"}
	for range 2 {
		s.ingest(1, args...).Says("1 of 3 rows is bad")
		s.wantEntries("in", "a.txt")
	}
	s.wantIn("events.jsonl", `"reason":"1 of 3 rows is bad`)
	s.write("numbers.yaml", "error-threshold: 1\n"+numbers)
	s.ingest(0, args...)
	s.wantEntries("in", "")
	s.wantRows(allIDs, "1 2")
}

func TestWaitingSenderHearsOfBadRowsEachTime(t *testing.T) {
	s := newSite(t)
	s.write("config.yaml", tableReceiver)
	s.write("in/a.txt", "     1\n     2\nbad\n")
	s.write("worse/b.txt", "bad\n")
	receiver := testtool.Start(t, s.dir, "run", "config.yaml")
	for range 2 {
		s.run(1, "send", "in", "--to", "queue", "--wait", "--after", "delete").Says("1 of 3 rows is bad")
		s.wantEntries("in", "a.txt")
	}
	s.run(1, "send", "worse", "--to", "queue", "--wait", "--after", "delete").Says("1 against 0")
	s.wantEntries("worse", "b.txt")
	receiver.Stop()
	s.wantRows(allIDs, "1 2")
}

func TestRepeatIsSkippedAndSaid(t *testing.T) {
	s := newSite(t)
	args := []string{"in", "--into", "out", "--archive", "done", "--events", "events.jsonl"}
	s.write("in/a.txt", "     1\n")
	s.ingest(0, args...)
	s.write("in/a.txt", "     1\n")
	s.ingest(0, args...).Says("skipped", "in load 1")
	s.wantIn("events.jsonl", `"event":"fileSkipped"`)

	s.write("config.yaml", tableReceiver)
	s.write("in/a.txt", "     1\n")
	s.write("in/b.txt", "     2\n")
	for range 2 {
		s.run(0, "send", "in", "--to", "queue")
		s.run(0, "run", "--once", "config.yaml").Says("loaded before")
	}
	s.wantRows(allIDs, "1 2")

	s.write("config.yaml", strings.Replace(tableReceiver, "table: {", "table: {on-repeat: add, ", 1))
	s.run(0, "send", "in/b.txt", "--to", "queue")
	s.run(0, "run", "--once", "config.yaml")
	s.ingest(0, "in/a.txt", "--into", "out", "--on-repeat", "add")
	s.wantRows(allIDs, "1 1 2 2")
}

func TestLoadsAreListedAndBackedOut(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	s.write("in/b.txt", "     2\n     3\n")
	s.ingest(0, "in", "--into", "out")
	s.run(0, "table", "undo", "2", "--into", "out").Says("b.txt")
	s.wantRows(allIDs, "1")
	listed := strings.Split(s.run(0, "table", "loads", "--into", "out").Stdout(), "\n")
	s.want(strings.Join(strings.Fields(listed[2])[2:], " "), "undone 2 0 "+s.path("in/b.txt"))
	s.run(0, "table", "loads", "--into", "out", "--json").Says(`{"load":1,`, `"state":"loaded"`, `"goodRows":1,`)
	s.run(1, "table", "undo", "7", "--into", "out").Says("has no load 7")
	s.run(2, "table", "undo", "--into", "out").Says("the number of one load")
	s.run(1, "table", "loads", "--into", "in").Says("found no table")
	s.ingest(0, "in", "--into", "out")
	s.wantRows(allIDs, "1 2 3")
}

func TestChangesAreMergedInTheirOrder(t *testing.T) {
	s := newSite(t)
	server := tabletest.StartPostgres(t)
	const value = "SELECT v FROM t"
	merge := func(code int, more ...string) *testtool.Process {
		return s.run(code, append([]string{"ingest", "in", "--into", server.URL, "--table", "t", "--key", "id"}, more...)...)
	}
	s.write("in/chg_10.csv", "id,v\n1,ten\n")
	s.write("in/chg_9.csv", "id,v\n1,nine\n")
	merge(0)
	s.want(server.Query(value), "ten")

	s.write("in/chg_8.csv", "id,v\n1,eight\n")
	merge(1).Says("chg_8.csv was not loaded", "--order-by")
	s.must(os.Remove(s.path("in/chg_8.csv")))

	s.write("in/chg_11.csv", "id,v\n1,eleven\n")
	s.write("in/chg_12.csv", "id,v\n1,twelve\n")
	s.write("in/chg_12.ctl", "count=2\n")
	control := []string{"--control-pattern", `(.*1[12])\.csv`, "--control-name", "$1.ctl"}
	merge(3, control...).Says("waits for an older file")
	s.write("in/chg_11.ctl", "count=2\n")
	merge(0, control...)
	s.want(server.Query(value), "twelve")

	for i, name := range []string{"zebra", "apple"} {
		s.write("in/"+name+".csv", "id,v\n1,"+name+"\n")
		written := time.Now().Add(time.Duration(i+1) * time.Minute)
		s.must(os.Chtimes(s.path("in/"+name+".csv"), written, written))
	}
	merge(0, control...)
	s.want(server.Query(value), "apple")
}

func TestOwnPostgreSQLColumnsTakeValuesAsWritten(t *testing.T) {
	s := newSite(t)
	server := tabletest.StartPostgres(t)
	server.Query(`ALTER DATABASE postgres SET timezone = 'America/New_York';
		CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, at timestamptz, n numeric(8,0), doc jsonb, note text)`)
	s.write("a.csv", "id,at,n,doc,note\n1,2024-06-01T10:00:00+02:00,1,{},a\n2,,2,[],b\n3,,1.55,{},c\n4,,1,{},d\x00e\n")
	s.run(1, "ingest", "a.csv", "--into", server.URL, "--table", "t").Says("2 of 4 rows are bad", "numeric(8,0)")
	s.want(server.Query("SELECT id, at AT TIME ZONE 'UTC', doc FROM t ORDER BY id"), "1|2024-06-01 08:00:00|{}\n2|<null>|[]")
}

func TestFormulasAreGuardedAndCounted(t *testing.T) {
	s := newSite(t)
	const texts = "text\n=cmd()\n@SUM(1)\n-1+cmd()\n-12.5\n+4712345678\n-1e-3\n-\n"
	s.write("a.csv", texts)
	wantText := func(table, want string) {
		entries, err := os.ReadDir(s.path(table))
		s.must(err)
		s.want(testtool.ReadFile(t, s.path(table+"/"+entries[1].Name())), want)
	}
	s.run(0, "ingest", "a.csv", "--into", "out", "--filename-column", "", "--events", "events.jsonl").Says("3 formulas guarded")
	wantText("out", "text\n'=cmd()\n'@SUM(1)\n'-1+cmd()\n-12.5\n+4712345678\n-1e-3\n-\n")
	s.wantIn("events.jsonl", `"guardedValues":3`)
	s.run(0, "ingest", "a.csv", "--into", "exact", "--filename-column", "", "--guard-formulas=false")
	wantText("exact", texts)
	s.run(1, "ingest", "a.csv", "--into", "exact", "--guard-formulas").Says("written with --format csv;")
}

func TestSparksOutputLoadsWithItsFolders(t *testing.T) {
	s := newSite(t)
	tabletest.DuckDB(t, s.dir, `COPY (FROM (VALUES (1, 'NY', 2024), (2, 'N/A', 2025)) t(id, state, year)) TO 'in' (FORMAT parquet, PARTITION_BY (state, year))`)
	for _, marker := range []string{"_SUCCESS", "._SUCCESS.crc", "state=NY/year=2024/.data_0.parquet.crc"} {
		s.write("in/"+marker, "")
	}
	s.write("year.yaml", "columns: [{name: year, type: integer}]")
	s.write("config.yaml", "receivers: [{from: queue, into: received, table: {format: parquet}}]")
	s.run(0, "send", "in", "--to", "queue")
	s.run(0, "run", "--once", "config.yaml")
	s.wantRows("SELECT id, state, year FROM 'received/*.parquet' ORDER BY id", "1|NY|2024\n2|N/A|2025")

	s.write("in/_temporary/0/state=NY/part-0.parquet", "unfinished")
	s.run(0, "ingest", "in", "--schema", "year.yaml", "--into", "out", "--format", "parquet")
	s.wantRows("SELECT id, state, year + 1 FROM 'out/*.parquet' ORDER BY id", "1|NY|2025\n2|N/A|2026")

	s.write("csv/year=__HIVE_DEFAULT_PARTITION__/a.csv", "id\n1\n")
	s.write("csv/year=1/a.csv", "id,year\n2,2\n")
	s.write("csv/year=3/shop=4/a.csv", "id\n3\n")
	s.run(0, "ingest", "csv", "--schema", "year.yaml", "--into", "typed", "--format", "parquet").Says(`"shop", which is left out`)
	s.wantRows("SELECT id, year + 1 FROM 'typed/*.parquet' ORDER BY id", "1|<null>\n2|3\n3|4")
}

func TestPartitionedTableOpensInPyarrow(t *testing.T) {
	s := newSite(t)
	s.write("a.txt", "     1NY\n     2\n     3N/A\n")
	for _, column := range []string{"part", "id"} {
		s.ingest(0, "a.txt", "--into", column, "--format", "parquet", "--partition-by", column)
		s.want(tabletest.Python(t, s.dir, `import pyarrow.parquet as pq
print(sorted((row['id'], row['part']) for row in pq.read_table('`+column+`').to_pylist()))`), "[(1, 'NY'), (2, None), (3, 'N/A')]")
		s.wantRows("SELECT id, part FROM '"+column+"/**/*.parquet' ORDER BY id", "1|NY\n2|<null>\n3|N/A")
	}
}

func TestASourceThatGrowsBeforeItIsDeletedDoublesNoRow(t *testing.T) {
	s := newSite(t)
	s.write("config.yaml", tableReceiver)
	for _, rows := range []string{"     1\n", "     1\n     2\n"} {
		s.write("in/a.txt", rows)
		s.run(0, "send", "in", "--to", "queue", "--after", "delete")
	}
	s.run(1, "run", "--once", "config.yaml").Says("on-change")
	s.wantRows(allIDs, "1")
}

func TestAControlFileCountsTheRowsOfACompressedSource(t *testing.T) {
	s := newSite(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte("id\n" + strings.Repeat("1\n", 40))); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	s.write("in/a.csv.gz", packed.String())
	s.write("in/a.ctl", fmt.Sprintf("count=41\nfilesize=%d\n", packed.Len()))
	s.run(0, "ingest", "in", "--into", "t", "--control-pattern", `^(.*)\.csv\.gz$`, "--control-name", "$1.ctl").Says("40 good rows")
}
