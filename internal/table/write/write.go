// Package write encodes batches as CSV, JSON Lines, Parquet and Avro.
//
// Every format here is a header, blocks that know nothing of each other, and
// perhaps a footer. So blocks are encoded in parallel, and a file can be made
// anew from parts of an older one without decoding them.
package write

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/parquetfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Format names a kind of file, and is its extension.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	Avro    Format = "avro"
)

// formats has the function that gives a Codec its header and its encoders.
var formats = map[Format]func(*Codec) error{
	CSV:     prepareCSV,
	JSONL:   prepareJSONL,
	Parquet: prepareParquet,
	Avro:    prepareAvro,
}

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if formats[format] != nil {
		return format, nil
	}
	var known []string
	for _, format := range slices.Sorted(maps.Keys(formats)) {
		known = append(known, string(format))
	}
	return "", fmt.Errorf("format: %q is none of %s", name, strings.Join(known, ", "))
}

// Encoder turns batches into blocks. A block is valid until the next call.
type Encoder interface {
	Encode(*rows.Batch) (Block, error)
}

// Block is a batch as a file holds it.
type Block struct {
	// Guarded counts the values that got an apostrophe.
	Guarded int64

	data  []byte
	group *parquetfile.RowGroup // Parquet's description of it
}

// Codec writes the files of one table.
type Codec struct {
	// NewEncoder returns an encoder for one goroutine.
	NewEncoder func() Encoder

	fields        rows.Fields
	guardFormulas bool
	header        []byte
	parquet       *parquetfile.Schema // set for the one format that has a footer
}

// NewCodec prepares a format for some columns. With guardFormulas, text in CSV
// that a spreadsheet would run gets an apostrophe in front.
func NewCodec(format Format, fields rows.Fields, guardFormulas bool) (*Codec, error) {
	format, err := ParseFormat(string(format))
	if err != nil {
		return nil, err
	}
	codec := &Codec{fields: fields, guardFormulas: guardFormulas}
	return codec, formats[format](codec)
}

// BatchSize returns the size of a good block, given the table's constant columns.
func (c *Codec) BatchSize(constants rows.Constants) rows.Size {
	if c.parquet != nil { // a block is a row group, which readers want large
		return rows.Size{Rows: min(122_880, 1<<20/len(c.fields)), Bytes: 6 << 20}
	}
	perRow := 0
	for _, field := range c.fields {
		perRow += len(field.Name) + 16
	}
	for _, constant := range constants {
		perRow += len(constant.Bytes)
	}
	return rows.Size{Rows: 2<<20/perRow + 1, Bytes: 1 << 20}
}

// Span is a run of whole blocks in a file.
type Span struct{ Start, End int64 }

// File is a data file that is being written.
type File struct {
	codec  *Codec
	out    io.Writer
	size   int64
	footer parquetfile.Footer
}

// NewFile writes the header.
func (c *Codec) NewFile(out io.Writer) (*File, error) {
	file := &File{codec: c, out: out}
	return file, file.write(c.header)
}

// Size returns the bytes written so far.
func (f *File) Size() int64 { return f.size }

func (f *File) write(data []byte) error {
	count, err := f.out.Write(data)
	f.size += int64(count)
	return err
}

// Append adds a block.
func (f *File) Append(block Block) error {
	if block.group != nil {
		if err := f.footer.Add(block.group, f.size); err != nil {
			return err
		}
	}
	return f.write(block.data)
}

// Adopt copies spans of an older file of the same table, and returns where they are now.
func (f *File) Adopt(old *io.SectionReader, spans []Span) (moved []Span, err error) {
	var groups []parquetfile.RowGroup
	if f.codec.parquet != nil {
		if groups, err = parquetfile.RowGroups(old); err != nil {
			return nil, err
		}
	}
	for _, span := range spans {
		for ; len(groups) > 0 && groups[0].FileOffset < span.End; groups = groups[1:] {
			if groups[0].FileOffset >= span.Start {
				if err := f.footer.Add(&groups[0], f.size-span.Start); err != nil {
					return nil, err
				}
			}
		}
		length := span.End - span.Start
		if _, err := io.CopyN(f.out, io.NewSectionReader(old, span.Start, length), length); err != nil {
			return nil, err
		}
		moved = append(moved, Span{f.size, f.size + length})
		f.size += length
	}
	return moved, nil
}

// Finish writes the footer.
func (f *File) Finish() error {
	if f.codec.parquet == nil {
		return nil
	}
	encoded, err := f.footer.Encode(f.codec.parquet)
	if err != nil {
		return err
	}
	return f.write(encoded)
}
