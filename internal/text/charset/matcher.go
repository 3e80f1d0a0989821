package charset

import (
	"bytes"
	"fmt"
)

const (
	ebcdicNL = 0x15
	ebcdicLF = 0x25
	// lowestTrailByte is the lowest byte inside a character of any multiByte layout.
	lowestTrailByte = '0'
	// countBlock is how much is counted at a time on the way to a distant match.
	countBlock = 2048
)

// Matcher finds a separator in encoded text: leftmost, without overlap, and
// only on character boundaries. Data given to it must start on a boundary.
// It is safe for concurrent use.
type Matcher struct {
	charset    *Charset
	needle     []byte
	unit       int
	matchesNL  bool // each EBCDIC LF in needle also matches NL
	needsWalk  bool // only a walk over the characters before a match confirms it
	mayOverlap bool // two matches could share bytes
}

// Matcher returns a matcher for the separator's characters in this encoding.
func (c *Charset) Matcher(s Separator) (*Matcher, error) {
	if c.Stateful {
		return nil, c.CheckRecords()
	}
	needle, err := c.Encoding.NewEncoder().Bytes([]byte(s.Text))
	if err != nil {
		return nil, fmt.Errorf("the record separator %#q cannot be written in %s: check the encoding, or match raw bytes with --binary",
			s.Spelling, c.Name)
	}
	return newMatcher(c, needle), nil
}

// CheckRecords says why text in this encoding cannot be cut into records, if so.
func (c *Charset) CheckRecords() error {
	if c.Stateful {
		return fmt.Errorf("%s is a stateful encoding: a record cannot be read without the escape sequences before it; cut the file by bytes", c.Name)
	}
	return nil
}

// RawMatcher returns a matcher for the separator's raw bytes.
func RawMatcher(s Separator) *Matcher { return newMatcher(Bytes, s.Raw) }

func newMatcher(c *Charset, needle []byte) *Matcher {
	m := &Matcher{
		charset:   c,
		needle:    needle,
		unit:      c.unitSize(),
		matchesNL: c.EBCDIC && bytes.IndexByte(needle, ebcdicLF) >= 0,
		needsWalk: c.layout == multiByte && needle[0] >= lowestTrailByte,
	}
	if m.matchesNL {
		needle = bytes.ReplaceAll(needle, []byte{ebcdicNL}, []byte{ebcdicLF})
	}
	for shift := m.unit; shift < len(needle); shift += m.unit {
		m.mayOverlap = m.mayOverlap || bytes.HasPrefix(needle, needle[shift:])
	}
	return m
}

// Size is the length of a match in bytes.
func (m *Matcher) Size() int { return len(m.needle) }

// IsLocal reports whether a match can be told without reading what precedes it.
// Then data may start at any multiple of MaxCharSize from a character boundary.
func (m *Matcher) IsLocal() bool { return !m.needsWalk && !m.mayOverlap }

// Skip passes over up to n separators, and returns how many it found. If that is
// n, size is the end of the last. Otherwise the search goes on at size once there is more data.
func (m *Matcher) Skip(data []byte, n int64, atEOF bool) (size int, found int64) {
	size, found = m.skipBlocks(data, n)
	for found < n {
		at, matched := m.Index(data[size:], atEOF)
		size += at
		if !matched {
			break
		}
		size += len(m.needle)
		found++
	}
	return size, found
}

// skipBlocks counts a one-byte separator in bulk, and stops short of the nth.
func (m *Matcher) skipBlocks(data []byte, n int64) (size int, found int64) {
	if len(m.needle) > 1 || m.needsWalk {
		return 0, 0
	}
	for n-found > 8 && size < len(data) {
		// A block shorter than the count cannot overshoot it.
		block := data[size:]
		block = block[:min(max(n-found-1, countBlock), int64(len(block)))]
		count := int64(bytes.Count(block, m.needle))
		if m.matchesNL {
			count += int64(bytes.Count(block, []byte{ebcdicNL}))
		}
		if found+count >= n {
			break
		}
		size += len(block)
		found += count
	}
	return size, found
}

// Index returns where the first separator starts. If there is none, at is where
// the search goes on once there is more data.
func (m *Matcher) Index(data []byte, atEOF bool) (at int, matched bool) {
	boundary := 0
	for from := 0; ; from = at + 1 {
		at = m.candidate(data, from)
		if at < 0 {
			break
		}
		if !m.needsWalk {
			if at&(m.unit-1) == 0 {
				return at, true
			}
			continue
		}
		boundary = m.walk(data, boundary, at, atEOF)
		if boundary <= at {
			return boundary, boundary == at
		}
	}
	undecided := max(0, len(data)-len(m.needle)+1)
	if m.needsWalk {
		return m.walk(data, boundary, undecided, atEOF), false
	}
	return undecided &^ (m.unit - 1), false
}

// walk returns the first character boundary from target on, or an earlier one
// if data ends inside a character.
func (m *Matcher) walk(data []byte, boundary, target int, atEOF bool) int {
	for boundary < target {
		size, _ := m.charset.Skip(data[boundary:], int64(max(1, (target-boundary)/MaxCharSize)), atEOF)
		if size == 0 {
			break
		}
		boundary += size
	}
	return boundary
}

// candidate finds the separator's bytes, on a character boundary or not.
func (m *Matcher) candidate(data []byte, from int) int {
	for m.matchesNL && from+len(m.needle) <= len(data) {
		from += m.firstEBCDICByte(data[from:])
		if m.hasEBCDICPrefix(data[from:]) {
			return from
		}
		from++
	}
	if m.matchesNL {
		return -1
	}
	if at := bytes.Index(data[from:], m.needle); at >= 0 {
		return from + at
	}
	return -1
}

// firstEBCDICByte returns the next place where a match may start, or len(data).
// It looks through a window, since a file tends to lack one of NL and LF altogether.
func (m *Matcher) firstEBCDICByte(data []byte) int {
	const windowSize = 256
	for start := 0; start < len(data); start += windowSize {
		window := data[start:min(start+windowSize, len(data))]
		at := bytes.IndexByte(window, m.needle[0])
		if at >= 0 {
			window = window[:at]
		}
		if m.needle[0] == ebcdicLF {
			if nl := bytes.IndexByte(window, ebcdicNL); nl >= 0 {
				at = nl
			}
		}
		if at >= 0 {
			return start + at
		}
	}
	return len(data)
}

func (m *Matcher) hasEBCDICPrefix(data []byte) bool {
	if len(data) < len(m.needle) {
		return false
	}
	for i, wanted := range m.needle {
		if data[i] != wanted && (wanted != ebcdicLF || data[i] != ebcdicNL) {
			return false
		}
	}
	return true
}
