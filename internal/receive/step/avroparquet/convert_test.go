package avroparquet

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"
	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

type record = map[string]any

func recordOf(fields string) string {
	return `{"type":"record","name":"Row","namespace":"hr","fields":[` + fields + `]}`
}

// container writes an Avro file. A value of type encoded goes in as it is.
func container(t testing.TB, schema string, values []any, options ...ocf.WriterOpt) []byte {
	t.Helper()
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(schema, avro.WithLaxNames(nil)), options...)
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range values {
		if raw, isRaw := value.(encoded); isRaw {
			_, err = writer.Write([]byte(raw))
		} else {
			err = writer.Encode(value)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

type encoded string

// query converts a file and has DuckDB run SQL on the result, which is the table t.
func query(t *testing.T, file []byte, sql string) string {
	t.Helper()
	var converted bytes.Buffer
	if err := Convert(&converted, bytes.NewReader(file)); err != nil {
		t.Fatal(err)
	}
	duckdb := exec.Command(filepath.Join(testtool.Tool(t, "duckdb"), "bin", "duckdb"), "-list", "-noheader", "-c",
		"SET autoinstall_known_extensions = false; CREATE VIEW t AS FROM 't.parquet'; "+sql)
	duckdb.Dir = t.TempDir()
	duckdb.Env = append(os.Environ(), "TZ=UTC")
	testtool.WriteFile(t, filepath.Join(duckdb.Dir, "t.parquet"), converted.Bytes())
	output, err := duckdb.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestEveryTypeKeepsItsValueAndPlace(t *testing.T) {
	logical := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name) }
	decimal := func(precision int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":2}`, precision)
	}
	const id = "00112233-4455-6677-8899-aabbccddeeff"
	huge, _ := new(big.Rat).SetString("-999999999999999999999999999999999999.99")
	columns := []struct {
		schema string
		value  any
		want   string
	}{
		{`"boolean"`, true, "BOOLEAN|true"},
		{`"int"`, -1 << 31, "INTEGER|-2147483648"},
		{`"long"`, 1<<63 - 1, "BIGINT|9223372036854775807"},
		{`"float"`, 1.5, "FLOAT|1.5"},
		{`"double"`, 0.1, "DOUBLE|0.1"},
		{`"string"`, "né😀", "VARCHAR|né😀"},
		{`["null","string"]`, "", "VARCHAR|"},
		{`["string","null"]`, nil, "VARCHAR|NULL"},
		{`["long"]`, 3, "BIGINT|3"},
		{`"null"`, nil, "INTEGER|NULL"},
		{`"bytes"`, []byte{0, 255}, `BLOB|\x00\xFF`},
		{`["null","bytes"]`, []byte{}, "BLOB|"},
		{`{"type":"fixed","name":"Two","size":2}`, []byte("ab"), "BLOB|ab"},
		{`{"type":"enum","name":"Suit","symbols":["A","B"]}`, "B", "VARCHAR|B"},
		{`["null","hr.Suit"]`, "A", "VARCHAR|A"},
		{`"Two"`, []byte("cd"), "BLOB|cd"},
		{logical("int", "date"), -1, "DATE|1969-12-31"},
		{logical("int", "time-millis"), 1001, "TIME|00:00:01.001"},
		{logical("long", "time-micros"), 1000001, "TIME|00:00:01.000001"},
		{logical("long", "timestamp-millis"), 253402300799999, "TIMESTAMP WITH TIME ZONE|9999-12-31 23:59:59.999+00"},
		{`["null",` + logical("long", "timestamp-micros") + `]`, int64(-1), "TIMESTAMP WITH TIME ZONE|1969-12-31 23:59:59.999999+00"},
		{logical("long", "local-timestamp-millis"), 1, "TIMESTAMP|1970-01-01 00:00:00.001"},
		{logical("long", "local-timestamp-nanos"), 1, "TIMESTAMP_NS|1970-01-01 00:00:00.000000001"},
		{logical("long", "unheard-of"), 1, "BIGINT|1"},
		{logical("string", "uuid"), id, "VARCHAR|" + id},
		{`{"type":"fixed","name":"Id","size":16,"logicalType":"uuid"}`, id, "UUID|" + id},
		{`{"type":"fixed","name":"Span","size":12,"logicalType":"duration"}`, avro.Duration{Months: 1, Days: 2, Milliseconds: 3000}, "INTERVAL|1 month 2 days 00:00:03"},
		{decimal(9), big.NewRat(-1, 100), "DECIMAL(9,2)|-0.01"},
		{decimal(18), big.NewRat(128, 100), "DECIMAL(18,2)|1.28"},
		{decimal(19), big.NewRat(-129, 100), "DECIMAL(19,2)|-1.29"},
		{`["null",` + decimal(38) + `]`, huge, "DECIMAL(38,2)|-999999999999999999999999999999999999.99"},
		{`{"type":"fixed","name":"Money","size":16,"logicalType":"decimal","precision":5,"scale":1}`, big.NewRat(-5, 2), "DECIMAL(5,1)|-2.5"},
	}
	var fields, names, selects, want []string
	row := record{}
	for i, column := range columns {
		name := fmt.Sprintf("pay-%d", len(columns)-i)
		row[name] = column.value
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, name, column.schema))
		names = append(names, name)
		selects = append(selects, fmt.Sprintf("SELECT DISTINCT typeof(%[1]q), %[1]q::VARCHAR FROM t;", name))
		want = append(want, column.want)
	}
	file := container(t, recordOf(strings.Join(fields, ",")), []any{row, row})
	got := strings.Split(query(t, file, strings.Join(selects, "")+"SELECT column_name FROM (DESCRIBE t)"), "\n")
	want = append(want, names...)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

