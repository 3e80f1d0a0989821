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
	pattern := parse.EachByte * uint64(wanted)
	compared := parse.EachByte * uint64(^ignored)
	marks := func(eight []byte) byte {
		const gather = 0x0002040810204081 // moves the top bit of each byte into the top byte
		return byte(parse.ZeroBytes((binary.LittleEndian.Uint64(eight)^pattern)&compared) * gather >> 56)
	}
	into := m.bits
	for ; len(text) >= 32 && len(into) >= 4; text = text[32:] {
		into[0] = marks(text)
		into[1] = marks(text[8:])
		into[2] = marks(text[16:])
		into[3] = marks(text[24:])
		into = into[4:]
	}
	clear(into)
	for i, b := range text {
		if (b^wanted)&^ignored == 0 {
			into[i/8] |= 1 << (i % 8)
		}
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
