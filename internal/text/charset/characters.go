package charset

import (
	"encoding/binary"
	"unicode/utf8"
)

// layout is how an encoding groups bytes into characters.
type layout int

const (
	singleByte layout = iota
	utf8Layout
	multiByte // ASCII, and the sequences in Charset.forms
	utf16BE
	utf16LE
	utf32Layout
)

// The high bytes of UTF-16's surrogates.
const surrogateMask, leading, trailing = 0xfc, 0xd8, 0xdc

// form lists the bytes allowed at each place of a multi-byte character.
type form []*byteSet

type byteSet [256]bool

// span builds a set from pairs of first and last byte.
func span(bounds ...int) *byteSet {
	var set byteSet
	for i := 0; i < len(bounds); i += 2 {
		for b := bounds[i]; b <= bounds[i+1]; b++ {
			set[b] = true
		}
	}
	return &set
}

// Skip passes over up to n characters of data, which must start on a character
// boundary, and returns the bytes and characters that it passed. Unless atEOF,
// it stops before a character that the end of data may have cut short.
// An invalid byte, or a lone surrogate of UTF-16, is one character.
func (c *Charset) Skip(data []byte, n int64, atEOF bool) (size int, chars int64) {
	if c.layout == singleByte {
		chars = min(n, int64(len(data)))
		return int(chars), chars
	}
	unit := c.unitSize()
	for chars < n && size < len(data) {
		rest := data[size:]
		if unit > 1 || rest[0] < utf8.RuneSelf {
			if units := c.plainUnits(rest, n-chars); units > 0 {
				size += units * unit
				chars += int64(units)
				continue
			}
		}
		width := c.charSize(rest)
		if width == 0 && !atEOF {
			break
		}
		size += max(width, c.strayWidth(rest))
		chars++
	}
	return size, chars
}

// plainUnits counts, up to n, the code units at the front of data that are each a character.
func (c *Charset) plainUnits(data []byte, n int64) int {
	switch c.layout {
	case utf32Layout:
		return int(min(n, int64(len(data)/4)))
	case utf16BE:
		return unitsBeforePair(data[:2*min(n, int64(len(data)/2))], 0)
	case utf16LE:
		return unitsBeforePair(data[:2*min(n, int64(len(data)/2))], 1)
	default:
		return ASCIIPrefix(data[:min(n, int64(len(data)))])
	}
}

// unitsBeforePair takes the index of a code unit's high byte.
func unitsBeforePair(data []byte, high int) int {
	at := ASCIIPrefix(data)&^1 + high
	for at < len(data) && data[at]&surrogateMask != leading {
		at += 2
	}
	return at / 2
}

// unitSize is the size of a code unit. Every character starts at a multiple of it.
func (c *Charset) unitSize() int {
	switch c.layout {
	case utf16BE, utf16LE:
		return 2
	case utf32Layout:
		return 4
	default:
		return 1
	}
}

// strayWidth is the size of what counts as a character where none starts.
func (c *Charset) strayWidth(data []byte) int {
	if unit := c.unitSize(); len(data) >= unit {
		return unit
	}
	return 1
}

// charSize measures the first character, or returns 0 if data ends inside it.
func (c *Charset) charSize(data []byte) int {
	switch c.layout {
	case utf8Layout:
		_, size := utf8.DecodeRune(data)
		if size == 1 && !utf8.FullRune(data) {
			return 0
		}
		return size
	case utf16BE:
		return utf16Size(data, 0)
	case utf16LE:
		return utf16Size(data, 1)
	case utf32Layout:
		return min(len(data), 4) &^ 3
	default:
		return c.formSize(data)
	}
}

// utf16Size takes the index of a code unit's high byte.
func utf16Size(data []byte, high int) int {
	switch {
	case len(data) < 2:
		return 0
	case data[high]&surrogateMask != leading:
		return 2
	case len(data) < 4:
		return 0
	case data[2+high]&surrogateMask == trailing:
		return 4
	default:
		return 2
	}
}

func (c *Charset) formSize(data []byte) int {
	for _, form := range c.forms {
		matched := 0
		for matched < len(form) && matched < len(data) && form[matched][data[matched]] {
			matched++
		}
		switch matched {
		case len(form):
			return matched
		case len(data):
			return 0
		}
	}
	return 1
}

// ASCIIPrefix counts the bytes below 0x80 at the front of data.
func ASCIIPrefix(data []byte) int {
	const highBits = 0x8080808080808080
	rest := data
	for len(rest) >= 64 && (word(rest)|word(rest[8:])|word(rest[16:])|word(rest[24:])|
		word(rest[32:])|word(rest[40:])|word(rest[48:])|word(rest[56:]))&highBits == 0 {
		rest = rest[64:]
	}
	for len(rest) >= 8 && word(rest)&highBits == 0 {
		rest = rest[8:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(data) - len(rest)
}

func word(data []byte) uint64 { return binary.LittleEndian.Uint64(data) }
