package read

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/charset"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// cutter finds the records of a text that is UTF-8 or has one byte a character.
type cutter struct {
	text      textStream
	page      *codePage        // nil for UTF-8
	unit      *charset.Charset // what lengths and positions count
	length    int              // characters a record, or 0
	separator *charset.Matcher // used if length is 0
	newline   bool             // records are lines, which may end in CR
	space     byte
	// hasMargin says that position 0 is in no column or in one of its own, so a form feed there may be carriage control.
	hasMargin bool

	rest  []byte // read, but not yet cut
	atEOF bool
	line  int64
}

// chunk is a run of records.
type chunk struct {
	data  []byte
	spans []span
	lines []int64
	// cutShort says that the last record lacks some of its fixed length.
	cutShort bool
	// formFeed is the first line that starts with a form feed in its margin, or 0.
	formFeed int64
}

type span struct{ start, end uint32 }

func (c *chunk) record(row int) []byte { return c.data[c.spans[row].start:c.spans[row].end] }

func newCutter(content io.Reader, s *schema.Schema) (*cutter, error) {
	text, err := openText(content, s.Encoding)
	if err != nil {
		return nil, err
	}
	c := &cutter{text: text, length: s.RecordLength, space: ' ', hasMargin: s.Positioned() && (s.InRows()[0].Start > 0 || s.InRows()[0].End() == 1)}
	if text.charset.IsSingleByte() {
		c.page = newCodePage(text.charset)
		c.space = byte(slices.Index(c.page[:], ' '))
	} else {
		c.text = text.asUTF8()
	}
	if c.unit = c.text.charset; s.SentAsBytes && c.length > 0 {
		if c.text.lossy {
			return nil, rows.Refusef("it was sent in records of %d bytes, but a character of %s can take several; give the schema a record-length in characters", c.length, text.charset.Name)
		}
		c.unit = charset.Bytes
	}
	if c.rest, err = c.readMore(nil); err != nil || c.length > 0 {
		return c, err
	}
	if err := c.useSeparator(cmp.Or(s.RecordSeparator, `\n`), s.SentAsBytes); err != nil {
		return nil, err
	}
	if _, found := c.separator.Index(c.rest, c.atEOF); !found && s.RecordSeparator == "" && slices.Contains(c.rest, '\r') {
		return c, c.useSeparator(`\r`, false)
	}
	return c, nil
}

func (c *cutter) useSeparator(typed string, raw bool) error {
	separator, err := charset.ParseSeparator(typed)
	switch {
	case err != nil:
	case raw && !c.text.lossy && strings.Trim(separator.Text, "\r\n") != "": // a line end means one in any encoding
		c.separator = charset.RawMatcher(separator)
	default:
		c.newline = separator.Text == "\n"
		c.separator, err = c.text.charset.Matcher(separator)
	}
	if err != nil {
		return rows.Refusef("record-separator: %w", err)
	}
	return nil
}

func (c *cutter) readMore(data []byte) ([]byte, error) {
	data = slices.Grow(data, readSize)
	for end := len(data) + readSize; len(data) < end && !c.atEOF; {
		count, err := c.text.Read(data[len(data):end])
		data, c.atEOF = data[:len(data)+count], errors.Is(err, io.EOF)
		if err != nil && !c.atEOF {
			return nil, err
		}
	}
	return data, nil
}

// fill cuts the next records. It passes over blank ones, unless asked to keep them.
func (c *cutter) fill(into *chunk, size rows.Size, keepBlank bool) (err error) {
	*into = chunk{data: append(into.data[:0], c.rest...), spans: into.spans[:0], lines: into.lines[:0]}
	for at := 0; ; {
		at = c.cutAll(into, at, size.Rows, keepBlank)
		count := len(into.spans)
		switch {
		case count == size.Rows, count > 0 && (c.atEOF || len(into.data) >= size.Bytes):
			c.rest = append(c.rest[:0], into.data[at:]...)
			return nil
		case c.atEOF:
			c.rest = nil
			return io.EOF
		case len(into.data)-at > schema.MaxRecord:
			return rows.Refusef("line %d is over 4 MiB long; check the encoding and the record-separator, or set a record-length", c.line+1)
		case count == 0:
			into.data, at = append(into.data[:0], into.data[at:]...), 0
		case cap(into.data)-len(into.data) < readSize:
			into.data = slices.Grow(into.data, size.Bytes+readSize-len(into.data))
		}
		if into.data, err = c.readMore(into.data); err != nil {
			return err
		}
	}
}

