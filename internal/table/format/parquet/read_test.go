package parquet_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

// onePage is a Parquet file of one column and one page, with oddities that no writer at hand makes.
type onePage struct {
	schema []format.SchemaElement // from the column down to its leaf
	chunk  format.ColumnChunk
	rows   int32
	v2     *format.DataPageHeaderV2
	body   string
	size   int // of the body, decompressed
}

func (p onePage) file(t *testing.T) string {
	encode := func(value any) string {
		encoded, err := thrift.Marshal(new(thrift.CompactProtocol), value)
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	header := format.PageHeader{Type: format.DataPage, CompressedPageSize: int32(len(p.body)), UncompressedPageSize: int32(len(p.body))}
	if p.size > 0 {
		header.UncompressedPageSize = int32(p.size)
	}
	if p.v2 != nil {
		header.Type = format.DataPageV2
		header.DataPageHeaderV2 = thrift.New(*p.v2)
	} else {
		header.DataPageHeader = thrift.New(format.DataPageHeader{NumValues: p.rows, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE})
	}
	page := encode(&header) + p.body
	chunk := &p.chunk.MetaData
	chunk.Type = p.schema[len(p.schema)-1].Type.V
	chunk.PathInSchema = []string{"x"}
	chunk.Encoding = append(chunk.Encoding, format.Plain)
	chunk.NumValues = int64(p.rows)
	chunk.DataPageOffset = 4
	chunk.TotalCompressedSize = int64(len(page))
	footer := encode(&format.FileMetaData{
		Version: 1, NumRows: int64(p.rows), Schema: append([]format.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](1)}}, p.schema...),
		RowGroups: []format.RowGroup{{NumRows: int64(p.rows), Columns: []format.ColumnChunk{p.chunk}}},
	})
	return "PAR1" + page + footer + string(binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))) + "PAR1"
}

func leafOf(physical format.Type, repetition format.FieldRepetitionType) []format.SchemaElement {
	return []format.SchemaElement{{Name: "x", Type: thrift.New(physical), RepetitionType: thrift.New(repetition)}}
}

func fixedOf(size int32, logical format.LogicalTypeValue) []format.SchemaElement {
	schema := leafOf(format.FixedLenByteArray, format.Required)
	schema[0].TypeLength = thrift.New(size)
	schema[0].LogicalType.Value = logical
	return schema
}

func compressedWith(codec format.CompressionCodec) format.ColumnChunk {
	return format.ColumnChunk{MetaData: format.ColumnMetaData{Codec: codec}}
}

