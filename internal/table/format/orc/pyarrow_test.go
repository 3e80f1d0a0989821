package orc_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// pyarrow writes what it has read as Parquet, whose reader owes nothing to this package.
func TestPyarrowReadsOurs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var batches []*rows.Batch
	for seed := range uint64(12) {
		batches = append(batches, randomBatch(seed, everyKind, 600))
	}
	testtool.WriteFile(t, filepath.Join(dir, "a.orc"), write(t, everyKind, batches...))
	testtool.WriteFile(t, filepath.Join(dir, "empty.orc"), write(t, everyKind))
	printed := tabletest.Python(t, dir, `
import pyarrow.orc as orc, pyarrow.parquet as pq
table = orc.read_table('a.orc')
pq.write_table(table, 'a.parquet')
print(orc.read_table('empty.orc').num_rows, table.schema.field('texts').type, table.schema.field('items').type.value_type.field('huge').type)`)
	sameText(t, "types", printed, "0 list<item: string> decimal128(38, 4)")
	got := formattest.Outcome(t, "a.parquet", "", testtool.ReadFile(t, filepath.Join(dir, "a.parquet")))
	sameText(t, "rows", got, strings.ReplaceAll(outcomeOf(everyKind, batches...), "+00:00", ""))
}

// pyarrowFiles writes one table as Parquet, and as ORC in each way. The integers call for each kind of run.
const pyarrowFiles = `
import datetime, decimal, random, pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
random.seed(1)
n, count = random.randrange, 4000
def column(kind, value): return pa.array([None if n(9) == 0 else value(i) for i in range(count)], kind)
shapes = [lambda i: n(99), lambda i: n(1 << 40) if n(50) == 0 else n(9) - 5000, lambda i: i // 5, lambda i: -i * i, lambda i: n(-1 << 63, 1 << 63), lambda i: 3 * i]
micros = lambda i: random.choice([n(-9 * 10**15, 9 * 10**15), n(-3000, 3000) * 1000, n(-2000, 2000)])
table = pa.table({
    'ok': column(pa.bool_(), lambda i: n(2) == 0), 'tiny': column(pa.int8(), lambda i: n(-128, 128) if i < 2000 else 7),
    'short': column(pa.int16(), lambda i: n(-999, 999)), 'int': column(pa.int32(), shapes[3]), 'long': column(pa.int64(), lambda i: shapes[i // 700](i)),
    'float': column(pa.float32(), lambda i: n(999) / 10), 'double': column(pa.float64(), lambda i: random.random()),
    'few': column(pa.string(), lambda i: 'é' * n(4)), 'many': column(pa.string(), lambda i: str(n(10**9))), 'bytes': column(pa.binary(), lambda i: random.randbytes(n(4))),
    'amount': column(pa.decimal128(9, 2), lambda i: decimal.Decimal(f'{n(-9999, 9999)}e-2')),
    'huge': column(pa.decimal128(38, 9), lambda i: decimal.Decimal(f'{n(-10**38 + 1, 10**38)}e-9')),
    'day': column(pa.date32(), lambda i: n(-700_000, 700_000)), 'seen': column(pa.timestamp('us'), micros), 'sent': column(pa.timestamp('us', 'UTC'), micros),
    'lists': column(pa.list_(pa.list_(pa.int64())), lambda i: [[i, None], [], None][:n(4)]),
    'map': column(pa.map_(pa.string(), pa.struct([('on', pa.date32()), ('note', pa.string())])), lambda i: [('a', {'on': i, 'note': None}), ('"', None)][:n(3)]),
})
pq.write_table(table, 'a.parquet')
for i, compression in enumerate(['uncompressed', 'zlib', 'snappy', 'lz4', 'zstd', 'zlib']):
    orc.write_table(table, f'{i}.orc', compression=compression, file_version='0.11' if i in (2, 5) else '0.12', stripe_size=100_000,
        compression_strategy=['speed', 'compression'][i % 2], dictionary_key_size_threshold=0.8 * (i % 3 > 0))
`

func TestPyarrowsAreRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tabletest.Python(t, dir, pyarrowFiles)
	read := func(name string) string {
		converted := formattest.Convert(t, name, "", testtool.ReadFile(t, filepath.Join(dir, name)))
		if converted.Refusal != "" || len(converted.Bad) > 0 || strings.Count(converted.CSV, "\n") != 4001 {
			t.Fatalf("%s: %s %.3q", name, converted.Refusal, converted.Bad)
		}
		return converted.CSV
	}
	want := read("a.parquet")
	for i := range 6 {
		name := fmt.Sprint(i, ".orc")
		sameText(t, name, read(name), want)
	}
}
