// Package typed has what the formats that bring their own types share: a decoder for
// files that are read row by row, and the conversion of values to those of a column.
package typed

import (
	"errors"
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// RowSource is a source that is read row by row.
type RowSource interface {
	// AppendRow adds one row and returns about its size, or io.EOF.
	AppendRow(*rows.Batch) (size int, err error)
}

// NewDecoder returns a decoder that does all of its work in Take.
func NewDecoder(source RowSource, size rows.Size) format.Decoder {
	return rowDecoder{source: source, size: size}
}

type rowDecoder struct {
	source RowSource
	size   rows.Size
}

func (d rowDecoder) Take(batch *rows.Batch) error {
	for total := 0; batch.Len() < d.size.Rows && total < d.size.Bytes; {
		size, err := d.source.AppendRow(batch)
		if errors.Is(err, io.EOF) && batch.Len() > 0 {
			break
		}
		if err != nil {
			return err
		}
		total += size
		if batch.Len() == SampleRows {
			Reserve(batch, d.size, total)
		}
	}
	return nil
}

// SampleRows are enough to tell how large a batch will be. A small file never has so many.
const SampleRows = 4096

// Reserve makes room for the rest of a batch, going by its first rows and their total size.
func Reserve(batch *rows.Batch, size rows.Size, total int) {
	count := batch.Len()
	rest := min(size.Rows, size.Bytes/(total/count+1)) - count
	if rest <= 0 {
		return
	}
	batch.Lines = slices.Grow(batch.Lines, rest)
	for _, column := range batch.Varying {
		column.Reserve(rest, len(column.Bytes)*rest/count)
	}
}

func (rowDecoder) Decode(*rows.Batch) {}

func (rowDecoder) Record(int) format.Record { return format.Record{} }
