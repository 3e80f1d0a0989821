package read

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// longestPlausible is the longest record of a mainframe's data set.
const longestPlausible = 32_760

// framing looks for signs that a file is cut in the wrong places, which columns
// of text would not notice. Rows that land past the last column pass for filler.
type framing struct {
	*cutter
	schema  *schema.Schema
	columns []schema.Column
	width   int // what the columns take
	note    func(string)
	// stated says that the schema itself tells how rows end, so that a sign is worth only a note.
	stated bool

	lineEnds []byte // those still to look for
	first    []byte // the first row, or the first line while there is none
	count    int

	notedFormFeed bool
}

func newFraming(c *cutter, s *schema.Schema, note func(string)) (*framing, error) {
	f := &framing{cutter: c, schema: s, columns: s.InRows(), note: note, stated: !s.Sent && (s.RecordLength > 0 || s.RecordSeparator != "")}
	f.width = f.columns[len(f.columns)-1].End()
	switch {
	case c.length > 0: // filler may be packed numbers, whose bytes can be any
	case c.text.charset.EBCDIC:
		f.lineEnds = []byte("\r\f\x1e\x15\x25")
	default:
		f.lineEnds = []byte("\r\f\x1e\n")
	}
	return f, f.checkStart()
}

func (f *framing) checkStart() (err error) {
	size, next, whole := f.cut(f.rest)
	for !whole && !f.atEOF && len(f.rest) <= schema.MaxRecord {
		if f.rest, err = f.readMore(f.rest); err != nil {
			return err
		}
		size, next, whole = f.cut(f.rest)
	}
	f.first = bytes.Clone(f.rest[:size])
	if f.length == 0 {
		if !whole && f.atEOF && f.hasRoomForMore(bytes.TrimRight(f.first, "\r\n")) {
			return rows.Refusef("its %d bytes hold no record separator, but the columns take only %d characters; check the encoding and the record-separator, or set a record-length", size, f.width)
		}
		return nil
	}
	after := f.decode(f.rest[next:min(next+2, len(f.rest))])
	for _, end := range []string{"\r\n", "\n", "\u0085"} {
		if !f.schema.HasPacked() && bytes.HasPrefix(after, []byte(end)) && len(f.rest) > next+f.length/2+2 {
			return rows.Refusef("a line end follows the first %d characters; leave record-length out, or count the line end in it", f.length)
		}
	}
	return nil
}

// between returns a part of a record, as UTF-8.
func (f *framing) between(record []byte, start, end int) []byte {
	from, _ := f.unit.Skip(record, int64(start), true)
	to, _ := f.unit.Skip(record, int64(end), true)
	return f.decode(record[from:to])
}

// filler returns what lies past the last column.
func (f *framing) filler(record []byte) []byte {
	size, _ := f.unit.Skip(record, int64(f.width), true)
	return record[size:]
}

func (f *framing) hasRoomForMore(record []byte) bool {
	return len(record) >= 2*f.width && !f.isBlank(f.filler(record))
}

// checkChunk sees every run of rows, in order.
func (f *framing) checkChunk(c *chunk) error {
	if f.count == 0 {
		f.first = bytes.Clone(c.record(0))
		if f.length > 0 {
			f.noteLines(c)
		}
	}
	f.count += len(c.spans)
	if f.hasMargin && c.formFeed > 0 && !f.notedFormFeed {
		f.notedFormFeed = true
		f.note(fmt.Sprintf("record %d starts with a form feed, which was counted as position 0; "+
			"if it shifts the line's columns, remove it, or give the schema a column of two or more characters that starts at 0", c.formFeed))
	}
	if !slices.ContainsFunc(c.spans, func(s span) bool { return int(s.end-s.start) > f.width }) {
		return nil
	}
	for _, end := range f.lineEnds {
		if row := f.rowThatGoesOn(c, end); row >= 0 {
			f.lineEnds = nil
			return f.object("record %d goes on after the line end %q, and what lies past the columns' %d characters is left out; "+
				`give the schema the record-separator that ends its rows, such as '\n' or '\r'`, c.lines[row], f.decode([]byte{end}), f.width)
		}
	}
	return nil
}

