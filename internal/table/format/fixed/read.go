package fixed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// layout has each value in a fixed position.
type layout struct {
	schema    *schema.Schema
	text      charset.Text
	unit      *charset.Charset // what positions count
	fields    []field
	width     int // up to the end of the last column
	hasPacked bool

	framing
}

// field is a column's place in a record, and how to read what is there.
type field struct {
	name       string
	start, end int
	parse      parse.Func
	bulk       parse.Bulk
	isText     bool
	pad        string // empty for blanks
	nullIf     string

	isPacked  bool
	nullBytes []byte            // of a packed decimal
	zoned     *charset.CodePage // of a zoned decimal in EBCDIC
}

func open(in format.Input, s *schema.Schema, note format.NoteFunc) (format.Source, error) {
	reader, cutter, err := openLines(in, s)
	if err != nil {
		return nil, err
	}
	columns := s.InRows()
	l := &layout{schema: s, text: cutter.text, unit: cutter.text.Charset, width: columns[len(columns)-1].End(), hasPacked: s.HasPacked()}
	wasCutByBytes := s.SentAsBytes && s.RecordLength > 0
	if s.Units == schema.Bytes || (s.Units == "" && wasCutByBytes) {
		l.unit = charset.Bytes
	}
	if err := l.startFraming(reader, cutter, note); err != nil {
		return nil, err
	}
	header, err := cutter.readHeader(reader, s.HeaderRows)
	if err != nil {
		return nil, err
	}
	body := records.Body{Schema: s, Note: note, Reader: reader, Layout: l, Skipped: &cutter.skipped, Header: header, HeaderRows: s.HeaderRows}
	for i, column := range columns {
		if column.Name == "" && header == nil { // the file is empty
			return body.Open()
		}
		if column.Name == "" {
			columns[i].Name = l.nameIn(header[0], column)
		}
		if columns[i].Name == "" {
			return nil, rows.Refusef("column %d has no name: the header is blank at %d to %d; name it in the schema", i+1, column.Start, column.End()-1)
		}
		l.fields = append(l.fields, l.newField(columns[i]))
	}
	body.Columns = columns
	return body.Open()
}

