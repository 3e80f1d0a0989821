package descriptor

import "fmt"

// Error says where a file stops being what its framing says.
type Error struct {
	Offset  int64
	Problem string
	Cause   string // the likely one, and what to do
}

func (e *Error) Error() string {
	return fmt.Sprintf("at offset %d %s: %s", e.Offset, e.Problem, e.Cause)
}

const (
	damaged  = "the file is damaged there, or was transferred as text and not in binary"
	cutShort = "the file was cut short, or something was added to its end"
)

// Record is where a record lies in the data that a Scanner was given.
type Record struct {
	// Start and End bound its own bytes, without any descriptor word.
	Start, End int
	// Size is how far on the next record starts. It is 0 if no record was found.
	Size int
}

// Scanner finds one record after the other. It holds none of the file's bytes: each
// call is given the data from the end of the last record that it found.
type Scanner struct {
	spelling  spelling
	isBlocked bool
	offset    int64
	blockLeft int      // bytes of the block under way
	segments  []Record // of the last record, if it was spanned
}

// NewScanner starts at an offset of the file where a record starts, or in a blocked file a block.
func (f Framing) NewScanner(offset int64) *Scanner {
	return &Scanner{spelling: f.Kind.spelling(), isBlocked: f.Format == Blocked, offset: offset}
}

// Offset returns where in the file the next call's data must start.
func (s *Scanner) Offset() int64 { return s.offset }

// InBlock reports whether the last record's block has more records.
func (s *Scanner) InBlock() bool { return s.blockLeft > 0 }

// Next returns the record at the front of data. It joins the segments of a spanned
// record by moving them together, within data[:Size].
//
// Size is 0 if data holds no whole record. Then call again with more of the file; if
// atEOF says that there is none, the file has ended well. Errors are of type *Error.
func (s *Scanner) Next(data []byte, atEOF bool) (Record, error) {
	record, err := s.scan(data, atEOF)
	if record.Size > 0 {
		for _, segment := range s.segments {
			record.End += copy(data[record.End:], data[segment.Start:segment.End])
		}
	}
	return record, err
}

// Skip is Next for those who need only the Size. It never changes data.
func (s *Scanner) Skip(data []byte, atEOF bool) (size int, err error) {
	record, err := s.scan(data, atEOF)
	return record.Size, err
}

// scan returns a record's first segment, and puts any others into s.segments.
func (s *Scanner) scan(data []byte, atEOF bool) (Record, error) {
	s.segments = s.segments[:0]
	if len(data) >= WordSize { // the usual record, without a detour
		size, which := s.spelling.segment(data)
		fitsBlock := !s.isBlocked || size <= s.blockLeft
		if which == whole && size >= WordSize && size <= len(data) && fitsBlock {
			s.offset += int64(size)
			s.blockLeft = max(s.blockLeft-size, 0)
			return Record{Start: WordSize, End: size, Size: size}, nil
		}
	}
	w := walk{Scanner: s, data: data, left: s.blockLeft}
	record, err := w.record()
	switch {
	case err != nil:
		return Record{}, err
	case record.Size > 0:
		s.offset += int64(record.Size)
		s.blockLeft = w.left
	case atEOF && (len(data) > 0 || s.InBlock()):
		return Record{}, w.fail(0, cutShort, "starts a record of which the file holds only %d bytes", len(data))
	}
	return record, nil
}

// walk passes over one record. The scanner moves on only if all of it is there.
type walk struct {
	*Scanner
	data []byte
	at   int
	left int // of the block
}

func (w *walk) record() (Record, error) {
	record, which, err := w.segment()
	switch {
	case record.Size == 0:
		return Record{}, err
	case which == middle || which == last:
		return Record{}, w.fail(record.Start-WordSize, "the start of the file is missing, or it is damaged",
			"a spanned record goes on that has not started")
	}
	for which == first || which == middle {
		var segment Record
		segment, which, err = w.segment()
		switch {
		case segment.Size == 0:
			return Record{}, err
		case which == whole || which == first:
			return Record{}, w.fail(segment.Start-WordSize, damaged, "a record starts before the spanned record in front of it has ended")
		case w.at > MaxSpanned:
			return Record{}, w.fail(0, "such a file can only be sent as bytes", "starts a spanned record of more than %d MiB", MaxSpanned>>20)
		}
		w.segments = append(w.segments, segment)
	}
	record.Size = w.at
	return record, nil
}

// segment passes over a segment, and first over its block's word if it starts a block.
func (w *walk) segment() (Record, part, error) {
	if w.isBlocked && w.left == 0 && w.has(WordSize) {
		size := w.spelling.block(w.data[w.at:])
		if size < 2*WordSize {
			return Record{}, whole, w.noWord("block")
		}
		w.at += WordSize
		w.left = size - WordSize
	}
	if !w.has(WordSize) {
		return Record{}, whole, nil
	}
	size, which := w.spelling.segment(w.data[w.at:])
	switch {
	case size < WordSize:
		return Record{}, whole, w.noWord("record")
	case w.isBlocked && size > w.left:
		return Record{}, whole, w.fail(w.at, damaged, "starts a record of %d bytes, but its block has only %d left", size, w.left)
	case !w.has(size):
		return Record{}, whole, nil
	}
	segment := Record{Start: w.at + WordSize, End: w.at + size, Size: size}
	w.at += size
	w.left = max(w.left-size, 0)
	return segment, which, nil
}

func (w *walk) has(size int) bool { return len(w.data)-w.at >= size }

func (w *walk) noWord(of string) error {
	return w.fail(w.at, damaged, "the bytes % X are no %s descriptor word", w.data[w.at:w.at+WordSize], of)
}

func (w *walk) fail(at int, cause, format string, args ...any) error {
	return &Error{Offset: w.offset + int64(at), Problem: fmt.Sprintf(format, args...), Cause: cause}
}
