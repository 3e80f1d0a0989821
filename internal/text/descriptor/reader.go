package descriptor

import (
	"io"
	"slices"
)

// Reader reads the records of a stream, for those who have no buffer of their own.
type Reader struct {
	source  io.Reader
	scanner *Scanner
	buffer  []byte
	used    int
	atEOF   bool
	start   int64
}

// NewReader reads the start of a file, and has it checked.
func (f Framing) NewReader(source io.Reader) (*Reader, error) {
	r := &Reader{source: source, scanner: f.NewScanner(0)}
	if err := r.readMore(); err != nil {
		return nil, err
	}
	return r, f.Check(r.buffer, r.atEOF)
}

// Next returns a record that is valid until the next call, or io.EOF.
func (r *Reader) Next() ([]byte, error) {
	for {
		data := r.buffer[r.used:]
		offset := r.scanner.Offset()
		record, err := r.scanner.Next(data, r.atEOF)
		switch {
		case err != nil:
			return nil, err
		case record.Size > 0:
			r.used += record.Size
			r.start = offset + int64(record.Start)
			return data[record.Start:record.End], nil
		case r.atEOF:
			return nil, io.EOF
		}
		if err := r.readMore(); err != nil {
			return nil, err
		}
	}
}

// Start returns the offset in the file of the last record's first byte.
func (r *Reader) Start() int64 { return r.start }

func (r *Reader) readMore() error {
	kept := copy(r.buffer, r.buffer[r.used:])
	r.used = 0
	// A long spanned record doubles the buffer, so that it is not scanned over and over.
	want := kept + max(kept, SampleSize)
	r.buffer = slices.Grow(r.buffer[:kept], want-kept)
	for len(r.buffer) < want && !r.atEOF {
		count, err := r.source.Read(r.buffer[len(r.buffer):want])
		r.buffer = r.buffer[:len(r.buffer)+count]
		r.atEOF = err == io.EOF //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
		if err != nil && !r.atEOF {
			return err
		}
	}
	return nil
}
