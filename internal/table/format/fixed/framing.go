package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// framing is what a layout remembers of the records so far. It shows when a file is cut in the
// wrong places, which columns of text would not notice.
type framing struct {
	reader  *records.Reader
	cutter  *cutter
	decoder *charset.Decoder
	note    format.NoteFunc

	count int    // records so far
	first []byte // the first of them, or the first line while there is none
	// evenSize is the bytes of every ended record so far, or -1 once they differ.
	evenSize int
	// hasOverflowed says that some record has more bytes than the columns take.
	hasOverflowed bool
}

func (l *layout) startFraming(reader *records.Reader, cutter *cutter, note format.NoteFunc) error {
	l.framing = framing{reader: reader, cutter: cutter, decoder: l.text.NewDecoder(), note: note}
	if cutter.byWords != nil {
		return nil
	}
	head := reader.Uncut
	size, next, _ := cutter.measure(head, reader.AtEOF)
	l.first = bytes.Clone(head[:size])
	hasMoreRecords := len(head) > next+cutter.length/2+2
	if cutter.length == 0 || l.hasPacked || !hasMoreRecords {
		return nil
	}
	after := l.decoder.Decode(head[next : next+2])
	for _, end := range []string{"\r\n", "\n", "\u0085"} {
		if bytes.HasPrefix(after, []byte(end)) {
			return rows.Refusef("a line end follows the first %d characters; leave record-length out, or count the line end in it", cutter.length)
		}
	}
	return nil
}

func (l *layout) Inspect(c *records.Chunk) error {
	if l.count == 0 {
		l.first = bytes.Clone(c.Record(0))
		l.evenSize = len(l.first)
		l.noteLineEndInColumn(c)
	}
	l.count += c.Len()
	c.IsASCII = charset.IsASCII(c.Data)
	for row := 0; row < c.Len() && l.evenSize >= 0; row++ {
		if len(c.Record(row)) != l.evenSize && c.Lines[row] != c.OpenLine {
			l.evenSize = -1
		}
	}
	if err := l.checkUnits(c); err != nil {
		return err
	}
	if last := c.Len() - 1; c.Lines[last] == c.OpenLine {
		c.IsCutOff = l.isCutOff(c.Record(last))
	}
	return l.checkLineEnds(c)
}

// isCutOff reports whether a last record without its end has lost a part of its columns.
func (l *layout) isCutOff(record []byte) bool {
	if l.cutter.length > 0 {
		return true
	}
	end := countUnits(record, l.unit)
	isInColumn := slices.ContainsFunc(l.fields, func(s field) bool { return s.start < end && end < s.end })
	return isInColumn || (end < l.width && len(record) < l.evenSize)
}

func (l *layout) cutOffError() error {
	if l.cutter.length > 0 {
		return fmt.Errorf("the file ends within this record; is the record-length of %d right?", l.cutter.length)
	}
	return errors.New("the file ends within this line's columns, as if it were cut off; if the line is whole, add its line end")
}

func countUnits(record []byte, unit *charset.Charset) int {
	_, count := unit.Skip(record, math.MaxInt32, true)
	return int(count)
}

// mayBeInBytes reports whether positions count characters only because the schema does not say.
func (l *layout) mayBeInBytes() bool { return l.schema.Units == "" && !l.unit.IsSingleByte() }

func inBytes(s *schema.Schema) { s.Units = schema.Bytes }

const unitsAdvice = "if the widths count bytes, give the schema units: bytes, and if not, units: characters"

// checkUnits refuses a file whose lines are full in bytes but not in characters, if that changes a value.
func (l *layout) checkUnits(c *records.Chunk) error {
	if c.IsASCII || !l.mayBeInBytes() {
		return nil
	}
	if l.cutter.length > 0 {
		if c.OpenLine > 0 && l.reader.Size%int64(l.cutter.length) == 0 {
			return format.Hintf(inBytes, "it falls into records of %d bytes, but not of %[1]d characters; %s", l.cutter.length, unitsAdvice).Refusal()
		}
		return nil
	}
	fillsInBytes := l.evenSize == l.width || (l.evenSize > l.width && l.charactersVary(c))
	for row := range c.Len() {
		l.hasOverflowed = l.hasOverflowed || len(c.Record(row)) > l.width
	}
	// Among lines of several sizes one may fill the width by chance, above all if it ends in text.
	mayFillAlone := !l.hasOverflowed && !l.fields[len(l.fields)-1].isText
	for row := range c.Len() {
		record := c.Record(row)
		isFull := fillsInBytes || (mayFillAlone && len(record) == l.width)
		if isFull && !charset.IsASCII(record) && l.cutsOtherwiseByBytes(record) {
			return format.Hintf(inBytes, "line %d has %d characters in %d bytes, and only the bytes fill its columns; %s",
				c.Lines[row], countUnits(record, l.unit), len(record), unitsAdvice).Refusal()
		}
	}
	return nil
}

