package write

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/format/parquetfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func prepareParquet(c *Codec) error { //nolint:unparam // other formats can fail
	var nodes []parquetfile.Node
	for _, field := range c.fields {
		nodes = append(nodes, parquetType(field.Type).Optional().Named(field.Name))
	}
	c.parquet = parquetfile.NewSchema(nodes...)
	c.header = []byte(parquetfile.Magic)
	c.NewEncoder = func() Encoder { return &parquetEncoder{encoder: parquetfile.NewEncoder(c.parquet)} }
	return nil
}

func parquetType(t rows.Type) parquetfile.Node {
	switch {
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

// parquetEncoder makes a row group of a batch, whose vectors it does not copy.
type parquetEncoder struct {
	encoder *parquetfile.Encoder
	columns []parquetfile.Column
}

func (e *parquetEncoder) Encode(batch *rows.Batch) (Block, error) {
	e.columns = e.columns[:0]
	for _, v := range batch.Columns {
		e.columns = append(e.columns, parquetfile.Column{
			Definitions: v.Present, Words: v.Words, High: v.High, Bytes: v.Bytes, Offsets: v.Offsets, Constant: v.Constant,
		})
	}
	data, group, err := e.encoder.Encode(e.columns, batch.Len())
	return Block{data: data, group: group}, err
}