// noteLines looks at the first records of a fixed length for a sign that the file has lines of another.
func (f *framing) noteLines(c *chunk) {
	for row := range min(len(c.spans), 100) {
		for _, column := range f.columns {
			value := f.between(c.record(row), column.Start, column.End())
			if column.Type != schema.Packed && bytes.ContainsAny(value, "\n\u0085") {
				f.note(fmt.Sprintf("record %d has a line end in a column, as if the record-length of %d were wrong; "+
					`if its rows are lines, give the schema record-separator: '\n' in its place`, c.lines[row], f.length))
				return
			}
		}
	}
}

// rowThatGoesOn finds a row with text that lies past both a line end and the last column, or returns -1.
func (f *framing) rowThatGoesOn(c *chunk, end byte) int {
	if f.newline && end == '\n' || bytes.IndexByte(c.data, end) < 0 {
		return -1
	}
	isText := func(b byte) bool { return b > ' ' && b != f.space && !slices.Contains(f.lineEnds, b) }
	for row := range c.spans {
		record := c.record(row)
		text := bytes.TrimLeft(record, "\f") // one in the margin ends no line
		if at := bytes.IndexByte(text, end); at >= 0 && slices.ContainsFunc(text[at:], isText) && slices.ContainsFunc(f.filler(record), isText) {
			return row
		}
	}
	return -1
}

// checkEnd judges a record that may be many rows: a file's only one, or one whose length the sender chose.
func (f *framing) checkEnd() error {
	isOnly := f.count == 1 || f.count == 0 && f.line == 1
	if f.length > 0 && f.stated || f.length == 0 && !isOnly || !f.hasRoomForMore(f.first) {
		return nil
	}
	record := []rune(string(f.decode(f.first)))
	what, wayOut := "its only row", `record-separator: '\n'`
	if f.length > 0 {
		what, wayOut = "a record as its sender cut it", fmt.Sprint("record-length: ", f.length)
	}
	finding := fmt.Sprintf("%s has %d characters, of which the columns take only %d", what, len(record), f.width)
	advice := fmt.Sprintf("give the schema the record-length of one row, or %s if the rest is filler", wayOut)
	switch {
	case f.length == 0 && len(record) > longestPlausible && len(record) > 10*f.width, f.repeats(record):
		return f.object("%s, and the rest looks like more rows; %s", finding, advice)
	case !f.stated:
		f.note(fmt.Sprintf("%s, and the rest is left out; %s", finding, advice))
	}
	return nil
}

func (f *framing) object(format string, args ...any) error {
	if !f.stated {
		return rows.Refusef(format, args...)
	}
	f.note(fmt.Sprintf(format, args...))
	return nil
}

// repeats reports whether a record falls into parts of one length, most of which have
// numbers and words in the same columns. Two parts count only if the columns fill them.
func (f *framing) repeats(record []rune) bool {
	for length := f.width; length <= len(record)/2; length++ {
		count := len(record) / length
		if length > f.width && (len(record)%length != 0 || count < 3) {
			continue
		}
		alike := 0
		for part := range count {
			if f.areAlike(record[part*length:], record[count/2*length:]) {
				alike++
			}
		}
		if alike >= 2 && (length == f.width || alike >= 3) && 3*alike >= 2*count {
			return true
		}
	}
	return false
}

func (f *framing) areAlike(a, b []rune) bool {
	var numbers, words bool
	for _, column := range f.columns {
		aNumber, aWord := startOf(a[column.Start:column.End()])
		bNumber, bWord := startOf(b[column.Start:column.End()])
		if aNumber && bWord || aWord && bNumber {
			return false
		}
		numbers, words = numbers || aNumber && bNumber, words || aWord && bWord
	}
	return numbers && words
}

func startOf(value []rune) (isDigit, isLetter bool) {
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(string(value)))
	return unicode.IsDigit(first), unicode.IsLetter(first)
}
