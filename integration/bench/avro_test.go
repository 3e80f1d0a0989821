package bench_test

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// avroColumn has a type in Avro and in DuckDB. Its values come as the library takes them, and as CSV has them.
type avroColumn struct {
	avro, duckdb string
	next         func(random *rand.Rand, row int) (value any, text string)
}

func plainColumn(avroType, duckdbType string, next func(random *rand.Rand, row int) any) avroColumn {
	return avroColumn{avroType, duckdbType, func(random *rand.Rand, row int) (any, string) {
		value := next(random, row)
		if value == nil {
			return nil, ""
		}
		return value, fmt.Sprint(value)
	}}
}

// orderColumns are like those of recordSchema.
var orderColumns = []avroColumn{
	plainColumn(`"long"`, "BIGINT", func(_ *rand.Rand, row int) any { return row }),
	plainColumn(`["null","string"]`, "VARCHAR", func(r *rand.Rand, _ int) any { return fmt.Sprint("Customer ", r.IntN(50_000)) }),
	plainColumn(`["null","string"]`, "VARCHAR", func(r *rand.Rand, _ int) any {
		return []any{"Lisbon", "Oslo", "Buenos Aires", "Nairobi", "Wellington", "Kuala Lumpur", "Quebec", nil}[r.IntN(8)]
	}),
	{`{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}`, "DECIMAL(12, 2)", func(r *rand.Rand, _ int) (any, string) {
		cents := r.Int64N(10_000_000)
		return big.NewRat(cents, 100), fmt.Sprintf("%d.%02d", cents/100, cents%100)
	}},
	{`{"type":"int","logicalType":"date"}`, "DATE", func(r *rand.Rand, _ int) (any, string) {
		day := time.Date(2025, 1, 1+r.IntN(365), 0, 0, 0, 0, time.UTC)
		return day, day.Format(time.DateOnly)
	}},
	plainColumn(`["null","long"]`, "BIGINT", func(r *rand.Rand, _ int) any { return r.IntN(1000) }),
	plainColumn(`"string"`, "VARCHAR", func(r *rand.Rand, _ int) any { return fmt.Sprintf("P-%05d", r.IntN(20_000)) }),
}

// nestedColumns are an array of records, a map, and a union of two types.
var nestedColumns = []avroColumn{
	{
		`{"type":"array","items":{"type":"record","name":"Item","fields":[{"name":"sku","type":"string"},{"name":"price","type":"double"}]}}`,
		"STRUCT(sku VARCHAR, price DOUBLE)[]", func(r *rand.Rand, _ int) (any, string) {
			items := make([]any, r.IntN(6))
			texts := make([]string, len(items))
			for i := range items {
				sku := fmt.Sprint("S", r.IntN(5000))
				price := float64(r.IntN(100_000)) / 100
				items[i] = map[string]any{"sku": sku, "price": price}
				texts[i] = fmt.Sprintf("{'sku': %s, 'price': %v}", sku, price)
			}
			return items, "[" + strings.Join(texts, ", ") + "]"
		},
	},
	{`{"type":"map","values":"long"}`, "MAP(VARCHAR, BIGINT)", func(r *rand.Rand, _ int) (any, string) {
		counts := map[string]int{"clicks": r.IntN(100), "views": r.IntN(10_000)}
		return counts, fmt.Sprintf("{clicks=%d, views=%d}", counts["clicks"], counts["views"])
	}},
	{`["long","string"]`, "STRUCT(member0 BIGINT, member1 VARCHAR)", func(r *rand.Rand, _ int) (any, string) {
		number := r.Int64N(1_000_000)
		if number%2 == 0 {
			return number, fmt.Sprintf("{'member0': %d, 'member1': NULL}", number)
		}
		return fmt.Sprint("R", number), fmt.Sprintf("{'member0': NULL, 'member1': R%d}", number)
	}},
}

// avroRows are the same rows in two files.
type avroRows struct {
	avro, csv string
	types     string // of the columns, for DuckDB
}

// avroRows writes blocks of the usual 64 KiB.
func (a *arena) avroRows(name string, columns []avroColumn, count int, options ...ocf.WriterOpt) avroRows {
	var names, fields, types []string
	for i, column := range columns {
		names = append(names, fmt.Sprint("c", i))
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, names[i], column.avro))
		types = append(types, fmt.Sprintf("%s: '%s'", names[i], column.duckdb))
	}
	files := avroRows{filepath.Join(a.dir, name+".avro"), filepath.Join(a.dir, name+".csv"), strings.Join(types, ", ")}
	binary, err := os.Create(files.avro)
	a.must(err)
	text, err := os.Create(files.csv)
	a.must(err)
	records, err := ocf.NewWriter(binary, avro.MustParse(`{"type":"record","name":"Row","fields":[`+strings.Join(fields, ",")+`]}`), options...)
	a.must(err)
	lines := csv.NewWriter(bufio.NewWriterSize(text, 1<<20))
	random := rand.New(rand.NewPCG(3, 4))
	record := map[string]any{}
	line := make([]string, len(columns))
	for row := range count {
		for i, column := range columns {
			record[names[i]], line[i] = column.next(random, row)
		}
		if err := errors.Join(records.Encode(record), lines.Write(line)); err != nil {
			a.Fatal(err)
		}
	}
	lines.Flush()
	a.must(errors.Join(lines.Error(), records.Close(), binary.Close(), text.Close()))
	return files
}