var nested = recordOf(`
	{"name":"z","type":["null",{"type":"array","items":["null",{"type":"array","items":["null","double"]}]}]},
	{"name":"home","type":["null",{"type":"record","name":"Place","namespace":"geo","fields":[
		{"name":"tags","type":{"type":"map","values":["null",{"type":"array","items":"string"}]}},
		{"name":"city","type":["string","null"]}]}]},
	{"name":"past","type":{"type":"array","items":["null","geo.Place"]}}`)

func nestedRecords() *rapid.Generator[any] {
	text := rapid.StringMatching(`[a-cé]{0,3}`)
	orNull := func(g *rapid.Generator[any]) *rapid.Generator[any] { return rapid.OneOf(g, g, rapid.Just[any](nil)) }
	list := func(g *rapid.Generator[any]) *rapid.Generator[any] { return rapid.SliceOfN(g, 0, 3).AsAny() }
	place := orNull(rapid.Custom(func(t *rapid.T) any {
		return record{"tags": rapid.MapOfN(text, orNull(list(text.AsAny())), 0, 3).Draw(t, ""), "city": orNull(text.AsAny()).Draw(t, "")}
	}))
	numbers := orNull(list(orNull(list(orNull(rapid.SampledFrom([]any{0.0, 1.5, -2.0}))))))
	return rapid.Custom(func(t *rapid.T) any {
		return record{"z": numbers.Draw(t, ""), "home": place.Draw(t, ""), "past": list(place).Draw(t, "")}
	})
}

func TestNestedValuesComeBackAsTheyWere(t *testing.T) {
	var rows []any
	generator := nestedRecords()
	for seed := range 1000 {
		rows = append(rows, generator.Example(seed))
	}
	lines := strings.Split(query(t, container(t, nested, rows), "SELECT to_json(t) FROM t"), "\n")
	if len(lines) != len(rows) {
		t.Fatalf("got %d rows", len(lines))
	}
	for i, line := range lines {
		var got any
		if err := json.Unmarshal([]byte(line), &got); err != nil || !reflect.DeepEqual(got, rows[i]) {
			t.Fatalf("row %d is %s, want %v (%v)", i, line, rows[i], err)
		}
	}
}

