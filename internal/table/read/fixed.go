package read

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

type fixedSource struct {
	*framing
	fields rows.Fields
	slices []slice
	packed bool
}

// slice is a column's place in a record, and how to read what is there.
type slice struct {
	start, end int
	parse      parse.Func
	isText     bool
	isPacked   bool
	pad        string // empty for blanks
	nullIf     string
}

func openFixed(content io.Reader, s *schema.Schema, note func(string)) (Source, error) {
	cutter, err := newCutter(content, s)
	if err != nil {
		return nil, err
	}
	framing, err := newFraming(cutter, s, note)
	if err != nil {
		return nil, err
	}
	header, err := cutter.header(s)
	if err != nil {
		return nil, err
	}
	source := &fixedSource{framing: framing, packed: s.HasPacked()}
	for i, column := range s.InRows() {
		slice := newSlice(s, column)
		if column.Name == "" {
			column.Name = source.nameIn(header, slice)
		}
		switch {
		case column.Name == "" && header == nil:
			return &fixedSource{framing: framing}, framing.checkEnd()
		case column.Name == "":
			return nil, rows.Refusef("column %d has no name: the header is blank at %d to %d; name it in the schema", i+1, slice.start, slice.end-1)
		}
		source.fields, source.slices = append(source.fields, column.Field()), append(source.slices, slice)
	}
	return source, nil
}

func newSlice(s *schema.Schema, column schema.Column) slice {
	result := slice{
		start: column.Start, end: column.End(), parse: s.Parser(column, true),
		isText: column.Field().Type.Kind == rows.String, isPacked: column.Type == schema.Packed,
		pad: cmp.Or(column.Pad, s.Pad), nullIf: column.NullIf,
	}
	// Zeros are a part of a number or a date, wherever they stand.
	if result.pad == " " || result.pad == "0" && !result.isText {
		result.pad = ""
	}
	return result
}

func (f *fixedSource) nameIn(header []byte, s slice) string {
	return strings.ToValidUTF8(string(s.trim(f.between(header, s.start, s.end))), string(utf8.RuneError))
}

func (s *slice) trim(value []byte) []byte {
	switch {
	case s.pad == "":
		return trimBlanks(value)
	case len(trimBlanks(value)) == 0:
		return nil
	case s.pad == "0": // a zero at the end is never padding
		return trimBlanks(bytes.TrimLeft(value, s.pad))
	case s.isText:
		return bytes.Trim(value, s.pad)
	}
	return trimBlanks(bytes.Trim(value, s.pad))
}

// trimBlanks removes spaces, and the NULs that mainframes fill with, eight at a time.
func trimBlanks(value []byte) []byte {
	const spaces = 0x2020202020202020
	start, end := 0, len(value)
	for blanks := 8; blanks == 8 && end >= 8; end -= blanks {
		blanks = bits.LeadingZeros64(binary.LittleEndian.Uint64(value[end-8:])&^spaces) >> 3
	}
	for end > 0 && value[end-1]&^' ' == 0 {
		end--
	}
	if end >= 8 {
		start = bits.TrailingZeros64(binary.LittleEndian.Uint64(value)&^spaces) >> 3
	}
	for start < end && value[start]&^' ' == 0 {
		start++
	}
	return value[start:end]
}

func (f *fixedSource) Fields() rows.Fields { return f.fields }

func (f *fixedSource) NewDecoder(size rows.Size) Decoder {
	return &fixedDecoder{source: f, size: size}
}

type fixedDecoder struct {
	source  *fixedSource
	size    rows.Size
	chunk   chunk
	scratch []byte
}

func (d *fixedDecoder) Take(*rows.Batch) error {
	switch err := d.source.fill(&d.chunk, d.size, false); {
	case errors.Is(err, io.EOF):
		return cmp.Or(d.source.checkEnd(), err)
	case err != nil:
		return err
	}
	return d.source.checkChunk(&d.chunk)
}