// receiveConverted is timed from a queue that is filled before each run.
func (a *arena) receiveConverted(name, source string) contestant {
	queue := source + ".queue"
	fill := func(string) {
		a.must(os.RemoveAll(queue))
		state, err := os.MkdirTemp(a.dir, "state")
		a.must(err)
		a.piecewise(a.dir, "send", source, "--to", queue, "--state", state)
	}
	fill("")
	return contestant{name: name, check: fill, run: func(dir string) {
		a.piecewise(dir, "receive", "--from", queue, "--into", "out", "--once", "--convert", "parquet")
	}}
}

// raceAvro checks that all outputs have the same rows. Nested values are for --convert alone, since ingest makes text of them.
func (a *arena) raceAvro(what string, files avroRows, isNested bool) {
	duckdb := filepath.Join(testtool.Tool(a, "duckdb"), "bin", "duckdb")
	contestants := []contestant{
		{name: "duckdb", run: func(dir string) {
			a.shell(dir, `mkdir out; "$1" -c "$2"; sync out/*`, duckdb, fmt.Sprintf(
				`COPY (FROM read_csv('%s', columns = {%s}, header = false, auto_detect = false)) TO 'out/rows.parquet'`, files.csv, files.types))
		}},
		a.receiveConverted("--convert", files.avro),
	}
	if !isNested {
		contestants = append(contestants, a.convert("ingest", files.avro, "parquet"))
	}
	var agreed string
	for i, c := range contestants {
		contestants[i].check = func(dir string) {
			found := a.shell(dir, `"$1" -csv -c "SELECT count(*), sum(hash(t)) FROM 'out/*.parquet' t"`, duckdb)
			if agreed != "" && found != agreed {
				a.Fatalf("the outputs differ:\n%s%s", agreed, found)
			}
			agreed = found
			if c.check != nil {
				c.check(dir)
			}
		}
	}
	t := a.race(rounds(), contestants...)
	for _, c := range contestants[1:] {
		a.publish([]ratio{{what + " to Parquet, by " + c.name, "DuckDB, from CSV", t[c.name], t["duckdb"], 1}})
	}
	peak := max(a.peak["receive"], a.peak["ingest"])
	clear(a.peak)
	a.publish(nil, fact{"Memory, " + what + " to Parquet", fmt.Sprintf("%.0f MiB", peak), "256 MiB"})
}

func withDeflate() ocf.WriterOpt { return ocf.WithCodec(ocf.DeflateCodec(6)) }

func BenchmarkAvro(b *testing.B) {
	a := newArena(b)
	a.raceAvro("2.7 million rows of Avro (deflate)", a.avroRows("orders", orderColumns, 2_700_000, withDeflate()), false)
}

func BenchmarkAvroShapes(b *testing.B) {
	a := newArena(b)
	snappy := ocf.WithCodec(ocf.SnappyCodec())
	a.raceAvro("50,000 Avro rows of 210 columns", a.avroRows("wide", slices.Repeat(orderColumns, 30), 50_000, snappy), false)
	a.raceAvro("500,000 nested Avro rows", a.avroRows("nested", slices.Concat(orderColumns, nestedColumns), 500_000, snappy), true)
}

func BenchmarkAvroCodecs(b *testing.B) {
	a := newArena(b)
	a.raceAvro("A million rows of Avro (not compressed)", a.avroRows("null", orderColumns, 1_000_000), false)
	for _, codec := range []ocf.Codec{ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		a.raceAvro("A million rows of Avro ("+codec.Name()+")", a.avroRows(codec.Name(), orderColumns, 1_000_000, ocf.WithCodec(codec)), false)
	}
}

// packer compresses blocks with the program of its name.
type packer struct {
	ocf.Codec
	name string
}

func (p packer) Name() string { return p.name }

func (p packer) Compress(block []byte) ([]byte, error) {
	command := exec.Command(p.name)
	command.Stdin = bytes.NewReader(block)
	return command.Output()
}

func BenchmarkAvroSlowCodecs(b *testing.B) {
	a := newArena(b)
	testtool.Tool(b, "packers")
	for _, name := range []string{"bzip2", "xz"} {
		codec := ocf.WithCodec(packer{ocf.SnappyCodec(), name})
		a.raceAvro("270,000 rows of Avro ("+name+")", a.avroRows(name, orderColumns, 270_000, codec), false)
	}
}

func BenchmarkTenfoldAvro(b *testing.B) {
	a := newArena(b)
	snappy := ocf.WithCodec(ocf.SnappyCodec())
	small := a.avroRows("small", orderColumns, 1_000_000, snappy).avro
	large := a.avroRows("large", orderColumns, 10_000_000, snappy).avro
	const what = "10 million rows of Avro to Parquet, by "
	a.tenfold(what+"ingest", a.convert("1 million", small, "parquet"), a.convert("10 million", large, "parquet"), "256 MiB")
	a.tenfold(what+"--convert", a.receiveConverted("1 million", small), a.receiveConverted("10 million", large), "256 MiB")
}
