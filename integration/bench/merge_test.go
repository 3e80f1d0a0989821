package bench_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	mergeRows = 500_000
	// changeSchema and changeColumns have the key's type as a verb.
	changeSchema = `columns: [{name: id, type: %s}, {name: amount, type: decimal, precision: 12, scale: 2},
  {name: day, type: date}, {name: quantity, type: integer}]`
	changeColumns = "id %s, customer text, city text, amount %s, day %s, quantity bigint, code text"
	// upsert takes a table and a condition for its rows.
	upsert = `INSERT INTO t SELECT id, customer, city, amount, day, quantity, code FROM %s ON CONFLICT (id) DO UPDATE SET
		customer = excluded.customer, city = excluded.city, amount = excluded.amount, day = excluded.day, quantity = excluded.quantity, code = excluded.code;`
	mergeTotals = `SELECT count(*), sum(quantity), sum(quantity * length(customer || city || CAST(id AS text))), max(code || amount || day) FROM t`
)

// mergeJob is a file of changes, and the table that it meets.
type mergeJob struct {
	name       string
	rows       int
	isFull     bool // the table has as many rows, with half of the file's keys
	hasTextKey bool // in no order
	isMixed    bool // keys are drawn at random, so that they repeat, and a tenth of the rows are deletes
}

var (
	intoEmptyTable = mergeJob{name: "500,000 rows into an empty table", rows: mergeRows}
	intoFullTable  = mergeJob{name: "500,000 rows, half of them updates,", rows: mergeRows, isFull: true}
	withTextKeys   = mergeJob{name: "500,000 rows with text keys, half of them updates,", rows: mergeRows, isFull: true, hasTextKey: true}
	withDeletes    = mergeJob{name: "500,000 changes with repeated keys and deletes", rows: mergeRows, isFull: true, isMixed: true}
)

// changes writes a file whose keys start at first.
func (a *arena) changes(name string, job mergeJob, first int) string {
	random := rand.New(rand.NewPCG(5, uint64(first)))
	n := random.IntN
	content := bytes.NewBufferString("id,customer,city,amount,day,quantity,code,op\n")
	for row := range job.rows {
		number := first + row
		op := "U"
		if job.isMixed {
			number = first + n(job.rows)
			op = string("DUUUUUUUUU"[n(10)])
		}
		key := fmt.Sprint(number)
		if job.hasTextKey {
			key = fmt.Sprintf("K%016x", uint64(number)*0x9E3779B97F4A7C15)
		}
		fmt.Fprintf(content, "%s,Customer %d,%s,%d.%02d,2025-%02d-%02d,%d,P-%05d,%s\n", key, n(50_000),
			[]string{"Lisbon", "Oslo", "Buenos Aires", "Nairobi"}[n(4)], n(100_000), n(100), 1+n(12), 1+n(28), n(1000), n(20_000), op)
	}
	return a.input(name, content, int64(content.Len()))
}

// sqlShell is a database with its own client.
type sqlShell struct {
	name, peer string
	address    string
	run        func(script string) string
	// The types are those that ingest gives a new table.
	integer, decimal, date string
	// load fills the temporary table c from a file, and newest selects the last row of each key there.
	load, newest string
}

func (a *arena) sqliteShell() sqlShell {
	testtool.Tool(a, "sqlite3")
	path := filepath.Join(a.dir, "t.db")
	return sqlShell{
		name: "SQLite", peer: "The sqlite3 shell: .import, then one upsert", address: path,
		run: func(script string) string {
			return a.shell(a.dir, `sqlite3 -bail -cmd "PRAGMA synchronous = EXTRA" "$1" <<<"$2"`, path, script)
		},
		integer: "integer", decimal: "text", date: "text", load: ".import --csv --skip 1 %s c",
		newest: "SELECT *, max(rowid) FROM c GROUP BY id",
	}
}

func (a *arena) postgresShell() sqlShell {
	server := tabletest.StartPostgres(a)
	psql := filepath.Join(testtool.Tool(a, "postgresql"), "bin", "psql")
	return sqlShell{
		name: "PostgreSQL", peer: `psql: \copy, then one upsert`, address: server.URL,
		run: func(script string) string {
			return a.shell(a.dir, `"$1" -XAtq -v ON_ERROR_STOP=1 "$2" <<<"$3"`, psql, server.URL, script)
		},
		integer: "bigint", decimal: "numeric(12,2)", date: "date", load: `\copy c FROM '%s' CSV HEADER`,
		newest: "SELECT DISTINCT ON (id) * FROM c ORDER BY id, ctid DESC",
	}
}

