package read

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// fixedLayout has each value in a fixed position.
type fixedLayout struct {
	schema    *schema.Schema
	text      textStream
	unit      *charset.Charset // what positions count
	slices    []slice
	width     int // up to the end of the last column
	hasPacked bool

	framing
}

// slice is a column's place in a record, and how to read what is there.
type slice struct {
	name       string
	start, end int
	parse      parse.Func
	isText     bool
	pad        string // empty for blanks
	nullIf     string

	isPacked  bool
	nullBytes []byte    // of a packed decimal
	zoned     *codePage // of a zoned decimal in EBCDIC
}

func openFixed(f *File, s *schema.Schema, note Notes) (Source, error) {
	records, cutter, err := openLines(f, s)
	if err != nil {
		return nil, err
	}
	columns := s.InRows()
	l := &fixedLayout{schema: s, text: cutter.text, unit: cutter.text.charset, width: columns[len(columns)-1].End(), hasPacked: s.HasPacked()}
	if s.Units == schema.Bytes || (s.Units == "" && s.SentAsBytes && s.RecordLength > 0) {
		l.unit = charset.Bytes
	}
	if err := l.startFraming(records, cutter, note); err != nil {
		return nil, err
	}
	header, err := cutter.readHeader(records, s.HeaderRows)
	if err != nil {
		return nil, err
	}
	source := &textSource{schema: s, note: note, records: records, layout: l, header: header}
	for i, column := range columns {
		if column.Name == "" && header == nil { // the file is empty
			return source.start()
		}
		if column.Name == "" {
			columns[i].Name = l.nameIn(header[0], column)
		}
		if columns[i].Name == "" {
			return nil, rows.Refusef("column %d has no name: the header is blank at %d to %d; name it in the schema", i+1, column.Start, column.End()-1)
		}
		l.slices = append(l.slices, l.newSlice(columns[i]))
	}
	source.columns = columns
	return source.start()
}

func (l *fixedLayout) newSlice(column schema.Column) slice {
	s := slice{
		name: column.Name, start: column.Start, end: column.End(), parse: l.schema.Parser(column, true),
		isText: column.Field().Type.Kind == rows.String, pad: cmp.Or(column.Pad, l.schema.Pad), nullIf: column.NullIf,
	}
	// Zeros are a part of a number or a date, wherever they stand.
	if s.pad == " " || (s.pad == "0" && !s.isText) {
		s.pad = ""
	}
	if column.Type == schema.Packed {
		s.isPacked = true
		s.nullBytes = column.NullBytes()
	}
	if column.Type == schema.Zoned && l.text.charset.EBCDIC {
		s.zoned = newCodePage(l.text.charset).forZoned()
	}
	return s
}

func (l *fixedLayout) nameIn(header []byte, column schema.Column) string {
	s := l.newSlice(column)
	name := s.trim(l.transcoder.decode(s.in(header, l.unit)))
	return strings.TrimSpace(strings.ToValidUTF8(string(name), string(utf8.RuneError)))
}

func (l *fixedLayout) locates(place schema.Column) error {
	if place.Width == 0 {
		return errors.New("a fixed-width file has no fields; give a start and a width")
	}
	return nil
}

// in returns the slice's part of a record whose positions count units.
func (s *slice) in(record []byte, unit *charset.Charset) []byte {
	gap, _ := unit.Skip(record, int64(s.start), true)
	size, _ := unit.Skip(record[gap:], int64(s.end-s.start), true)
	return record[gap : gap+size]
}

