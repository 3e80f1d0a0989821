// Package read turns fixed-width, CSV, Avro and Parquet files into batches of typed rows.
package read

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Source is an open file whose columns are known.
type Source interface {
	Fields() rows.Fields
	// NewDecoder returns one of the decoders that share the source's rows.
	NewDecoder(rows.Size) Decoder
	// Finish judges the file as a whole, once all of its rows are decoded.
	Finish() error
}

// Decoder fills the varying columns of a batch, in two steps.
type Decoder interface {
	// Take claims the next rows, or returns io.EOF. Only one decoder may be in it at a time.
	Take(*rows.Batch) error
	// Decode does the rest of the work, beside other decoders. It may find no row to load.
	Decode(*rows.Batch)
	// Record returns a row as the source has it, if it is text.
	Record(row int) Record
}

// Record is a source's row, for the rejects file.
type Record struct {
	Text string
	Raw  []byte // set if Text does not tell every byte
}

func (r Record) isBlank() bool { return strings.TrimSpace(r.Text) == "" }

// Doubt is a sign that a schema lacks a key. It comes as a note, as the reason of a
// bad row, or as the reason of a refusal.
type Doubt struct {
	Text string
	// Settle gives a schema the likeliest key, for schema detect. It is nil if none is likely.
	Settle func(*schema.Schema)
}

func (d *Doubt) Error() string { return d.Text }

func doubtf(settle func(*schema.Schema), format string, args ...any) *Doubt {
	return &Doubt{Text: fmt.Sprintf(format, args...), Settle: settle}
}

func (d *Doubt) refusal() error { return fault.Mark(fault.TableRefused, d) }

// Notes hears what a source assumed or passed over. It is never called by two goroutines at once.
type Notes func(*Doubt)

// rowSource is a source that is read row by row, all of it in Take.
type rowSource interface {
	// appendRow adds one row and returns about its size.
	appendRow(*rows.Batch) (size int, err error)
}

type rowDecoder struct {
	source rowSource
	size   rows.Size
}

func (d rowDecoder) Take(batch *rows.Batch) error {
	for total := 0; batch.Len() < d.size.Rows && total < d.size.Bytes; {
		size, err := d.source.appendRow(batch)
		if errors.Is(err, io.EOF) && batch.Len() > 0 {
			break
		}
		if err != nil {
			return err
		}
		total += size
	}
	return nil
}

func (rowDecoder) Decode(*rows.Batch) {}

func (rowDecoder) Record(int) Record { return Record{} }
