package records

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
)

// BlockRows is how many rows of some width are worked on column by column. Their text stays in the processor's cache.
func BlockRows(columns int) int {
	const values, least, most = 8000, 8, 250
	return min(max(values/columns, least), most)
}

// Marks has a bit for each byte of a text, which is set for the bytes of one kind. A search in them
// does not branch on each byte, and so does not mispredict the end of each value.
type Marks struct{ bits []byte }

// MarksAtOnce is how many marks From returns.
const MarksAtOnce = 56

// Find marks the bytes that are the wanted one, apart from some ignored bits.
func (m *Marks) Find(text []byte, wanted, ignored byte) {
	size := len(text)/8 + 16 // From reads a word, even at the text's end
	m.bits = slices.Grow(m.bits[:0], size)[:size]
	whole := len(text) / 32 * 32
	markWords(m.bits, text[:whole], parse.EachByte*uint64(wanted), parse.EachByte*uint64(^ignored))
	clear(m.bits[whole/8:])
	for at := whole; at < len(text); at++ {
		if (text[at]^wanted)&^ignored == 0 {
			m.bits[at/8] |= 1 << (at % 8)
		}
	}
}

// markWords takes a text whose size is a multiple of 32.
func markWords(into, text []byte, pattern, compared uint64) {
	marks := func(eight []byte) byte {
		const gather = 0x0002040810204081 // moves the top bit of each byte into the top byte
		return byte(parse.ZeroBytes((binary.LittleEndian.Uint64(eight)^pattern)&compared) * gather >> 56)
	}
	for i := range len(text) / 32 {
		words := (*[32]byte)(text[32*i : 32*i+32])
		four := (*[4]byte)(into[4*i : 4*i+4])
		four[0] = marks(words[:8])
		four[1] = marks(words[8:16])
		four[2] = marks(words[16:24])
		four[3] = marks(words[24:])
	}
}

// From returns at least MarksAtOnce marks from a position on, the first in the lowest bit.
func (m Marks) From(at uint32) uint64 {
	return binary.LittleEndian.Uint64(m.bits[at/8:]) >> (at % 8)
}

// Next returns the first marked position from at on, or end if there is none before that.
func (m Marks) Next(at, end uint32) uint32 {
	for ; at < end; at += MarksAtOnce {
		if marks := m.From(at); marks != 0 {
			return min(at+uint32(bits.TrailingZeros64(marks)), end)
		}
	}
	return end
}

// Skip passes over count bytes that are not marked, and over all marked ones before the next. It stops at end.
func (m Marks) Skip(at, count, end uint32) uint32 {
	target := at + count
	for {
		limit := min(target+1, end)
		at = m.Next(at, limit)
		if at == limit {
			return min(target, end)
		}
		at++
		target++
	}
}
