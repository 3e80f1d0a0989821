package registry_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFormatsAreFoundByName(t *testing.T) {
	for _, f := range registry.All {
		canRead := f.Open != nil
		if found, err := registry.Readable(strings.ToUpper(f.Name)); (found == f) != canRead || (err == nil) != canRead {
			t.Errorf("reading %s: got %v, %v", f.Name, found, err)
		}
		canWrite := f.NewCodec != nil
		if found, err := registry.Writable(f.Name); (found == f) != canWrite || (err == nil) != canWrite {
			t.Errorf("writing %s: got %v, %v", f.Name, found, err)
		}
	}
	if found, err := registry.Readable("auto"); found != nil || err != nil {
		t.Errorf("auto gives %v, %v", found, err)
	}
}

func TestContentOutranksNameAndNameOutranksSchema(t *testing.T) {
	const positions = "columns: [{name: a, start: 0, width: 3}]"
	formattest.Check(t, "a.TSV", map[string]formattest.Example{
		"by name":      {positions, "a\nx\n", `{"a":"x"}`},
		"by content":   {"", "Obj\x01", "refused: it cannot be read as Avro…"},
		"like Parquet": {"", "PAR1\nx\n", `{"PAR1":"x"}`},
	})
	formattest.Check(t, "a.txt", map[string]formattest.Example{
		"positions":   {positions, "a\nx\n", `{"a":"a"} {"a":"x"}`},
		"a delimiter": {"delimiter: ';'", "a\nx\n", `{"a":"x"}`},
		"no schema":   {"", "a\nx\n", "refused: it is not CSV, … so it needs a --schema…"},
	})
}

// everyType has a column of each type, with a value as text and as JSON.
var everyType = []struct {
	rows.Type
	text, json string
}{
	{rows.Type{Kind: rows.Integer}, "-7", "-7"},
	{rows.Type{Kind: rows.String}, "né", `"né"`},
	{rows.Type{Kind: rows.Decimal, Precision: 9, Scale: 2}, "-1.28", "-1.28"},
	{rows.Type{Kind: rows.Decimal, Precision: 38, Scale: 1}, "-12345678901234567890123.5", "-12345678901234567890123.5"},
	{rows.Type{Kind: rows.Float}, "0.1", "0.1"},
	{rows.Type{Kind: rows.Boolean}, "y", "true"},
	{rows.Type{Kind: rows.Date}, "1969-12-31", `"1969-12-31"`},
	{rows.Type{Kind: rows.Timestamp}, "2004-09-28 01:02:03.000004", `"2004-09-28 01:02:03.000004"`},
	{rows.Type{Kind: rows.Timestamp, UTC: true}, "2004-09-28 01:00", `"2004-09-28 01:00:00+00:00"`},
	{rows.Type{Kind: rows.Binary}, "ab", `"YWI="`},
}

// A table relies on this of every format that it writes, and that has types of its own.
func TestTypedFormatsKeepValuesAndCanLeaveBlocksOut(t *testing.T) {
	for _, f := range registry.All {
		if !f.IsTyped || f.NewCodec == nil {
			continue
		}
		for _, c := range everyType {
			t.Run(f.Name+" "+c.String(), func(t *testing.T) {
				fields := rows.Fields{{Name: "block", Type: rows.Type{Kind: rows.Integer}}, {Name: "v", Type: c.Type}}
				codec, err := f.NewCodec(fields, format.WriteOptions{})
				must(t, err)
				old, spans := writeThreeBlocks(t, codec, fields, c.text)

				var file strings.Builder
				writer, err := codec.NewWriter(&file)
				must(t, err)
				_, err = writer.Adopt(io.NewSectionReader(strings.NewReader(old), 0, int64(len(old))), []format.Span{spans[0], spans[2]})
				must(t, err)
				must(t, writer.Finish())
				want := fmt.Sprintf(`{"block":0,"v":%s} {"block":0,"v":null} {"block":2,"v":%[1]s} {"block":2,"v":null}`, c.json)
				if got := formattest.Outcome(t, "a."+f.Name, "", file.String()); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			})
		}
	}
}

// writeThreeBlocks gives each block its number, with a value and then with a null.
func writeThreeBlocks(t *testing.T, codec *format.Codec, fields rows.Fields, value string) (content string, spans []format.Span) {
	var file strings.Builder
	writer, err := codec.NewWriter(&file)
	must(t, err)
	encoder := codec.NewEncoder()
	for number := range int64(3) {
		batch := rows.NewBatch(fields, nil)
		batch.Lines = []int64{1, 2}
		batch.Columns[0].AppendWord(number)
		batch.Columns[0].AppendWord(number)
		must(t, parse.For(fields[1].Type.Kind, parse.Notation{})(batch.Columns[1], []byte(value)))
		batch.Columns[1].AppendNull()
		block, err := encoder.Encode(batch)
		must(t, err)
		start := writer.Size()
		must(t, writer.Append(block))
		spans = append(spans, format.Span{Start: start, End: writer.Size()})
	}
	must(t, writer.Finish())
	return file.String(), spans
}
