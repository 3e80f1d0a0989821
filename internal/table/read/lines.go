package read

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// lineCutter finds the records of a fixed-width file, by a separator or by their length.
type lineCutter struct {
	text      textStream
	length    int              // of a record, or 0
	unit      *charset.Charset // what length counts
	separator *charset.Matcher // used if length is 0
	isLines   bool             // the separator is a line end, which a CR may precede
	space     byte
	// hasMargin says that position 0 is in no column or in one of its own, so a form feed there may be carriage control.
	hasMargin bool

	skip      int // lines still to pass over
	keepBlank bool

	line     int64
	formFeed int64 // the first line that starts with a form feed in its margin, or 0
}

// openLines starts to read a fixed-width file. Its text keeps its own bytes, unless those cannot be cut like ASCII.
func openLines(f *File, s *schema.Schema) (*recordReader, *lineCutter, error) {
	text, err := openText(f.content, s.Encoding)
	if err != nil {
		return nil, nil, err
	}
	lengthIsBytes := s.RecordLength > 0 && s.SentAsBytes
	if !text.charset.IsSingleByte() && (text.charset.Stateful || !text.charset.ASCIIIsSingleByte()) {
		if lengthIsBytes || s.Units == schema.Bytes {
			return nil, nil, rows.Refusef("text in %s cannot be cut by bytes; give the schema its widths and any record-length in characters", text.charset.Name)
		}
		text = text.asUTF8()
	}
	c := &lineCutter{text: text, length: s.RecordLength, unit: text.charset, space: ' ', skip: s.SkipRows}
	if lengthIsBytes || (s.Units == schema.Bytes && !s.Sent) {
		c.unit = charset.Bytes
	}
	if text.charset.IsSingleByte() {
		c.space = byte(slices.Index(newCodePage(text.charset)[:], ' '))
	}
	if s.Positioned() {
		first := s.InRows()[0]
		c.hasMargin = first.Start > 0 || first.End() == 1
	}
	records, err := newRecordReader(text)
	records.cutter = c
	if err == nil && c.length == 0 {
		err = c.chooseSeparator(s, records)
	}
	return records, c, err
}

func (c *lineCutter) chooseSeparator(s *schema.Schema, records *recordReader) error {
	if err := c.useSeparator(cmp.Or(s.RecordSeparator, `\n`), s.SentAsBytes); err != nil {
		return err
	}
	_, found := c.separator.Index(records.rest, records.atEOF)
	if !found && s.RecordSeparator == "" && slices.Contains(records.rest, '\r') {
		return c.useSeparator(`\r`, false)
	}
	return nil
}

func (c *lineCutter) useSeparator(typed string, raw bool) error {
	separator, err := charset.ParseSeparator(typed)
	switch {
	case err != nil:
	case raw && !c.text.lossy && strings.Trim(separator.Text, "\r\n") != "": // a line end means one in any encoding
		c.separator = charset.RawMatcher(separator)
	default:
		c.isLines = separator.Text == "\n"
		c.separator, err = c.text.charset.Matcher(separator)
	}
	if err != nil {
		return rows.Refusef("record-separator: %w", err)
	}
	return nil
}

// readHeader passes over the lines before the rows, and returns those of the header.
func (c *lineCutter) readHeader(records *recordReader, count int) (header [][]byte, err error) {
	for range count {
		line, err := records.next()
		if line == nil {
			return header, err
		}
		header = append(header, line)
		c.keepBlank = true
	}
	// A record of a fixed length is a row whatever it holds. A blank line is none.
	c.keepBlank = c.length > 0
	return header, nil
}

func (c *lineCutter) tooLong() error {
	return rows.Refusef("line %d is over 4 MiB long; check the encoding and the record-separator, or set a record-length", c.line+1)
}

func (c *lineCutter) cut(into *chunk, at, most int, atEOF bool) (int, error) {
	for into.len() < most && at < len(into.data) {
		size, next, isWhole := c.measure(into.data[at:], atEOF)
		if !isWhole && !atEOF {
			break
		}
		c.line++
		start := at
		if first := into.data[at]; c.isLines && (first <= '\r' || first == '\xef') {
			start += c.leadIn(into.data[at : at+size])
		}
		record := into.data[start : at+size]
		if !isWhole {
			record = c.lastRecord(into, record)
		}
		if c.skip > 0 {
			c.skip--
		} else if (c.keepBlank && isWhole) || !c.isBlank(record) {
			into.add(start, start+len(record), c.line)
		}
		at += next
	}
	return at, nil
}

// measure returns the size of the first record and where the next starts.
func (c *lineCutter) measure(data []byte, atEOF bool) (size, next int, isWhole bool) {
	if c.length > 0 {
		size, chars := c.unit.Skip(data, int64(c.length), atEOF)
		return size, size, chars == int64(c.length)
	}
	size, isWhole = c.separator.Index(data, atEOF)
	if !isWhole {
		return len(data), len(data), false
	}
	next = size + c.separator.Size()
	for c.isLines && size > 0 && data[size-1] == '\r' {
		size--
	}
	return size, next, true
}

// lastRecord takes what follows the last whole record. A line end or a Ctrl-Z shows that it was not cut off.
func (c *lineCutter) lastRecord(into *chunk, record []byte) []byte {
	trimmed := bytes.TrimRight(record, "\r\n\x1a\x15")
	isEnded := c.length == 0 && len(trimmed) < len(record)
	if isEnded || c.isBlank(trimmed) {
		return trimmed
	}
	into.openLine = c.line
	return record
}

// leadIn measures what would shift a line's columns: a page break, the CR of an
// LF CR, or the byte order mark of a file that was joined on.
func (c *lineCutter) leadIn(line []byte) int {
	rest := bytes.TrimLeft(line, "\f\r")
	if c.hasMargin && !c.isBlank(rest) {
		rest = bytes.TrimLeft(line, "\r")
	}
	if c.text.charset == charset.UTF8 {
		rest = bytes.TrimPrefix(rest, charset.UTF8.BOM)
	}
	if len(rest) > 0 && rest[0] == '\f' {
		c.formFeed = cmp.Or(c.formFeed, c.line)
	}
	return len(line) - len(rest)
}

func (c *lineCutter) isBlank(record []byte) bool {
	for _, b := range record {
		isLineBlank := c.length == 0 && (b == endOfFile || b == '\t')
		if b != c.space && !isLineBlank {
			return false
		}
	}
	return true
}