func TestParquetIsReadRightOrRefusedByName(t *testing.T) {
	const seven = "\x07\x00\x00\x00"
	integers := leafOf(format.Int32, format.Required)
	nulls := leafOf(format.Int32, format.Optional)
	nulls[0].LogicalType.Value = &format.NullType{}
	interval := fixedOf(12, nil)
	interval[0].ConvertedType = thrift.New(deprecated.Interval)
	variant := format.SchemaElement{Name: "v", NumChildren: thrift.New[int32](1), LogicalType: format.LogicalType{Value: &format.VariantType{}}}
	examples := map[string]formattest.Example{"encrypted": {"", "PARE\x00\x00\x00\x00\x00\x00\x00\x00PARE", "refused: it is an encrypted Parquet file…"}}
	for i, c := range []struct {
		onePage
		want string
	}{
		{
			onePage{schema: fixedOf(2, &format.Float16Type{}), rows: 6, body: "\x00\x3c\x00\xc1\xff\x7b\x01\x00\x00\xfc\x00\x7e"},
			`{"x":1} {"x":-2.5} {"x":65504} {"x":5.960464477539063e-08} {"x":"-Inf"} {"x":"NaN"}`,
		},
		{onePage{schema: leafOf(format.Float, format.Required), rows: 1, body: "\xcd\xcc\x8c\x3f"}, `{"x":1.1}`},
		{onePage{schema: interval, rows: 1, body: seven + seven + seven}, `{"x":"P7M7DT0.007S"}`},
		{onePage{schema: fixedOf(20, &format.DecimalType{Precision: 45, Scale: 2}), rows: 1, body: strings.Repeat("\xff", 20)}, `{"x":"-0.01"}`},
		{onePage{schema: fixedOf(1, &format.DecimalType{Precision: 2}), rows: 2, body: "\x9d\x64"}, `{"x":-99} bad 2: the value has more digits…`},
		{onePage{schema: integers}, ""},
		{onePage{schema: integers, rows: 1, chunk: compressedWith(format.Lz4), size: 4, body: "\x00\x00\x00\x04\x00\x00\x00\x05\x40" + seven}, `{"x":7}`},
		{onePage{
			schema: leafOf(format.Int32, format.Optional), rows: 1, chunk: compressedWith(format.Snappy), body: "\x02\x00",
			v2: &format.DataPageHeaderV2{NumValues: 1, NumNulls: 1, NumRows: 1, DefinitionLevelsByteLength: 2},
		}, `{"x":null}`},
		{onePage{
			schema: leafOf(format.Int32, format.Repeated), rows: 2, body: "\x04\x00" + "\x02\x00\x02\x01" + seven,
			v2: &format.DataPageHeaderV2{NumValues: 2, NumNulls: 0, NumRows: 2, RepetitionLevelsByteLength: 2, DefinitionLevelsByteLength: 4},
		}, `{"x":"[]"} {"x":"[7]"}`},
		{onePage{schema: integers, rows: 1, chunk: compressedWith(format.LZO)}, `refused: column "x" is compressed with LZO,…`},
		{onePage{schema: integers, rows: 1, chunk: format.ColumnChunk{MetaData: format.ColumnMetaData{Encoding: []format.Encoding{99}}}}, `refused: … encoding number 99,…`},
		{onePage{schema: integers, rows: 1, chunk: format.ColumnChunk{FilePath: "part-0"}}, `refused: it is a Parquet summary…`},
		{onePage{schema: append([]format.SchemaElement{variant}, integers...)}, `refused: column "v": the type VARIANT…`},
		{onePage{schema: integers, rows: 2, body: seven}, `refused: …damaged…`},
		{onePage{schema: leafOf(format.Int32, format.Optional), rows: 1, body: "\x02\x00\x00\x00\x02\x66" + seven}, `refused: Parquet row 1 is damaged: a column's marks…`},
		{onePage{schema: nulls, rows: 1, body: "\x02\x00\x00\x00\x02\x00"}, `{"x":null}`},
		{onePage{schema: nulls, rows: 1, body: "\x02\x00\x00\x00\x02\x01" + seven}, `refused: Parquet row 1 is damaged: a column's marks…`},
		{
			onePage{schema: integers, rows: 2, body: seven, v2: &format.DataPageHeaderV2{NumValues: 1, NumRows: 1}},
			`refused: Parquet row 2 is damaged: a column has fewer values…`,
		},
		{
			onePage{schema: integers, rows: 1, body: seven + seven, v2: &format.DataPageHeaderV2{NumValues: 2, NumRows: 2}},
			`refused: Parquet row 2 is damaged: a column has more values…`,
		},
	} {
		examples[fmt.Sprint("file ", i+1)] = formattest.Example{"", c.file(t), c.want}
	}
	formattest.Check(t, "a.parquet", examples)
}

// The reader gives a page's memory back as it moves on, so a list must not point into an earlier page.
func TestListsOfAnyLengthAreReadAcrossPagesAndGroups(t *testing.T) {
	type row struct {
		ID    string   `parquet:"id"`
		Words []string `parquet:"words,list"`
	}
	var written []row
	var want []string
	for length := range 300 {
		next := row{ID: fmt.Sprint(length), Words: []string{}}
		for i := range length {
			next.Words = append(next.Words, fmt.Sprint(length, ".", i))
		}
		words, err := json.Marshal(next.Words)
		if err != nil {
			t.Fatal(err)
		}
		written = append(written, next)
		want = append(want, fmt.Sprintf(`{"id":%q,"words":%q}`, next.ID, words))
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, written, parquet.PageBufferSize(512), parquet.MaxRowsPerRowGroup(129)); err != nil {
		t.Fatal(err)
	}
	if got := formattest.Outcome(t, "a.parquet", "", file.String()); got != strings.Join(want, " ") {
		t.Errorf("got other rows: %.300s", got)
	}
}
