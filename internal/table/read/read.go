// Package read turns fixed-width, CSV, Avro and Parquet files into batches of typed rows.
package read

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Source is an open file whose columns are known.
type Source interface {
	Fields() rows.Fields
	// NewDecoder returns one of the decoders that share the source's rows.
	NewDecoder(rows.Size) Decoder
}

// Decoder fills the varying columns of a batch, in two steps.
type Decoder interface {
	// Take claims the next rows, or returns io.EOF. Only one decoder may be in it at a time.
	Take(*rows.Batch) error
	// Decode does the rest of the work, beside other decoders.
	Decode(*rows.Batch)
	// Record returns a row as the source has it, if it is text.
	Record(row int) Record
}

// Record is a source's row, for the rejects file.
type Record struct {
	Text string
	Raw  []byte // set if Text does not tell every byte
}

// Format is a kind of source file.
type Format string

// The formats.
const (
	Fixed   Format = "fixed"
	CSV     Format = "csv"
	Avro    Format = "avro"
	Parquet Format = "parquet"
)

// ParseFormat reads a format's name. None, or auto, gives the empty format.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	switch {
	case format == "" || format == "auto":
		return "", nil
	case slices.Contains([]Format{Fixed, CSV, Avro, Parquet}, format):
		return format, nil
	}
	return "", fmt.Errorf("source-format: %q is none of auto, fixed, csv, avro and parquet", name)
}

// Recognize tells a file's format by its first bytes and its name. It returns
// the empty format for text that may be anything.
func Recognize(name string, content *bufio.Reader) Format {
	head, _ := content.Peek(5) // the next read meets the error again
	extension := strings.ToLower(path.Ext(name))
	switch {
	case bytes.HasPrefix(head, []byte("Obj\x01")) || extension == ".avro":
		return Avro
	case string(head) == "PAR1\x15" || extension == ".parquet":
		return Parquet
	case extension == ".csv" || extension == ".tsv" || extension == ".psv":
		return CSV
	}
	return ""
}

// Open reads the header of any format but Parquet. It calls note with what it had to assume.
func Open(format Format, content io.Reader, s *schema.Schema, note func(string)) (Source, error) {
	switch {
	case format == Avro:
		return openAvro(content)
	case format == CSV, format == "" && !s.Positioned() && (len(s.InRows()) > 0 || s.Delimiter != ""):
		return openCSV(content, s, note)
	case !s.Positioned():
		return nil, rows.Refusef("it is not CSV, Avro or Parquet, so it needs a --schema with starts and widths (piecewise schema detect proposes one); if it is CSV, add --source-format csv")
	}
	return openFixed(content, s, note)
}

// IsTyped reports whether a source's file gives its columns their types.
func IsTyped(source Source) bool {
	switch source.(type) {
	case *avroSource, *parquetSource:
		return true
	}
	return false
}

// rowSource is a source that is read row by row, all of it in Take.
type rowSource interface {
	// appendRow adds one row and returns about its size, and its text if it has one.
	appendRow(*rows.Batch) (size int, text []byte, err error)
}

type rowDecoder struct {
	source rowSource
	size   rows.Size
	texts  *rows.Vector
}

func newRowDecoder(source rowSource, size rows.Size) Decoder {
	return &rowDecoder{source: source, size: size, texts: rows.NewVector(rows.Type{Kind: rows.Binary})}
}

func (d *rowDecoder) Take(batch *rows.Batch) error {
	d.texts.Reset()
	for total := 0; batch.Len() < d.size.Rows && total < d.size.Bytes; {
		size, text, err := d.source.appendRow(batch)
		if errors.Is(err, io.EOF) && batch.Len() > 0 {
			break
		}
		if err != nil {
			return err
		}
		d.texts.AppendBytes(text)
		total += size
	}
	return nil
}

func (d *rowDecoder) Decode(*rows.Batch) {}

func (d *rowDecoder) Record(row int) Record { return utf8Record(d.texts.Text(row)) }