func (l *layout) newField(column schema.Column) field {
	s := field{
		name: column.Name, start: column.Start, end: column.End(), parse: l.schema.Parser(column, true), bulk: l.schema.BulkParser(column, true),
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
	if column.Type == schema.Zoned && l.text.Charset.EBCDIC {
		s.zoned = zonedPage(l.text.Charset)
	}
	return s
}

func (l *layout) nameIn(header []byte, column schema.Column) string {
	s := l.newField(column)
	name := s.trim(l.decoder.Decode(s.in(header, l.unit)))
	return strings.TrimSpace(strings.ToValidUTF8(string(name), string(utf8.RuneError)))
}

func (l *layout) CheckPlace(place schema.Column) error {
	if place.Width == 0 {
		return errors.New("a fixed-width file has no fields; give a start and a width")
	}
	return nil
}

// in returns the field's part of a record whose positions count units.
func (s *field) in(record []byte, unit *charset.Charset) []byte {
	gap, _ := unit.Skip(record, int64(s.start), true)
	size, _ := unit.Skip(record[gap:], int64(s.end-s.start), true)
	return record[gap : gap+size]
}

// inBytes returns the field's part of a record whose positions count bytes.
func (s *field) inBytes(record []byte) []byte {
	return record[min(s.start, len(record)):min(s.end, len(record))]
}

func (s *field) trim(value []byte) []byte {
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

type parser struct {
	layout  *layout
	decoder *charset.Decoder
	scratch []byte
	block   block
}

func (l *layout) NewParser() records.Parser {
	return &parser{layout: l, decoder: l.text.NewDecoder()}
}

func (p *parser) Parse(c *records.Chunk, batch *rows.Batch) {
	l := p.layout
	if last := c.Len() - 1; c.IsCutOff && last >= 0 && c.Lines[last] == c.OpenLine {
		batch.Fail(last, "", l.cutOffError())
	}
	for i, s := range l.fields {
		batch.Varying[i].Reserve(batch.Len(), len(c.Data)*(s.end-s.start)/l.width+rows.Slack)
	}
	p.startChunk(c)
	blockRows := records.BlockRows(len(l.fields))
	first := 0 // of the rows that wait for parseBlock
	for row := range c.Len() {
		record := c.Record(row)
		if len(record) > l.width && !l.schema.Filler {
			p.checkRest(batch, row, record)
		}
		if !p.block.takes(record) {
			p.parseBlock(c, batch, first, row)
			p.parseEncoded(batch, row, record)
			first = row + 1
		} else if row-first == blockRows {
			p.parseBlock(c, batch, first, row)
			first = row
		}
	}
	p.parseBlock(c, batch, first, c.Len())
}

// checkRest makes a row bad that has text past its last column.
func (p *parser) checkRest(batch *rows.Batch, row int, record []byte) {
	rest := p.layout.textPastColumns(record, p.decoder)
	if len(rest) == 0 {
		return
	}
	advice := "add a column or widen one, or set filler: true to leave it out"
	if len(rest) >= p.layout.width {
		advice += "; if it is more rows, set the record-length or the record-separator"
	}
	if p.layout.mayBeInBytes() && !charset.IsASCII(record) {
		advice += "; if the widths count bytes, set units: bytes"
	}
	reason := parse.Explain(rest, fmt.Errorf("lies past the last column, which ends at %d; %s", p.layout.width, advice))
	batch.Fail(row, "", &format.Hint{Text: reason.Error(), Apply: func(s *schema.Schema) { s.Filler = true }})
}

// textPastColumns returns the rest of a record, without blanks, padding and line ends.
func (l *layout) textPastColumns(record []byte, t *charset.Decoder) []byte {
	size, _ := l.unit.Skip(record, int64(l.width), true)
	rest := trimBlanks(t.Decode(record[size:]))
	if len(rest) == 0 {
		return nil
	}
	return bytes.Trim(rest, " \x00\t\r\n\f\x1a\u0085"+strings.Trim(l.schema.Pad, "0"))
}

// parseEncoded is the plain way, which takes any record.
func (p *parser) parseEncoded(batch *rows.Batch, row int, record []byte) {
	l := p.layout
	countsBytes := l.unit.IsSingleByte()
	rest := record
	position := 0
	for i := range l.fields {
		s := &l.fields[i]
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

func (p *parser) appendValue(column *rows.Vector, s *field, raw []byte) error {
	if s.isPacked {
		return p.appendPacked(column, s, raw)
	}
	value := s.trim(p.decoder.Decode(raw))
	if len(value) == 0 || string(value) == s.nullIf {
		column.AppendNull()
		return nil
	}
	digits := value
	if s.zoned != nil {
		p.scratch = s.zoned.AppendUTF8(p.scratch[:0], raw)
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

func (p *parser) appendPacked(column *rows.Vector, s *field, raw []byte) error {
	if p.layout.cutter.isBlank(raw) || len(bytes.TrimLeft(raw, "\x00")) == 0 || bytes.Equal(raw, s.nullBytes) {
		column.AppendNull()
		return nil
	}
	if err := parse.Packed(column, raw); err != nil {
		return fmt.Errorf("hex %X %w; if it stands for none, give the column null-if: '%[1]X'", raw, err)
	}
	return nil
}

func (p *parser) NewValueReader(column schema.Column) records.ValueReader {
	s := p.layout.newField(column)
	return func(into *rows.Vector, record []byte) error {
		return p.appendValue(into, &s, s.in(record, p.layout.unit))
	}
}

func (p *parser) Show(raw []byte) format.Record {
	record := records.Show(p.decoder.Decode(raw))
	if record.Raw != nil || p.layout.hasPacked {
		record.Raw = bytes.Clone(raw)
	}
	return record
}

// zonedPage returns an EBCDIC page in which each signed digit reads as IBM's usual letter for
// it. The upper half of its byte is the sign: A, C and E are plus, and B and D minus.
func zonedPage(ebcdic *charset.Charset) *charset.CodePage {
	p := charset.NewCodePage(ebcdic)
	const plus, minus = "{ABCDEFGHI", "}JKLMNOPQR"
	for sign, letters := range map[int]string{0xA0: plus, 0xB0: minus, 0xC0: plus, 0xD0: minus, 0xE0: plus} {
		for digit, letter := range letters {
			p[sign+digit] = letter
		}
	}
	return p
}