func (s sqlShell) columns(job mergeJob) string {
	if job.hasTextKey {
		return fmt.Sprintf(changeColumns, "text", s.decimal, s.date)
	}
	return fmt.Sprintf(changeColumns, s.integer, s.decimal, s.date)
}

// merge applies a file in one transaction. Of a key that repeats, the last row counts.
func (s sqlShell) merge(job mergeJob, file string) {
	apply := fmt.Sprintf(upsert, "c WHERE true")
	if job.isMixed {
		apply = "CREATE TEMPORARY TABLE n AS " + s.newest + "; DELETE FROM t WHERE id IN (SELECT id FROM n WHERE op = 'D');" +
			fmt.Sprintf(upsert, "n WHERE op <> 'D'")
	}
	s.run(strings.Join([]string{"BEGIN;", "CREATE TEMPORARY TABLE c (" + s.columns(job) + ", op text);", fmt.Sprintf(s.load, file), apply, "COMMIT;"}, "\n"))
}

// mergers returns ingest and its peer, and what gives either the table to start from.
func (a *arena) mergers(s sqlShell, job mergeJob) (ours, theirs contestant, reset func()) {
	stem := fmt.Sprint(job.rows)
	earlier := mergeJob{rows: job.rows, hasTextKey: job.hasTextKey}
	old := a.changes(stem+"-old.csv", earlier, 1)
	file := a.changes(stem+".csv", job, 1+job.rows/2)
	schema := filepath.Join(a.dir, "schema.yaml")
	testtool.WriteFile(a, schema, fmt.Sprintf(changeSchema, map[bool]string{false: "integer", true: "string"}[job.hasTextKey]))
	reset = func() {
		s.run("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS piecewise_loads; CREATE TABLE t (" + s.columns(job) + ", PRIMARY KEY (id));")
		if job.isFull {
			s.merge(earlier, old)
		}
		s.run(map[string]string{"SQLite": "VACUUM;", "PostgreSQL": "VACUUM ANALYZE t; CHECKPOINT;"}[s.name])
	}
	ours = contestant{name: "piecewise " + stem, run: func(dir string) {
		a.piecewise(dir, "ingest", file, "--schema", schema, "--into", s.address, "--table", "t", "--key", "id", "--delete-marker", "op=D", "--filename-column", "")
	}}
	return ours, contestant{name: "peer", run: func(string) { s.merge(job, file) }}, reset
}

func (a *arena) raceMerges(s sqlShell, jobs ...mergeJob) {
	for _, job := range jobs {
		ours, theirs, reset := a.mergers(s, job)
		var agreed string
		ours.check = func(string) {
			found := s.run(mergeTotals)
			if agreed != "" && found != agreed {
				a.Fatalf("the tables differ:\n%s%s", agreed, found)
			}
			agreed = found
			reset()
		}
		theirs.check = ours.check
		reset()
		t := a.race(min(rounds(), 3), ours, theirs)
		what := "Merging " + job.name + " in " + s.name
		target := map[string]float64{"SQLite": 1.2, "PostgreSQL": 1}[s.name]
		a.publish([]ratio{{what, s.peer, t[ours.name], t[theirs.name], target}}, fact{"Memory, m" + what[1:], a.takePeaks(), "256 MiB"})
	}
}

func (a *arena) tenfoldMerge(s sqlShell, rows int) {
	job := withDeletes
	job.rows = rows / 10
	small, _, resetSmall := a.mergers(s, job)
	job.rows = rows
	large, _, resetLarge := a.mergers(s, job)
	resetSmall()
	small.check = func(string) { resetLarge() }
	a.tenfold(fmt.Sprintf("merging %d million changes in %s", rows/1_000_000, s.name), small, large, "256 MiB")
}

func BenchmarkMergeSQLite(b *testing.B) {
	a := newArena(b)
	a.raceMerges(a.sqliteShell(), intoEmptyTable, intoFullTable)
}

func BenchmarkMergeSQLiteUnordered(b *testing.B) {
	a := newArena(b)
	a.raceMerges(a.sqliteShell(), withTextKeys, withDeletes)
}

func BenchmarkMergePostgreSQL(b *testing.B) {
	a := newArena(b)
	a.raceMerges(a.postgresShell(), intoEmptyTable, intoFullTable)
}

func BenchmarkMergePostgreSQLUnordered(b *testing.B) {
	a := newArena(b)
	a.raceMerges(a.postgresShell(), withTextKeys, withDeletes)
}

func BenchmarkTenfoldMergeSQLite(b *testing.B) {
	a := newArena(b)
	a.tenfoldMerge(a.sqliteShell(), 3_000_000)
}

func BenchmarkTenfoldMergePostgreSQL(b *testing.B) {
	a := newArena(b)
	a.tenfoldMerge(a.postgresShell(), 3_000_000)
}
