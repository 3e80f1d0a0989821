package fixed

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// cutter finds the records of a fixed-width file, by a separator or by their length.
type cutter struct {
	text      charset.Text
	length    int              // of a record, or 0
	unit      *charset.Charset // what length counts
	separator *charset.Matcher // used if length is 0
	// byWords finds the next record of a file with descriptor words, and is nil for another.
	byWords  func(data []byte, atEOF bool) (descriptor.Record, error)
	isLines  bool // the separator is a line end, which a CR may precede
	isByteLF bool // that line end is the byte 0x0A, wherever it stands
	// space and tab are those of the encoding.
	space, tab byte
	// hasMargin says that position 0 is in no column or in one of its own, so a form feed there may be carriage control.
	hasMargin bool

	skipped   records.Skipped
	keepBlank bool

	line     int64
	formFeed int64 // the first line that starts with a form feed in its margin, or 0
}

// openLines starts to read a fixed-width file. Its text keeps its own bytes, unless those cannot be cut like ASCII.
func openLines(in format.Input, s *schema.Schema) (*records.Reader, *cutter, error) {
	text, err := charset.OpenText(in, s.Encoding)
	if err != nil {
		return nil, nil, err
	}
	framing := s.Framing()
	lengthIsBytes := (s.RecordLength > 0 && s.SentAsBytes) || framing.Format.HasWords()
	if !text.Charset.IsSingleByte() && (text.Charset.Stateful || !text.Charset.ASCIIIsSingleByte()) {
		if lengthIsBytes || s.Units == schema.Bytes {
			return nil, nil, rows.Refusef("text in %s cannot be cut by bytes; give the schema its widths and any record-length in characters", text.Charset.Name)
		}
		text = text.AsUTF8()
	}
	c := &cutter{text: text, length: s.RecordLength, unit: text.Charset, space: ' ', tab: '\t', skipped: records.Skipped{Left: s.SkipRows}}
	if lengthIsBytes || (s.Units == schema.Bytes && !s.Sent) {
		c.unit = charset.Bytes
	}
	if text.Charset.IsSingleByte() {
		page := charset.NewCodePage(text.Charset)
		c.space = byte(slices.Index(page[:], ' '))
		c.tab = byte(slices.Index(page[:], '\t'))
	}
	if s.Positioned() {
		first := s.InRows()[0]
		c.hasMargin = first.Start > 0 || first.End() == 1
	}
	reader, err := records.NewReader(text)
	reader.Cutter = c
	switch {
	case err != nil:
	case framing.Format.HasWords():
		err = c.useDescriptors(framing, reader)
	case c.length == 0:
		err = c.chooseSeparator(s, reader)
	}
	return reader, c, err
}

func (c *cutter) useDescriptors(framing descriptor.Framing, reader *records.Reader) error {
	c.length = 0
	c.byWords = records.ByDescriptors(framing, 0)
	if err := framing.Check(reader.Uncut, reader.AtEOF); err != nil {
		return rows.Refusef("%w", err)
	}
	return nil
}

func (c *cutter) cutByWords(into *records.Chunk, at, most int, atEOF bool) (int, error) {
	for into.Len() < most {
		record, err := c.byWords(into.Data[at:], atEOF)
		if record.Size == 0 {
			return at, err
		}
		c.line++
		if c.skipped.Left > 0 {
			c.skipped.Pass(false)
		} else {
			into.Add(at+record.Start, at+record.End, c.line)
		}
		at += record.Size
	}
	return at, nil
}

func (c *cutter) chooseSeparator(s *schema.Schema, reader *records.Reader) error {
	if err := c.useSeparator(cmp.Or(s.RecordSeparator, `\n`), s.SentAsBytes); err != nil {
		return err
	}
	_, found := c.separator.Index(reader.Uncut, reader.AtEOF)
	if !found && s.RecordSeparator == "" && slices.Contains(reader.Uncut, '\r') {
		return c.useSeparator(`\r`, false)
	}
	return nil
}