// cutAll adds the whole records from a position on, and returns where they end.
func (c *cutter) cutAll(into *chunk, at, most int, keepBlank bool) int {
	for len(into.spans) < most && at < len(into.data) {
		size, next, whole := c.cut(into.data[at:])
		if !whole && !c.atEOF {
			break
		}
		start := at
		if first := into.data[at]; c.newline && (first <= '\r' || first == '\xef') {
			start += c.leadIn(into.data[at : at+size])
			if start < at+size && into.data[start] == '\f' {
				into.formFeed = cmp.Or(into.formFeed, c.line+1)
			}
		}
		record := into.data[start : at+size]
		if !whole && (c.length == 0 || len(bytes.Trim(record, "\r\n\x1a\x15")) == 0) {
			record = bytes.TrimRight(record, "\r\n\x1a\x15")
		}
		if c.line++; keepBlank || !c.isBlank(record) {
			into.spans = append(into.spans, span{uint32(start), uint32(start + len(record))})
			into.lines = append(into.lines, c.line)
			into.cutShort = !whole && c.length > 0
		}
		at += next
	}
	return at
}

// leadIn measures what would shift a line's columns: a page break, the CR of an
// LF CR, or the byte order mark of a file that was joined on.
func (c *cutter) leadIn(line []byte) int {
	rest := bytes.TrimLeft(line, "\f\r")
	if c.hasMargin && !c.isBlank(rest) {
		rest = bytes.TrimLeft(line, "\r")
	}
	if c.page == nil {
		rest = bytes.TrimPrefix(rest, charset.UTF8.BOM)
	}
	return len(line) - len(rest)
}

// cut returns the size of the first record and where the next starts.
func (c *cutter) cut(data []byte) (size, next int, whole bool) {
	if c.length > 0 {
		size, chars := c.unit.Skip(data, int64(c.length), c.atEOF)
		return size, size, chars == int64(c.length)
	}
	size, whole = c.separator.Index(data, c.atEOF)
	if !whole {
		return len(data), len(data), false
	}
	next = size + c.separator.Size()
	for c.newline && size > 0 && data[size-1] == '\r' {
		size--
	}
	return size, next, true
}

func (c *cutter) isBlank(record []byte) bool {
	for _, b := range record {
		if b != c.space && (c.length > 0 || b != endOfFile && b != '\t') {
			return false
		}
	}
	return true
}

// next returns one record, before any decoder is at work. It leaves the bytes where they are.
func (c *cutter) next(keepBlank bool) ([]byte, error) {
	var one chunk
	if err := c.fill(&one, rows.Size{Rows: 1}, keepBlank); err != nil {
		return nil, err
	}
	return one.record(0), nil
}

// header passes over the rows before the data, and returns the one with the names.
func (c *cutter) header(s *schema.Schema) (names []byte, err error) {
	for row := 0; row < s.SkipRows+s.HeaderRows && err == nil; row++ {
		if row == s.SkipRows {
			names, err = c.next(false)
		} else {
			_, err = c.next(true)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

func (c *cutter) decode(record []byte) []byte {
	if c.page == nil {
		return record
	}
	return c.page.appendUTF8(nil, record)
}

// Lines returns the first records of a fixed-width file after its skip-rows, with its header.
func Lines(content io.Reader, s *schema.Schema, size rows.Size) ([]string, error) {
	c, err := newCutter(content, s)
	if err != nil {
		return nil, err
	}
	if _, err := c.header(&schema.Schema{SkipRows: s.SkipRows}); err != nil {
		return nil, err
	}
	var sample chunk
	if err := c.fill(&sample, size, false); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	lines := make([]string, len(sample.spans))
	for row := range lines {
		lines[row] = string(c.decode(sample.record(row)))
	}
	return lines, nil
}