func (d *fixedDecoder) Decode(batch *rows.Batch) {
	batch.Lines = append(batch.Lines, d.chunk.lines...)
	if d.chunk.cutShort {
		batch.Fail(batch.Len()-1, "", fmt.Errorf("the file ends within this record; is the record-length of %d right?", d.source.length))
	}
	for i, slice := range d.source.slices {
		batch.Varying[i].Reserve(batch.Len(), len(d.chunk.data)*(slice.end-slice.start)/d.source.width)
	}
	asciiIsItself := !d.source.text.charset.EBCDIC && !d.source.packed
	for row := range d.chunk.spans {
		switch record := d.chunk.record(row); {
		case asciiIsItself && isASCII(record):
			d.decodeASCII(batch, row, record)
		case d.source.page != nil:
			d.decodeCodePage(batch, row, record)
		default:
			d.decodeUTF8(batch, row, record)
		}
	}
}

func (s *slice) of(record []byte) []byte {
	return record[min(s.start, len(record)):min(s.end, len(record))]
}

func (d *fixedDecoder) decodeASCII(batch *rows.Batch, row int, record []byte) {
	for i := range d.source.slices {
		slice, column := &d.source.slices[i], batch.Varying[i]
		value := slice.of(record)
		if slice.pad != "" {
			value = slice.trim(value)
		} else if len(value) > 0 && (value[0] <= ' ' || value[len(value)-1] <= ' ') {
			value = trimBlanks(value)
		}
		switch {
		case len(value) == 0 || string(value) == slice.nullIf:
			column.AppendNull()
		case slice.isText:
			column.AppendBytes(value)
		default:
			if err := slice.parse(column, value); err != nil {
				d.fail(batch, row, i, parse.Explain(value, err))
			}
		}
	}
}

func (d *fixedDecoder) decodeCodePage(batch *rows.Batch, row int, record []byte) {
	for i := range d.source.slices {
		slice := &d.source.slices[i]
		raw := slice.of(record)
		if !slice.isPacked {
			d.scratch = d.source.page.appendUTF8(d.scratch[:0], raw)
			d.decodeField(batch, row, i, d.scratch)
		} else if d.source.isBlank(raw) || len(bytes.TrimLeft(raw, "\x00")) == 0 {
			batch.Varying[i].AppendNull()
		} else if err := parse.Packed(batch.Varying[i], raw); err != nil {
			d.fail(batch, row, i, fmt.Errorf("hex %X %w", raw, err))
		}
	}
}

func (d *fixedDecoder) decodeUTF8(batch *rows.Batch, row int, record []byte) {
	position := 0
	for i := range d.source.slices {
		slice := &d.source.slices[i]
		gap, _ := d.source.unit.Skip(record, int64(slice.start-position), true)
		size, _ := d.source.unit.Skip(record[gap:], int64(slice.end-slice.start), true)
		value := record[gap : gap+size]
		if d.source.text.lossy {
			value = markLost(value)
		}
		d.decodeField(batch, row, i, value)
		record, position = record[gap+size:], slice.end
	}
}

func (d *fixedDecoder) decodeField(batch *rows.Batch, row, i int, value []byte) {
	slice := &d.source.slices[i]
	if value = slice.trim(value); len(value) == 0 || string(value) == slice.nullIf {
		batch.Varying[i].AppendNull()
	} else if err := slice.parse(batch.Varying[i], value); err != nil {
		if !utf8.Valid(value) {
			err = parse.ErrEncoding
		}
		d.fail(batch, row, i, parse.Explain(value, err))
	}
}

func (d *fixedDecoder) fail(batch *rows.Batch, row, i int, reason error) {
	batch.Varying[i].AppendNull()
	batch.Fail(row, d.source.fields[i].Name, reason)
}

func (d *fixedDecoder) Record(row int) Record {
	raw := d.chunk.record(row)
	record := utf8Record(d.source.decode(raw))
	if record.Raw != nil || d.source.packed {
		record.Raw = bytes.Clone(raw)
	}
	return record
}