// inBytes is in, for positions that count bytes.
func (s *slice) inBytes(record []byte) []byte {
	return record[min(s.start, len(record)):min(s.end, len(record))]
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
	start := 0
	end := len(value)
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

type fixedParser struct {
	layout     *fixedLayout
	transcoder *transcoder
	scratch    []byte
}

func (l *fixedLayout) newParser() parser {
	return &fixedParser{layout: l, transcoder: l.text.newTranscoder()}
}

func (p *fixedParser) parse(c *chunk, batch *rows.Batch) {
	l := p.layout
	if last := c.len() - 1; c.isCutOff && last >= 0 && c.lines[last] == c.openLine {
		batch.Fail(last, "", l.cutOffError())
	}
	for i, s := range l.slices {
		batch.Varying[i].Reserve(batch.Len(), len(c.data)*(s.end-s.start)/l.width)
	}
	asciiIsItself := !l.text.charset.EBCDIC && !l.hasPacked
	for row := range c.len() {
		record := c.record(row)
		if len(record) > l.width && !l.schema.Filler {
			p.checkRest(batch, row, record)
		}
		if asciiIsItself && (c.isASCII || isASCII(record)) {
			p.parseASCII(batch, row, record)
		} else {
			p.parseEncoded(batch, row, record)
		}
	}
}

// checkRest makes a row bad that has text past its last column.
func (p *fixedParser) checkRest(batch *rows.Batch, row int, record []byte) {
	rest := p.layout.textPastColumns(record, p.transcoder)
	if len(rest) == 0 {
		return
	}
	advice := "add a column or widen one, or set filler: true to leave it out"
	if len(rest) >= p.layout.width {
		advice += "; if it is more rows, set the record-length or the record-separator"
	}
	if p.layout.mayBeInBytes() && !isASCII(record) {
		advice += "; if the widths count bytes, set units: bytes"
	}
	reason := parse.Explain(rest, fmt.Errorf("lies past the last column, which ends at %d; %s", p.layout.width, advice))
	batch.Fail(row, "", &Doubt{Text: reason.Error(), Settle: func(s *schema.Schema) { s.Filler = true }})
}

// textPastColumns returns the rest of a record, without blanks, padding and line ends.
func (l *fixedLayout) textPastColumns(record []byte, t *transcoder) []byte {
	size, _ := l.unit.Skip(record, int64(l.width), true)
	rest := trimBlanks(t.decode(record[size:]))
	if len(rest) == 0 {
		return nil
	}
	return bytes.Trim(rest, " \x00\t\r\n\f\x1a\u0085"+strings.Trim(l.schema.Pad, "0"))
}

// parseASCII is the fast way, for a record that needs no decoding.
func (p *fixedParser) parseASCII(batch *rows.Batch, row int, record []byte) {
	slices := p.layout.slices
	for i := range slices {
		s := &slices[i]
		column := batch.Varying[i]
		value := s.inBytes(record)
		if s.pad != "" {
			value = s.trim(value)
		} else if len(value) > 0 && (value[0] <= ' ' || value[len(value)-1] <= ' ') {
			value = trimBlanks(value)
		}
		switch {
		case len(value) == 0 || string(value) == s.nullIf:
			column.AppendNull()
		case s.isText:
			column.AppendBytes(value)
		default:
			if err := s.parse(column, value); err != nil {
				column.AppendNull()
				batch.Fail(row, s.name, parse.Explain(value, err))
			}
		}
	}
}

func (p *fixedParser) parseEncoded(batch *rows.Batch, row int, record []byte) {
	l := p.layout
	countsBytes := l.unit.IsSingleByte()
	rest := record
	position := 0
	for i := range l.slices {
		s := &l.slices[i]
		raw := s.inBytes(record)
		if !countsBytes {
			gap, _ := l.unit.Skip(rest, int64(s.start-position), true)
			size, _ := l.unit.Skip(rest[gap:], int64(s.end-s.start), true)
			raw = rest[gap : gap+size]
			rest = rest[gap+size:]
			position = s.end
		}
		if err := p.appendValue(batch.Varying[i], s, raw); err != nil {
			batch.Varying[i].AppendNull()
			batch.Fail(row, s.name, err)
		}
	}
}

func (p *fixedParser) appendValue(column *rows.Vector, s *slice, raw []byte) error {
	if s.isPacked {
		return p.appendPacked(column, s, raw)
	}
	value := s.trim(p.transcoder.decode(raw))
	if len(value) == 0 || string(value) == s.nullIf {
		column.AppendNull()
		return nil
	}
	digits := value
	if s.zoned != nil {
		p.scratch = s.zoned.appendUTF8(p.scratch[:0], raw)
		digits = s.trim(p.scratch)
	}
	err := s.parse(column, digits)
	if err == nil {
		return nil
	}
	if !utf8.Valid(value) {
		err = parse.ErrEncoding
	}
	return parse.Explain(value, err)
}

func (p *fixedParser) appendPacked(column *rows.Vector, s *slice, raw []byte) error {
	if p.layout.cutter.isBlank(raw) || len(bytes.TrimLeft(raw, "\x00")) == 0 || bytes.Equal(raw, s.nullBytes) {
		column.AppendNull()
		return nil
	}
	if err := parse.Packed(column, raw); err != nil {
		return fmt.Errorf("hex %X %w; if it stands for none, give the column null-if: '%[1]X'", raw, err)
	}
	return nil
}

func (p *fixedParser) reader(column schema.Column) valueReader {
	s := p.layout.newSlice(column)
	return func(into *rows.Vector, record []byte) error {
		return p.appendValue(into, &s, s.in(record, p.layout.unit))
	}
}

func (p *fixedParser) show(raw []byte) Record {
	record := utf8Record(p.transcoder.decode(raw))
	if record.Raw != nil || p.layout.hasPacked {
		record.Raw = bytes.Clone(raw)
	}
	return record
}
