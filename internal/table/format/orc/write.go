package orc

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// A block is a stripe, which readers want large. Several are in memory at once.
const (
	stripeRows   = 1 << 16
	stripeValues = 1 << 20
	stripeBytes  = 6 << 20
)

func newCodec(fields rows.Fields, _ format.WriteOptions) (*format.Codec, error) {
	for _, field := range fields {
		if field.Type.Depth() >= orcfile.MaxDepth {
			return nil, rows.Refusef("the column %q is nested %d deep or more, which is too much for ORC; use another format", field.Name, orcfile.MaxDepth)
		}
	}
	types := appendTypes(nil, rows.StructOf(fields))
	return &format.Codec{
		Header:     []byte(orcfile.Magic),
		NewEncoder: func() format.Encoder { return &encoder{} },
		NewFooter:  func() format.Footer { return footer{orcfile.NewTailWriter(types)} },
		BatchSize: func(rows.Constants) rows.Size {
			return rows.Size{Rows: min(stripeRows, stripeValues/len(fields)), Bytes: stripeBytes}.Within(fields)
		},
	}, nil
}

var kinds = map[rows.Kind]orcfile.Kind{
	rows.String: orcfile.String, rows.Integer: orcfile.Long, rows.Decimal: orcfile.Decimal, rows.Float: orcfile.Double,
	rows.Boolean: orcfile.Boolean, rows.Date: orcfile.Date, rows.Timestamp: orcfile.Timestamp, rows.Binary: orcfile.Binary,
	rows.List: orcfile.List, rows.Struct: orcfile.Struct,
}

// appendTypes appends a type and then those that it holds.
func appendTypes(types []orcfile.Type, t rows.Type) []orcfile.Type {
	at := len(types)
	types = append(types, orcfile.Type{Kind: kinds[t.Kind], Precision: uint64(t.Precision), Scale: uint64(t.Scale), IsInUTC: t.UTC})
	for _, field := range t.Fields {
		types[at].Children = append(types[at].Children, uint64(len(types)))
		if t.Kind == rows.Struct {
			types[at].Names = append(types[at].Names, field.Name)
		}
		types = appendTypes(types, field.Type)
	}
	return types
}

// footer lists a file's stripes.
type footer struct{ tail *orcfile.TailWriter }

func (f footer) Add(block format.Block, offset int64) error {
	summary := block.Summary.(orcfile.Summary)
	summary.Offset = uint64(offset)
	f.tail.Add(summary)
	return nil
}

func (f footer) Adopt(old *io.SectionReader, from, to []format.Span) error {
	tail, err := orcfile.ReadTail(old)
	if err != nil {
		return err
	}
	summaries, err := tail.ReadSummaries()
	if err != nil {
		return err
	}
	if !f.tail.HasTypes(tail.Types) {
		return rows.Refusef("a data file of the table has other columns than the table; move it away")
	}
	span := 0
	for _, summary := range summaries {
		start := int64(summary.Offset)
		for span < len(from) && from[span].End <= start {
			span++
		}
		if span < len(from) && from[span].Start <= start { // else its load has been taken out
			summary.Offset = uint64(to[span].Start + start - from[span].Start)
			f.tail.Add(summary)
		}
	}
	return nil
}

func (f footer) Encode() ([]byte, error) { return f.tail.Encode(), nil }
