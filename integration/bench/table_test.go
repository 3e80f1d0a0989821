package bench_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	tableSize = 270_000_000
	// sliceAndCast gives the rows that ingest does, FileName included.
	sliceAndCast = `COPY (SELECT substr(line, 1, 10)::BIGINT AS id, trim(substr(line, 11, 24)) AS customer, trim(substr(line, 35, 20)) AS city,
		substr(line, 55, 12)::DECIMAL(12, 2) AS amount, substr(line, 67, 10)::DATE AS day, substr(line, 77, 6)::BIGINT AS quantity,
		trim(substr(line, 83, 17)) AS code, '%[1]s' AS FileName
		FROM read_csv('%[1]s', columns = {line: 'VARCHAR'}, header = false, delim = '|', quote = '', auto_detect = false)) TO 'out/rows.%[2]s'`
	totals = `SELECT count(*), sum(id), sum(amount::DECIMAL(12, 2)), max(day), sum(quantity), sum(hash(customer, city, code, FileName)) FROM 'out/*.%s'`
)

func (a *arena) ingest(name, source, format string) contestant {
	schema := filepath.Join(a.dir, "schema.yaml")
	testtool.WriteFile(a, schema, recordSchema)
	return contestant{name: name, run: func(dir string) {
		a.piecewise(dir, "ingest", source, "--schema", schema, "--into", "out", "--format", format)
	}}
}

func BenchmarkTables(b *testing.B) {
	a, duckdb := newArena(b), filepath.Join(testtool.Tool(b, "duckdb"), "bin", "duckdb")
	source := a.input("extract.txt", newRecords(), tableSize)
	for _, format := range []struct {
		name, extension string
		target          float64
	}{{"Parquet", "parquet", 1}, {"CSV", "csv", 0.5}} {
		var agreed string
		agree := func(dir string) {
			found := a.shell(dir, `"$1" -csv -c "$2"`, duckdb, fmt.Sprintf(totals, format.extension))
			if agreed != "" && found != agreed {
				b.Fatalf("the outputs differ:\n%s%s", agreed, found)
			}
			agreed = found
		}
		ours := a.ingest("piecewise", source, format.extension)
		ours.check = agree
		t := a.race(rounds(), ours, contestant{name: "duckdb", check: agree, run: func(dir string) {
			a.shell(dir, `mkdir out; "$1" -c "$2"; sync out/*`, duckdb, fmt.Sprintf(sliceAndCast, source, format.extension))
		}})
		job := "270 MB of fixed-width rows to " + format.name
		a.publish([]ratio{{job, "DuckDB", t["piecewise"], t["duckdb"], format.target}}, fact{"Memory, " + job, a.takePeaks(), "256 MiB"})
	}
	large := a.input("large.txt", newRecords(), 10*tableSize)
	a.tenfold("2.7 GB of rows to Parquet", a.ingest("270 MB", source, "parquet"), a.ingest("2.7 GB", large, "parquet"), "256 MiB")
}
