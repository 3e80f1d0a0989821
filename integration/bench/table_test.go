package bench_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	tableSize = 270_000_000
	tableRows = 2_700_000
	// sliceAndCast gives the rows that ingest does, FileName included.
	sliceAndCast = `SELECT substr(line, 1, 10)::BIGINT AS id, trim(substr(line, 11, 24)) AS customer, trim(substr(line, 35, 20)) AS city,
		substr(line, 55, 12)::DECIMAL(12, 2) AS amount, substr(line, 67, 10)::DATE AS day, substr(line, 77, 6)::BIGINT AS quantity,
		trim(substr(line, 83, 17)) AS code, '%[1]s' AS FileName
		FROM read_csv('%[1]s', columns = {line: 'VARCHAR'}, header = false, delim = '|', quote = '', auto_detect = false)`
)

func (a *arena) ingest(name, source, format string) contestant {
	schema := filepath.Join(a.dir, "schema.yaml")
	testtool.WriteFile(a, schema, recordSchema)
	return a.ingestWith(name, source, format, "--schema", schema)
}

func (a *arena) ingestWith(name, source, format string, flags ...string) contestant {
	return contestant{name: name, run: func(dir string) {
		a.piecewise(dir, append([]string{"ingest", source, "--into", "out", "--format", format}, flags...)...)
	}}
}

func (a *arena) askDuckDB(dir, query string) string {
	return a.shell(dir, `"$1" -csv -c "$2"`, filepath.Join(testtool.Tool(a, "duckdb"), "bin", "duckdb"), query)
}

// tableRace is a job that both do. DuckDB copies its query into the folder out, and syncs that.
type tableRace struct {
	job, format string
	ours        contestant
	query       string
	partition   string // a column, or none
	target      float64
}

// raceTable checks that both outputs have the same rows.
func (a *arena) raceTable(r tableRace) {
	var agreed string
	agree := func(dir string) {
		found := a.askDuckDB(dir, fmt.Sprintf(`SELECT count(*), sum(hash(t)) FROM 'out/**/*.%s' t`, r.format))
		if agreed != "" && found != agreed {
			a.Fatalf("%s: the outputs differ:\n%s%s", r.job, agreed, found)
		}
		agreed = found
	}
	into := "'out/rows." + r.format + "'"
	if r.partition != "" {
		into = fmt.Sprintf("'out' (FORMAT %s, PARTITION_BY %s)", r.format, r.partition)
	}
	duckdb := filepath.Join(testtool.Tool(a, "duckdb"), "bin", "duckdb")
	r.ours.check = agree
	t := a.race(rounds(), r.ours, contestant{name: "duckdb", check: agree, run: func(dir string) {
		a.shell(dir, `shopt -s globstar; mkdir out; "$1" -c "$2"; sync out/**`, duckdb, fmt.Sprintf("COPY (%s) TO %s", r.query, into))
	}})
	a.publish([]ratio{{r.job, "DuckDB", t[r.ours.name], t["duckdb"], r.target}})
}

// publishTableMemory gives the most that any load has taken since the last call.
func (a *arena) publishTableMemory(what string) {
	a.publish(nil, fact{"Memory, " + what, a.takePeaks(), "256 MiB"})
}

// BenchmarkTables loads fixed-width rows.
func BenchmarkTables(b *testing.B) {
	a := newArena(b)
	source := a.input("extract.txt", newRecords(), tableSize)
	for _, title := range []string{"Parquet", "CSV"} {
		format := strings.ToLower(title)
		job := "270 MB of fixed-width rows to " + title
		a.raceTable(tableRace{job: job, format: format, ours: a.ingest("piecewise", source, format), query: fmt.Sprintf(sliceAndCast, source), target: 0.25})
		a.publishTableMemory(job)
	}
}

// madeColumn has the SQL for its value in row i, in which draw(N) is a number below N.
type madeColumn struct{ name, kind, value string }

// madeTable is one that DuckDB makes up.
type madeTable struct {
	name    string
	rows    int
	columns []madeColumn
}