func TestAUnionOfSeveralTypesBecomesAGroup(t *testing.T) {
	schema := recordOf(`{"name":"id","type":["int","string"]},{"name":"more","type":{"type":"array","items":["null",
		{"type":"long","logicalType":"timestamp-millis"},{"type":"bytes","logicalType":"decimal","precision":4,"scale":1},
		{"type":"fixed","name":"Id","size":16,"logicalType":"uuid"},{"type":"enum","name":"Suit","symbols":["A"]},
		{"type":"record","name":"In","fields":[{"name":"a,b","type":["null","float"]},{"name":"c","type":{"type":"map","values":["boolean"]}}]}]}}`)
	file := container(t, schema, []any{
		encoded("\x00\x0e" + "\x06" + "\x00" + "\x02\x02" + "\x04\x02\xfb" + "\x00"),
		encoded("\x02\x02x" + "\x06" + "\x060123456789abcdef" + "\x08\x00" + "\x0a\x02\x00\x00\xc0\x3f\x02\x02k\x00\x01\x00" + "\x00"),
	})
	got := query(t, file, "SELECT id.member0, id.member1 FROM t; SELECT m IS NULL, m.* FROM (SELECT unnest(more) m FROM t)")
	want := `7|NULL
NULL|x
true|NULL|NULL|NULL|NULL|NULL
false|1970-01-01 00:00:00.001+00|NULL|NULL|NULL|NULL
false|NULL|-0.5|NULL|NULL|NULL
false|NULL|NULL|30313233-3435-3637-3839-616263646566|NULL|NULL
false|NULL|NULL|NULL|A|NULL
false|NULL|NULL|NULL|NULL|{'a,b': 1.5, 'c': {k=true}}`
	if got != want {
		t.Fatalf("got\n%s", got)
	}
}

func TestLongListsSpanPages(t *testing.T) {
	var rows []any
	for size := range 300 {
		rows = append(rows, slices.Repeat([]int{size}, size))
	}
	file := container(t, `{"type":"array","items":"long"}`, rows)
	if got := query(t, file, "SELECT count(*) FILTER (coalesce(list_sum(value), 0) = len(value) ** 2), sum(len(value)) FROM t"); got != "300|44850" {
		t.Fatalf("got %q", got)
	}
}

// testCodec writes what the converter only reads.
type testCodec struct {
	ocf.Codec
	name     string
	compress func([]byte) ([]byte, error)
}

func (c testCodec) Name() string { return c.name }

func (c testCodec) Compress(block []byte) ([]byte, error) { return c.compress(block) }

func TestEveryCodec(t *testing.T) {
	// Go has no bzip2 writer: this is the output of bzip2 for the two longs below.
	bzipped := func([]byte) ([]byte, error) {
		return hex.DecodeString("425a68393141592653594cbe7351000000400014002000210082b1772453850904cbe73510")
	}
	xzipped := func(block []byte) ([]byte, error) {
		var packed bytes.Buffer
		writer, err := xz.NewWriter(&packed)
		if err != nil {
			return nil, err
		}
		_, err = writer.Write(block)
		err = errors.Join(err, writer.Close())
		return packed.Bytes(), err
	}
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(6), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil), testCodec{ocf.SnappyCodec(), "bzip2", bzipped}, testCodec{ocf.SnappyCodec(), "xz", xzipped}} {
		file := container(t, `"long"`, []any{1, 2}, ocf.WithCodec(codec))
		if got := query(t, file, "SELECT value FROM t"); got != "1\n2" || !IsAvro(file[:4]) {
			t.Errorf("%s: got %q", codec.Name(), got)
		}
	}
}

func TestAFileWithoutRecordsKeepsItsColumns(t *testing.T) {
	if got := query(t, container(t, nested, nil), "SELECT count(*), count(home.city) FROM t"); got != "0|0" {
		t.Fatalf("got %q", got)
	}
}