func (c *cutter) useSeparator(typed string, raw bool) error {
	separator, err := charset.ParseSeparator(typed)
	switch {
	case err != nil:
	case raw && !c.text.IsLossy && strings.Trim(separator.Text, "\r\n") != "": // a line end means one in any encoding
		c.separator = charset.RawMatcher(separator)
	default:
		c.isLines = separator.Text == "\n"
		c.isByteLF = c.isLines && c.text.Charset == charset.UTF8
		c.separator, err = c.text.Charset.Matcher(separator)
	}
	if err != nil {
		return rows.Refusef("record-separator: %w", err)
	}
	return nil
}

// readHeader passes over the lines before the rows, and returns those of the header.
func (c *cutter) readHeader(reader *records.Reader, count int) (header [][]byte, err error) {
	for range count {
		line, err := reader.Next()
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

func (c *cutter) TooLong() error {
	return rows.Refusef("line %d is over 4 MiB long; check the encoding and the record-separator, or set a record-length", c.line+1)
}

func (c *cutter) Cut(into *records.Chunk, at, most int, atEOF bool) (int, error) {
	if c.byWords != nil {
		return c.cutByWords(into, at, most, atEOF)
	}
	for {
		at = c.cutPlain(into, at, most)
		if into.Len() >= most || at == len(into.Data) {
			break
		}
		size, next, isWhole := c.measure(into.Data[at:], atEOF)
		if !isWhole && !atEOF {
			break
		}
		c.line++
		start := at
		if c.isLines && mayStartPrefix(into.Data[at]) {
			start += c.prefixSize(into.Data[at : at+size])
		}
		record := into.Data[start : at+size]
		if !isWhole {
			record = c.lastRecord(into, record)
		}
		if c.skipped.Left > 0 {
			c.skipped.Pass(c.isBlank(record))
		} else if (c.keepBlank && isWhole) || !c.isBlank(record) {
			into.Add(start, start+len(record), c.line)
		}
		at += next
	}
	return at, nil
}

// cutPlain is the fast way, for lines of UTF-8 that neither have a prefix nor are blank. It stops at the first other one.
func (c *cutter) cutPlain(into *records.Chunk, at, most int) int {
	if !c.isByteLF || c.skipped.Left > 0 {
		return at
	}
	for data := into.Data; into.Len() < most; {
		size := bytes.IndexByte(data[at:], '\n')
		if size < 1 || mayStartPrefix(data[at]) {
			break
		}
		end := at + size
		for data[end-1] == '\r' {
			end--
		}
		if data[end-1] <= ' ' && c.isBlank(data[at:end]) {
			break
		}
		c.line++
		into.Add(at, end, c.line)
		at += size + 1
	}
	return at
}

func mayStartPrefix(first byte) bool { return first <= '\r' || first == '\xef' }

// measure returns the size of the first record and where the next starts.
func (c *cutter) measure(data []byte, atEOF bool) (size, next int, isWhole bool) {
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

// lastRecord trims what follows the last whole record, and marks it in the chunk if it lacks an end.
// A line end of another kind, or a Ctrl-Z, counts as an end.
func (c *cutter) lastRecord(into *records.Chunk, record []byte) []byte {
	trimmed := bytes.TrimRight(record, "\r\n\x1a\x15")
	isEnded := c.length == 0 && len(trimmed) < len(record)
	if isEnded || c.isBlank(trimmed) {
		return trimmed
	}
	into.OpenLine = c.line
	return record
}

// prefixSize measures what would shift a line's columns: a page break, the CR of an
// LF CR, or the byte order mark of a file that was joined on.
func (c *cutter) prefixSize(line []byte) int {
	rest := bytes.TrimLeft(line, "\f\r")
	if c.hasMargin && !c.isBlank(rest) {
		rest = bytes.TrimLeft(line, "\r")
	}
	if c.text.Charset == charset.UTF8 {
		rest = charset.TrimBOM(rest)
	}
	if len(rest) > 0 && rest[0] == '\f' {
		c.formFeed = cmp.Or(c.formFeed, c.line)
	}
	return len(line) - len(rest)
}

func (c *cutter) isBlank(record []byte) bool {
	for _, b := range record {
		isLineBlank := c.length == 0 && (b == records.EndOfFile || b == c.tab)
		if b != c.space && !isLineBlank {
			return false
		}
	}
	return true
}
