package records

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// ReadSize is small enough for the bytes to be hashed and cut while they are in the cache.
const ReadSize = 256 << 10

// Cutter finds where records end.
type Cutter interface {
	// Cut adds the whole records of a chunk's data from a position on, until the
	// chunk has the most that it may. It returns where they end.
	Cut(into *Chunk, at, most int, atEOF bool) (int, error)
	// TooLong is the error for a record that is over the limit.
	TooLong() error
}

// Reader reads a text in runs of records.
type Reader struct {
	text   io.Reader
	Cutter Cutter
	Uncut  []byte // read, but not yet cut
	AtEOF  bool
	Size   int64 // of all that was read

	// HoldBack counts the last records that Fill keeps to itself, since they may be the trailer.
	HoldBack int
	held     Chunk
}

// NewReader reads the start of the text into Uncut, from which the caller chooses the Cutter.
func NewReader(text io.Reader) (*Reader, error) {
	r := &Reader{text: text}
	var err error
	r.Uncut, err = r.readMore(nil)
	return r, err
}

func (r *Reader) readMore(data []byte) ([]byte, error) {
	data = slices.Grow(data, ReadSize)
	for end := len(data) + ReadSize; len(data) < end && !r.AtEOF; {
		count, err := r.text.Read(data[len(data):end])
		data = data[:len(data)+count]
		r.Size += int64(count)
		r.AtEOF = errors.Is(err, io.EOF)
		if err != nil && !r.AtEOF {
			return nil, err
		}
	}
	return data, nil
}

// Fill cuts one record or more, or returns io.EOF.
func (r *Reader) Fill(into *Chunk, size rows.Size) (err error) {
	at := r.startChunk(into)
	for {
		if at, err = r.Cutter.Cut(into, at, size.Rows+r.HoldBack, r.AtEOF); err != nil {
			return err
		}
		ready := into.Len() - r.HoldBack
		takesNoMoreText := r.AtEOF || len(into.Data) >= size.Bytes
		switch {
		case ready >= size.Rows, ready > 0 && takesNoMoreText:
			r.putBack(into, at)
			return nil
		case r.AtEOF:
			r.putBack(into, at)
			return io.EOF
		case len(into.Data)-at > schema.MaxRecord:
			return r.Cutter.TooLong()
		case ready <= 0: // so that lines that are passed over do not pile up
			r.putBack(into, at)
			at = r.startChunk(into)
		case cap(into.Data)-len(into.Data) < ReadSize:
			into.reserve(size)
		}
		if into.Data, err = r.readMore(into.Data); err != nil {
			return err
		}
	}
}

// putBack moves the records to hold back, and the text from a position on, from a chunk to the reader.
func (r *Reader) putBack(from *Chunk, at int) {
	ready := max(from.Len()-r.HoldBack, 0)
	r.held.reset()
	r.held.copyFrom(from, ready)
	r.Uncut = append(r.Uncut[:0], from.Data[at:]...)
	from.truncate(ready)
	from.Data = from.Data[:at]
}

// startChunk starts a chunk with what putBack has kept, and returns where the uncut text starts.
func (r *Reader) startChunk(into *Chunk) (at int) {
	into.reset()
	into.copyFrom(&r.held, 0)
	at = len(into.Data)
	into.Data = append(into.Data, r.Uncut...)
	return at
}

// Peek returns the next record, or nil at the end. It is for the header, before records are held back.
func (r *Reader) Peek() ([]byte, error) {
	var one Chunk
	err := r.Fill(&one, rows.Size{Rows: 1})
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.held.copyFrom(&one, 0)
	return bytes.Clone(one.Record(0)), nil
}

// Next is Peek, and then passes over the record.
func (r *Reader) Next() ([]byte, error) {
	record, err := r.Peek()
	r.held.reset()
	return record, err
}

// Held returns the records that were held back, once all of the text is read.
func (r *Reader) Held() *Chunk { return &r.held }

// EndsOpen reports whether the text's last record lacks its end, once all of it is read.
func (r *Reader) EndsOpen() bool { return r.held.OpenLine != 0 }