func TestALargeFileIsWrittenInRowGroups(t *testing.T) {
	defer func(usual int) { groupBytes = usual }(groupBytes)
	groupBytes = 1 << 20
	const size, count = 10_000, 180
	data := testtool.RandomBytes(1, size*count)
	rows := []any{}
	for i := range count {
		rows = append(rows, record{"n": i, "blob": data[i*size:][:size]})
	}
	file := container(t, recordOf(`{"name":"n","type":"int"},{"name":"blob","type":"bytes"}`), rows)
	got := query(t, file, fmt.Sprintf("SELECT num_row_groups FROM parquet_file_metadata('t.parquet');"+
		"SELECT count(DISTINCT n), count(DISTINCT blob) FROM t; SELECT hex(blob)[:8] FROM t WHERE n = %d", count-1))
	if want := fmt.Sprintf("2\n%d|%[1]d\n%X", count, data[(count-1)*size:][:4]); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestWhatParquetCannotHoldIsRefusedByField(t *testing.T) {
	doubling := `{"type":"record","name":"R0","fields":[{"name":"a","type":"int"}]}`
	for i := 1; i < 40; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i, doubling, i-1)
	}
	for _, c := range []struct {
		schema string
		values []any
		want   string
	}{
		{`["null","Row"]`, nil, `field "f" holds the record hr.Row inside itself`},
		{`{"type":"record","name":"In","fields":[{"name":"id","type":["null","int","In"]}]}`, nil, `field "f.id" holds the record hr.In inside itself`},
		{`{"type":"array","items":{"type":"record","name":"None","fields":[]}}`, nil, `field "f" is a record without fields`},
		{strings.Repeat(`{"type":"array","items":`, 101) + `"int"` + strings.Repeat("}", 101), nil, "nested more than 100 deep"},
		{doubling, nil, "limit of 10000 columns"},
		{`"string"`, []any{encoded("\x02a"), encoded("\x02\xff")}, `record 2: field "f" holds a string that is not UTF-8`},
		{`{"type":"bytes","logicalType":"decimal","precision":2}`, []any{encoded("\x0a\x00\x80\x00\x00\x00")}, `record 1: field "f" holds a decimal of more than its 2 digits`},
	} {
		err := Convert(io.Discard, bytes.NewReader(container(t, recordOf(`{"name":"f","type":`+c.schema+`}`), c.values)))
		if fault.CodeOf(err) != fault.ConversionFailed || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestDamageIsTheFilesFaultAndAFailingDiskIsNot(t *testing.T) {
	file := container(t, `"string"`, []any{"a", "b"})
	header := len(container(t, `"string"`, nil))
	for size := range len(file) {
		if refused := fault.Is(Convert(io.Discard, bytes.NewReader(file[:size]))); refused == (size == header) {
			t.Errorf("the first %d bytes: refused is %v", size, refused)
		}
		err := Convert(io.Discard, io.MultiReader(bytes.NewReader(file[:size]), iotest.ErrReader(os.ErrPermission)))
		if !errors.Is(err, os.ErrPermission) {
			t.Errorf("a failure after %d bytes: got %v", size, err)
		}
	}
	reader, unwritable := io.Pipe()
	reader.Close()
	if err := Convert(unwritable, bytes.NewReader(file)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkConvert has the Avro library's decoding alone beside it, as a peer.
func BenchmarkConvert(b *testing.B) {
	rows := make([]any, 200_000)
	for i := range rows {
		rows[i] = record{"id": i, "name": fmt.Sprint("employee number ", i*7919), "pay": float64(i) / 3, "tags": []string{"a", "bc"}}
	}
	file := container(b, recordOf(`{"name":"id","type":"long"},{"name":"name","type":["null","string"]},
		{"name":"pay","type":"double"},{"name":"tags","type":{"type":"array","items":"string"}}`), rows)
	b.Run("convert", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			if err := Convert(io.Discard, bytes.NewReader(file)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("decode-only", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			reader, err := ocf.NewReader(bytes.NewReader(file))
			for err == nil {
				err = reader.Decode(new(any))
			}
			if !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
		}
	})
}
