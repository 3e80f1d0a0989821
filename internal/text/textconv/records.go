package textconv

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

// converter finds the records that are to become lines, in the source's own
// bytes as the sender did, and passes their text on.
type converter struct {
	text *transcoder

	separator *charset.Matcher
	counter   *charset.Charset // of a fixed-length record's units
	length    int64
	left      int64 // units in this record
}

func newConverter(p *message.Piece, t Target, head []byte) (*converter, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	newline, _ := t.newline()
	to, bom, _ := t.charset()
	// What the receiver's own system uses says nothing about the sender's file.
	from, err := charset.Lookup(cmp.Or(p.SourceEncoding, charset.UTF8.Name))
	if err != nil {
		return nil, faultAt(0, "SourceEncoding: %v", err)
	}
	from, bomSize := from.Detect(head)
	if to == nil {
		to = from
		bom = head[:bomSize]
	}
	if err := checkNewline(newline, to); err != nil {
		return nil, faultAt(0, "%v", err)
	}
	c := &converter{text: newTranscoder(from, to, newline, bomSize)}
	if len(head) > 0 {
		c.text.output = append(c.text.output, bom...)
	}
	if newline != "" && byRecords(p) {
		if err := c.findRecords(p, from, bomSize > 0); err != nil {
			return nil, faultAt(0, "%v", err)
		}
	}
	return c, nil
}

func (c *converter) findRecords(p *message.Piece, from *charset.Charset, hasBOM bool) error {
	if err := from.CheckRecords(); err != nil {
		return err
	}
	if p.RecordLength == 0 {
		return c.findSeparator(p, from)
	}
	c.counter = from
	c.length = p.RecordLength
	c.left = p.RecordLength
	c.text.lines.oneLineEach = true
	switch {
	case p.RecordLength < 0 || p.RecordLength > message.MaxBodySize:
		return fmt.Errorf("RecordLength %d is out of range", p.RecordLength)
	case p.BinaryIndicator:
		c.counter = charset.Bytes
	case hasBOM:
		c.left++
	}
	return nil
}

func (c *converter) findSeparator(p *message.Piece, from *charset.Charset) error {
	separator, err := charset.ParseSeparator(cmp.Or(p.SourceRecordSeparator, `\n`))
	if err != nil {
		return err
	}
	text := separator.Text
	if p.BinaryIndicator {
		text, _ = from.Encoding.NewDecoder().String(string(separator.Raw)) // decoders do not fail
	}
	if from.EBCDIC {
		text = strings.ReplaceAll(text, "\u0085", "\n")
	}
	switch text {
	case "\r", "\n\r", "\u0085", "\u2028", "\u2029": // other line ends
	default:
		// Records that end in a line end, and pages, are made of lines already.
		isRawLF := p.BinaryIndicator && string(separator.Raw) == "\n" && !from.EBCDIC
		if strings.ContainsAny(text, "\n\f") || isRawLF {
			return nil
		}
		c.text.lines.oneLineEach = true
	}
	c.text.lines.hasSeparator = true
	if p.BinaryIndicator {
		c.separator = charset.RawMatcher(separator)
		return nil
	}
	c.separator, err = from.Matcher(separator)
	return err
}

// convert uses as much of data as it can judge without what follows.
func (c *converter) convert(data []byte, atEOF bool) (used int, err error) {
	for {
		size, isWhole := c.record(data[used:], atEOF)
		converted, err := c.text.write(data[used:used+size], isWhole || atEOF)
		if err != nil {
			return 0, err
		}
		used += converted
		if !isWhole {
			c.left += int64(size - converted) // a count of bytes may stop inside a character
			break
		}
		if err := c.text.endRecord(); err != nil {
			return 0, err
		}
		c.left = c.length
		if c.separator != nil {
			used += c.separator.Size()
			c.text.offset += int64(c.separator.Size())
		}
	}
	if atEOF {
		return used, c.text.finish()
	}
	return used, nil
}

// record measures the text at the front of data that belongs to the current record.
func (c *converter) record(data []byte, atEOF bool) (size int, isWhole bool) {
	switch {
	case c.separator != nil:
		size, isWhole = c.separator.Index(data, atEOF)
		if isWhole || !atEOF {
			return size, isWhole
		}
	case c.counter != nil:
		size, units := c.counter.Skip(data, c.left, atEOF)
		c.left -= units
		return size, c.left == 0
	}
	return len(data), false
}
