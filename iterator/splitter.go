package iterator

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// span is a range of offsets in the source.
type span struct{ start, end int64 }

// cut is where one piece lies.
type cut struct {
	span
	header         span // the records to repeat, in the first piece
	last           bool
	lacksSeparator bool // in the whole source
}

// splitter finds one cut after the other. No cut depends on how reads are chunked.
type splitter struct {
	rule   rule
	window window
	start  int64 // of the next piece
	units  int64 // passed since start
	// isUncounted limits a record to largestUnseparated, in a stream that no pass has checked.
	isUncounted bool
}

func newSplitter(r rule, source io.Reader, offset, size int64) *splitter {
	return &splitter{rule: r, start: offset, window: window{
		source: source, size: size, base: offset, pieceSize: r.pieceSize,
	}}
}

func (s *splitter) next() (c cut, err error) {
	s.window.keep = s.start
	s.units = 0
	if s.rule.framing.Format.HasWords() {
		c, err = s.variableCut()
	} else {
		c, err = s.scannedCut()
	}
	if err != nil {
		return c, err
	}
	// Only the byte after a piece tells that it is not the last.
	if err := s.window.reach(c.end, c.end+1); err != nil {
		return c, err
	}
	c.last = s.window.end() == c.end
	if c.last {
		if err := s.checkFixed(c.end); err != nil {
			return c, err
		}
	}
	c.lacksSeparator = s.start == 0 && s.rule.separator != nil && s.units == 0
	s.start = c.end
	s.window.lastPiece = c.end - c.start
	return c, nil
}

// scannedCut finds a piece by the rule's scanner.
func (s *splitter) scannedCut() (c cut, err error) {
	c.start = s.start
	c.end = s.start
	if s.start == 0 {
		if err := s.checkFixed(s.window.size); err != nil {
			return c, err
		}
		c.header, err = s.front()
		if err != nil {
			return c, err
		}
		c.end = c.header.end
	}
	c.end, err = s.skip(c.end, max(s.rule.count, 1))
	if err == nil && s.rule.count == 0 {
		c.end, err = s.fillUp(c.end)
	}
	return c, err
}

// front passes the byte order mark and returns the header records after it.
func (s *splitter) front() (header span, err error) {
	if s.rule.readsBOM() {
		if err := s.window.reach(0, charset.MaxCharSize); err != nil {
			return header, err
		}
		s.rule, header.start, err = s.rule.afterBOM(s.window.from(0))
		if err != nil {
			return header, err
		}
	}
	header.end, err = s.skip(header.start, s.rule.header)
	return header, err
}

// skip returns the offset so many records on, or that of the source's end.
func (s *splitter) skip(offset, records int64) (int64, error) {
	unseparatedFrom := offset // the record under way starts here, or up to one read earlier
	left := records * s.rule.length
	for {
		size, units := s.rule.scanner.Skip(s.window.from(offset), left, s.window.atEOF)
		offset += int64(size)
		left -= units
		s.units += units
		if left > 0 && s.window.atEOF {
			offset = s.window.end()
			left = 0
		}
		if units > 0 {
			unseparatedFrom = offset
		}
		if s.isUncounted && s.rule.separator != nil && offset-unseparatedFrom > largestUnseparated {
			return 0, s.rule.unseparated(unseparatedFrom)
		}
		if offset-s.start > s.rule.maxBody {
			return 0, s.rule.tooLarge(s.start, s.units)
		}
		if left == 0 {
			return offset, nil
		}
		// Each unit takes a byte at least.
		if err := s.window.read(offset, offset+min(left, s.rule.maxBody)+1); err != nil {
			return 0, err
		}
	}
}

// fillUp extends a piece that ends at offset by the records that fit the default size.
func (s *splitter) fillUp(offset int64) (int64, error) {
	limit := s.start + s.rule.pieceSize
	if offset >= limit {
		return offset, nil
	}
	if err := s.window.reach(offset, limit+charset.MaxCharSize); err != nil {
		return 0, err
	}
	if s.window.end() <= limit {
		return s.window.end(), nil
	}
	return offset + int64(s.rule.fit(s.window.from(offset), int(limit-offset))), nil
}
