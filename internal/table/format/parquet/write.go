package parquet

import (
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// A block is a row group, which readers want large.
const (
	groupRows   = 122_880
	groupValues = 1 << 20
	groupBytes  = 6 << 20
)

// maxDepth keeps a definition level within a byte, since each list takes two levels.
const maxDepth = 127

func newCodec(fields rows.Fields, _ format.WriteOptions) (*format.Codec, error) {
	for _, field := range fields {
		if field.Type.Depth() > maxDepth {
			return nil, rows.Refusef("the column %q is nested over %d deep, which is too much for Parquet; use another format", field.Name, maxDepth)
		}
	}
	schema := parquetfile.NewSchema(nodesOf(fields)...)
	return &format.Codec{
		Header:     []byte(parquetfile.Magic),
		NewEncoder: func() format.Encoder { return newEncoder(schema, fields) },
		NewFooter:  func() format.Footer { return &footer{schema: schema} },
		BatchSize: func(rows.Constants) rows.Size {
			return rows.Size{Rows: min(groupRows, groupValues/len(fields)), Bytes: groupBytes}.Within(fields)
		},
	}, nil
}

func nodesOf(fields rows.Fields) (nodes []parquetfile.Node) {
	for _, field := range fields {
		nodes = append(nodes, nodeOf(field.Type).Optional().Named(field.Name))
	}
	return nodes
}

func nodeOf(t rows.Type) parquetfile.Node {
	switch {
	case t.Kind == rows.List:
		return parquetfile.List(nodeOf(t.Element()).Optional())
	case t.Kind == rows.Struct:
		return parquetfile.Group(nodesOf(t.Fields)...)
	case t.Kind == rows.Timestamp:
		return parquetfile.Timestamp(time.Microsecond, t.UTC)
	case t.Wide():
		return parquetfile.Decimal(parquetfile.Fixed(16), t.Precision, t.Scale)
	case t.Kind == rows.Decimal:
		return parquetfile.Decimal(parquetfile.Int64, t.Precision, t.Scale)
	}
	return map[rows.Kind]parquetfile.Node{
		rows.String: parquetfile.String, rows.Integer: parquetfile.Int64, rows.Float: parquetfile.Double,
		rows.Boolean: parquetfile.Boolean, rows.Date: parquetfile.Date, rows.Binary: parquetfile.Binary,
	}[t.Kind]
}

// encoder makes a row group of a batch, whose flat vectors it does not copy.
type encoder struct {
	encoder   *parquetfile.Encoder
	shredders []shredder
	columns   []parquetfile.Column
}

func newEncoder(schema *parquetfile.Schema, fields rows.Fields) *encoder {
	e := &encoder{encoder: parquetfile.NewEncoder(schema)}
	for _, field := range fields {
		e.shredders = append(e.shredders, newShredder(field.Type))
	}
	return e
}

func (e *encoder) Encode(batch *rows.Batch) (format.Block, error) {
	e.columns = e.columns[:0]
	for i, v := range batch.Columns {
		e.columns = e.shredders[i].appendColumns(e.columns, v)
	}
	data, group, err := e.encoder.Encode(e.columns, batch.Len())
	return format.Block{Data: data, Summary: group}, err
}

// footer lists a file's row groups.
type footer struct {
	schema *parquetfile.Schema
	groups parquetfile.Footer
}

func (f *footer) Add(block format.Block, offset int64) error {
	return f.groups.Add(block.Summary.(*parquetfile.RowGroup), offset)
}

func (f *footer) Adopt(old *io.SectionReader, from, to []format.Span) error {
	groups, err := parquetfile.RowGroups(old)
	if err != nil {
		return err
	}
	for i, span := range from {
		for ; len(groups) > 0 && groups[0].FileOffset < span.End; groups = groups[1:] {
			if groups[0].FileOffset < span.Start { // its load has been taken out
				continue
			}
			if err := f.groups.Add(&groups[0], to[i].Start-span.Start); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *footer) Encode() ([]byte, error) { return f.groups.Encode(f.schema) }