var (
	// madeSales is like the rows of newRecords.
	madeSales = madeTable{"sales", tableRows, []madeColumn{
		{"id", "integer", "i + 1"},
		{"customer", "string", "'Customer ' || draw(50000)"},
		{"city", "string", "['Lisbon', 'Oslo', 'Buenos Aires', 'Nairobi', 'Wellington', 'Kuala Lumpur', 'Quebec', 'Porto Alegre'][1 + draw(8)]"},
		{"amount", "decimal", "draw(10000000) / 100"},
		{"day", "date", "DATE '2025-01-01' + draw(365)::INTEGER"},
		{"quantity", "integer", "draw(1000)"},
		{"code", "string", "printf('P-%05d', draw(20000))"},
	}}
	madeMixed = madeTable{"mixed", 1_200_000, []madeColumn{
		{"id", "integer", "i"},
		{"token", "string", "md5(i::VARCHAR)"},
		{"note", "string", `if(draw(5) = 0, NULL, 'Zoë "Z" ' || draw(1000000) || ', flat ' || draw(90) || if(draw(4) = 0, chr(10) || 'second line', ''))`},
		{"amount", "decimal", "if(draw(11) = 0, NULL, (draw(2000000000) - 1000000000) / 100)"},
		{"seen", "timestamp", "make_timestamp(1700000000000000 + draw(40000000000000))"},
		{"ratio", "float", "draw(999983) / 1000"},
		{"paid", "boolean", "draw(2) = 0"},
	}}
	madeNarrow = madeTable{"narrow", 12_000_000, []madeColumn{{"a", "integer", "draw(100000)"}, {"b", "integer", "draw(100)"}}}
)

func madeWide() madeTable {
	table := madeTable{name: "wide", rows: 140_000}
	for i := range 100 {
		distinct := 1 << (3 + i%17)
		table.columns = append(table.columns,
			madeColumn{fmt.Sprint("n", i), "integer", fmt.Sprintf("draw(%d)", distinct+i)},
			madeColumn{fmt.Sprint("t", i), "string", fmt.Sprintf("'v' || draw(%d)", distinct+i+1)})
	}
	return table
}

// madeFiles has a table as CSV and as Parquet.
type madeFiles struct {
	csv, parquet, schema string
	types                string // as DuckDB's read_csv takes them
}

func (a *arena) makeTable(table madeTable) madeFiles {
	sqlTypes := map[string]string{
		"integer": "BIGINT", "string": "VARCHAR", "decimal": "DECIMAL(12, 2)", "date": "DATE", "timestamp": "TIMESTAMP", "float": "DOUBLE", "boolean": "BOOLEAN",
	}
	var values, types []string
	schema := "columns:\n"
	for _, column := range table.columns {
		values = append(values, fmt.Sprintf("(%s)::%s AS %s", strings.ReplaceAll(column.value, "draw(", "draw(i, "), sqlTypes[column.kind], column.name))
		types = append(types, fmt.Sprintf("%s: '%s'", column.name, sqlTypes[column.kind]))
		schema += fmt.Sprintf("  - {name: %s, type: %s}\n", column.name, strings.Replace(column.kind, "decimal", "decimal, precision: 12, scale: 2", 1))
	}
	stem := filepath.Join(a.dir, table.name)
	files := madeFiles{csv: stem + ".csv", parquet: stem + ".parquet", schema: stem + ".yaml", types: strings.Join(types, ", ")}
	testtool.WriteFile(a, files.schema, schema)
	a.askDuckDB(a.dir, fmt.Sprintf(`CREATE MACRO draw(i, n) AS (hash(i * 1000003 + n) %% n)::BIGINT;
		COPY (SELECT %s FROM range(%d) r(i)) TO '%[3]s'; COPY (FROM '%[3]s') TO '%[4]s'`, strings.Join(values, ", "), table.rows, files.parquet, files.csv))
	return files
}

// csvToParquet tells both the types, so that DuckDB has nothing to detect.
func (a *arena) csvToParquet(what string, files madeFiles, flags ...string) tableRace {
	return tableRace{
		job: what + " to Parquet", format: "parquet", target: 0.8,
		ours:  a.ingestWith("piecewise", files.csv, "parquet", append(flags, "--schema", files.schema)...),
		query: fmt.Sprintf(`SELECT *, '%[1]s' AS FileName FROM read_csv('%[1]s', columns = {%s}, header = true, escape = '"', auto_detect = false)`, files.csv, files.types),
	}
}

func (a *arena) parquetToCSV(what, source string) tableRace {
	return tableRace{
		job: what + " to CSV", format: "csv", target: 0.7,
		ours: a.ingestWith("piecewise", source, "csv"), query: fmt.Sprintf(`SELECT *, '%[1]s' AS FileName FROM '%[1]s'`, source),
	}
}

