package mainframe

import (
	"bytes"

	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// cutter finds the records in any record format. It leaves the trailer-bytes uncut.
type cutter struct {
	source *source
	// next returns the first record of some data. Its Size is 0 if more data is needed, or there is none left.
	next func(data []byte, atEOF bool) (descriptor.Record, error)
	line int64
}

func (t *source) newCutter() *cutter {
	c := &cutter{source: t}
	switch framing := t.schema.Framing(); {
	case framing.Format.HasWords():
		c.next = records.ByDescriptors(framing, t.schema.HeaderBytes)
	case t.hasLines():
		c.next = c.nextLine
	default:
		c.next = c.nextFixed
	}
	return c
}

func (t *source) hasLines() bool { return t.schema.RecordFormat == schema.Lines }

func (t *source) isFixed() bool { return !t.hasLines() && !t.schema.Framing().Format.HasWords() }

func (c *cutter) Cut(into *records.Chunk, at, most int, atEOF bool) (int, error) {
	end := max(len(into.Data)-c.source.schema.TrailerBytes, at)
	skipsBlanks := c.source.hasLines()
	for into.Len() < most {
		record, err := c.next(into.Data[at:end], atEOF)
		if record.Size == 0 || err != nil {
			return at, err
		}
		c.line++
		if !skipsBlanks || len(c.source.machine.Trim(into.Data[at+record.Start:at+record.End])) > 0 {
			into.Add(at+record.Start, at+record.End, c.line)
		}
		at += record.Size
	}
	return at, nil
}

func (c *cutter) TooLong() error {
	return rows.Refusef("record %d is over 4 MiB long; check the record-format and the encoding", c.line+1)
}

func (c *cutter) nextFixed(data []byte, atEOF bool) (descriptor.Record, error) {
	length := c.source.schema.RecordLength
	if len(data) >= length {
		return descriptor.Record{End: length, Size: length}, nil
	}
	if atEOF && !isEndMark(data) {
		return descriptor.Record{}, c.source.refuse("it may have been cut off, or have a header or a trailer of another length",
			"it does not fall into records of %d bytes: %d are left after record %d", length, len(data), c.line)
	}
	return descriptor.Record{}, nil
}

// isEndMark reports whether some last bytes are none, or only what a PC adds to a file.
func isEndMark(data []byte) bool {
	data = bytes.TrimSuffix(data, []byte{records.EndOfFile})
	return len(data) == 0 || string(data) == "\n" || string(data) == "\r\n"
}

// The line ends of EBCDIC.
const nextLine, lineFeed = 0x15, 0x25

func (c *cutter) nextLine(data []byte, atEOF bool) (descriptor.Record, error) {
	end := c.source.lineEnd(data)
	if end >= 0 {
		return descriptor.Record{End: len(bytes.TrimRight(data[:end], "\r")), Size: end + 1}, nil
	}
	if !atEOF || isEndMark(data) {
		return descriptor.Record{}, nil
	}
	last := bytes.TrimSuffix(data, []byte{records.EndOfFile})
	if len(last) < c.source.schema.RecordLength && len(last) == len(data) {
		return descriptor.Record{}, rows.Refusef("its last line is short and has no line end, as if it were cut off; if line %d is whole, add its end", c.line+1)
	}
	return descriptor.Record{End: len(last), Size: len(data)}, nil
}

// lineEnd returns the position of the first line end, or -1.
func (t *source) lineEnd(data []byte) int {
	if !t.machine.Charset.EBCDIC {
		return bytes.IndexByte(data, '\n')
	}
	for at, b := range data {
		if b == nextLine || b == lineFeed {
			return at
		}
	}
	return -1
}
