package read

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// readSize is small enough for the bytes to be hashed and cut while they are in the cache.
const readSize = 256 << 10

// chunk is a run of records, without their ends.
type chunk struct {
	data  []byte
	spans []span
	lines []int64

	// openLine is the line of the file's last record if that lacks its end, and else 0.
	openLine int64
	// These are set by the layout, for its parsers.
	isASCII  bool
	isCutOff bool // the record at openLine lacks some of its columns
}

type span struct{ start, end uint32 }

func (c *chunk) len() int { return len(c.spans) }

func (c *chunk) record(row int) []byte { return c.data[c.spans[row].start:c.spans[row].end] }

func (c *chunk) add(start, end int, line int64) {
	c.spans = append(c.spans, span{uint32(start), uint32(end)})
	c.lines = append(c.lines, line)
}

func (c *chunk) truncate(count int) {
	c.spans = c.spans[:count]
	c.lines = c.lines[:count]
}

func (c *chunk) reset() { *c = chunk{data: c.data[:0], spans: c.spans[:0], lines: c.lines[:0]} }

// copyFrom adds copies of another chunk's records, from a row on.
func (c *chunk) copyFrom(other *chunk, from int) {
	for row := from; row < other.len(); row++ {
		start := len(c.data)
		c.data = append(c.data, other.record(row)...)
		c.add(start, len(c.data), other.lines[row])
	}
	c.openLine = other.openLine
}

// cutter finds where records end.
type cutter interface {
	// cut adds the whole records of a chunk's data from a position on, until the
	// chunk has the most that it may. It returns where they end.
	cut(into *chunk, at, most int, atEOF bool) (int, error)
	// tooLong is the error for a record that is over the limit.
	tooLong() error
}

// recordReader reads a text in runs of records.
type recordReader struct {
	text   io.Reader
	cutter cutter
	rest   []byte // read, but not yet cut
	atEOF  bool
	size   int64 // of all that was read

	// The last records are held back, since they may be the trailer.
	holdBack int
	held     chunk
}

// newRecordReader reads the start of the text into rest, from which the caller chooses a cutter.
func newRecordReader(text io.Reader) (*recordReader, error) {
	r := &recordReader{text: text}
	var err error
	r.rest, err = r.readMore(nil)
	return r, err
}

func (r *recordReader) readMore(data []byte) ([]byte, error) {
	data = slices.Grow(data, readSize)
	for end := len(data) + readSize; len(data) < end && !r.atEOF; {
		count, err := r.text.Read(data[len(data):end])
		data = data[:len(data)+count]
		r.size += int64(count)
		r.atEOF = errors.Is(err, io.EOF)
		if err != nil && !r.atEOF {
			return nil, err
		}
	}
	return data, nil
}

// fill cuts one record or more, or returns io.EOF.
func (r *recordReader) fill(into *chunk, size rows.Size) (err error) {
	at := r.resume(into)
	for {
		if at, err = r.cutter.cut(into, at, size.Rows+r.holdBack, r.atEOF); err != nil {
			return err
		}
		ready := into.len() - r.holdBack
		switch {
		case ready >= size.Rows || (ready > 0 && (r.atEOF || len(into.data) >= size.Bytes)):
			r.pause(into, at)
			return nil
		case r.atEOF:
			r.pause(into, at)
			return io.EOF
		case len(into.data)-at > schema.MaxRecord:
			return r.cutter.tooLong()
		case ready <= 0: // so that lines that are passed over do not pile up
			r.pause(into, at)
			at = r.resume(into)
		case cap(into.data)-len(into.data) < readSize:
			into.data = slices.Grow(into.data, size.Bytes+readSize-len(into.data))
		}
		if into.data, err = r.readMore(into.data); err != nil {
			return err
		}
	}
}

// pause takes back from a chunk the records to hold, and the text from a position on.
func (r *recordReader) pause(from *chunk, at int) {
	ready := max(from.len()-r.holdBack, 0)
	r.held.reset()
	r.held.copyFrom(from, ready)
	r.rest = append(r.rest[:0], from.data[at:]...)
	from.truncate(ready)
	from.data = from.data[:at]
}

// resume starts a chunk with what pause took back, and returns where the uncut text starts.
func (r *recordReader) resume(into *chunk) (at int) {
	into.reset()
	into.copyFrom(&r.held, 0)
	at = len(into.data)
	into.data = append(into.data, r.rest...)
	return at
}

// peek returns the next record, or nil at the end. It is for the header, before records are held back.
func (r *recordReader) peek() ([]byte, error) {
	var one chunk
	err := r.fill(&one, rows.Size{Rows: 1})
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.held.copyFrom(&one, 0)
	return bytes.Clone(one.record(0)), nil
}

// next is peek, and then passes over the record.
func (r *recordReader) next() ([]byte, error) {
	record, err := r.peek()
	r.held.reset()
	return record, err
}