// raceBothWays turns a table from CSV into Parquet, and from Parquet into CSV.
func (a *arena) raceBothWays(what string, files madeFiles) {
	a.raceTable(a.csvToParquet(what+" from CSV", files))
	a.raceTable(a.parquetToCSV(what+" from Parquet", files.parquet))
}

func BenchmarkCSVAndParquet(b *testing.B) {
	a := newArena(b)
	a.raceBothWays("2.7 million rows", a.makeTable(madeSales))
	a.publishTableMemory("2.7 million rows between CSV and Parquet")
}

// BenchmarkMixedTable has distinct texts, quotes, line breaks in values, nulls, and every common type.
func BenchmarkMixedTable(b *testing.B) {
	a := newArena(b)
	files := a.makeTable(madeMixed)
	a.raceBothWays("1.2 million mixed rows", files)
	zstd := filepath.Join(a.dir, "zstd.parquet")
	a.pyarrow(a.dir, "pq.write_table(read(sys.argv[1]), sys.argv[2], compression='zstd')", files.parquet, zstd)
	a.raceTable(a.parquetToCSV("1.2 million mixed rows from pyarrow's Parquet with zstd", zstd))
	a.publishTableMemory("mixed rows between CSV and Parquet")
}

func BenchmarkTableWidths(b *testing.B) {
	a := newArena(b)
	a.raceBothWays("12 million rows of 2 columns", a.makeTable(madeNarrow))
	a.raceBothWays("140,000 rows of 200 columns", a.makeTable(madeWide()))
	a.publishTableMemory("narrow and wide rows between CSV and Parquet")
}

// BenchmarkTableLoads has the other ways into a table. They have no targets.
func BenchmarkTableLoads(b *testing.B) {
	a := newArena(b)
	files := a.makeTable(madeSales)
	packed := files
	packed.csv += ".gz"
	a.shell(a.dir, `gzip -1 --keep "$1"`, files.csv)
	small := a.makeTable(madeTable{"small", 100, madeSales.columns})
	partitioned := a.csvToParquet("2.7 million rows from CSV, in 8 partitions,", files, "--partition-by", "city")
	partitioned.partition = "city"
	for _, r := range []tableRace{a.csvToParquet("2.7 million rows from gzipped CSV", packed), a.csvToParquet("100 rows from CSV", small), partitioned} {
		r.target = 0
		a.raceTable(r)
	}
	a.publishTableMemory("loads with gzip and with partitions")

	config := fmt.Sprintf("receivers: [{from: queue, into: work, table: {into: out, format: parquet, schema: %q}}]\n", files.schema)
	received := a.csvToParquet("2.7 million rows from CSV, sent through a folder,", files)
	received.target = 0
	received.ours.run = func(dir string) {
		testtool.WriteFile(a, filepath.Join(dir, "piecewise.yaml"), config)
		a.piecewise(dir, "send", files.csv, "--to", "queue")
		a.piecewise(dir, "run", "piecewise.yaml", "--once")
	}
	a.raceTable(received)
	a.publish(nil, fact{"Memory, a receiver that loads a table", fmt.Sprintf("%.0f MiB", a.peak["run"]), "256 MiB"})
}

func BenchmarkTenfoldFixedWidth(b *testing.B) {
	a := newArena(b)
	small := a.input("extract.txt", newRecords(), tableSize)
	large := a.input("large.txt", newRecords(), 10*tableSize)
	a.tenfold("2.7 GB of rows to Parquet", a.ingest("270 MB", small, "parquet"), a.ingest("2.7 GB", large, "parquet"), "256 MiB")
}

func BenchmarkTenfoldCSVAndParquet(b *testing.B) {
	a := newArena(b)
	small := a.makeTable(madeSales)
	large := a.makeTable(madeTable{"large", 10 * tableRows, madeSales.columns})
	a.tenfold("27 million rows from CSV to Parquet",
		a.ingestWith("2.7 million", small.csv, "parquet", "--schema", small.schema), a.ingestWith("27 million", large.csv, "parquet", "--schema", large.schema), "256 MiB")
	a.tenfold("27 million rows from Parquet to CSV", a.ingestWith("2.7 million", small.parquet, "csv"), a.ingestWith("27 million", large.parquet, "csv"), "256 MiB")
}