func (l *layout) charactersVary(c *records.Chunk) bool {
	first := countUnits(l.first, l.unit)
	for row := range c.Len() {
		if countUnits(c.Record(row), l.unit) != first {
			return true
		}
	}
	return false
}

// cutsOtherwiseByBytes reports whether cutting by bytes gives whole characters, and other values.
func (l *layout) cutsOtherwiseByBytes(record []byte) (differs bool) {
	for i := range l.fields {
		s := &l.fields[i]
		if !utf8.Valid(l.decoder.Decode(s.inBytes(record))) {
			return false
		}
		differs = differs || !bytes.Equal(trimBlanks(s.inBytes(record)), trimBlanks(s.in(record, l.unit)))
	}
	return differs
}

// checkLineEnds refuses a record that goes on after a line end and past its columns, since that would be rows.
func (l *layout) checkLineEnds(c *records.Chunk) error {
	if l.cutter.length > 0 || l.schema.StatesRecords() {
		return nil
	}
	lineEnds := []byte("\r\f\x1e\n")
	if l.text.Charset.EBCDIC {
		lineEnds = []byte("\r\f\x1e\x15\x25")
	}
	for _, end := range lineEnds {
		if (l.cutter.isLines && end == '\n') || bytes.IndexByte(c.Data, end) < 0 {
			continue
		}
		for row := range c.Len() {
			record := c.Record(row)
			_, after, _ := bytes.Cut(bytes.TrimLeft(record, "\f"), []byte{end}) // one in the margin ends no line
			if !l.cutter.isBlank(after) && len(l.textPastColumns(record, l.decoder)) > 0 {
				return rows.Refusef("record %d goes on after the line end %q, so it may be several rows; "+
					`give the schema the record-separator that ends its rows, such as '\n' or '\r'`, c.Lines[row], l.decoder.Decode([]byte{end}))
			}
		}
	}
	return nil
}

// noteLineEndInColumn looks at the first records of a fixed length for a sign that the file has lines.
func (l *layout) noteLineEndInColumn(c *records.Chunk) {
	if l.cutter.length == 0 {
		return
	}
	for row := range min(c.Len(), 100) {
		for i := range l.fields {
			s := &l.fields[i]
			if !s.isPacked && bytes.ContainsAny(l.decoder.Decode(s.in(c.Record(row), l.unit)), "\n\u0085") {
				l.note(format.Hintf(nil, "record %d has a line end in a column, as if the record-length of %d were wrong; "+
					`if its rows are lines, give the schema record-separator: '\n' in its place`, c.Lines[row], l.cutter.length))
				return
			}
		}
	}
}

func (l *layout) Finish() (linesBefore int64, err error) {
	if l.cutter.hasMargin && l.cutter.formFeed > 0 {
		l.note(format.Hintf(nil, "record %d starts with a form feed, which was counted as position 0; "+
			"if it shifts the line's columns, remove it, or give the schema a column of two or more characters that starts at 0", l.cutter.formFeed))
	}
	return int64(l.schema.SkipRows + l.schema.HeaderRows), l.checkOnlyLine()
}

// checkOnlyLine refuses a file of one line that may hold several rows, which would pass for filler,
// a header or a trailer. If that line is a row with its line end, it only gives a note.
func (l *layout) checkOnlyLine() error {
	isOnly := l.count == 1 || (l.count == 0 && l.cutter.line == 1)
	areRecordsKnown := l.cutter.length > 0 || l.schema.StatesRecords()
	if !isOnly || areRecordsKnown {
		return nil
	}
	if len(l.textPastColumns(l.first, l.decoder)) < l.width {
		return nil
	}
	hint := format.Hintf(nil, "its only line has room for several rows, since the columns take only %d characters; if it has no record separators, "+
		`give the schema a record-length, and if the rest is filler, filler: true and record-separator: '\n'`, l.width)
	isEndedRow := l.count == 1 && !l.reader.EndsOpen()
	if !isEndedRow {
		return hint.Refusal()
	}
	if l.schema.Filler { // otherwise the row is bad
		l.note(hint)
	}
	return nil
}
