package textconv

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const (
	// maxConverted is the most output that is remembered for one character.
	maxConverted = 4
	// stride is the most bytes that are converted in one call, and so bounds its output.
	stride     = 2048
	windowSize = stride * maxConverted
	longerBits = 14
)

// window is room for a stride's output. An index that is masked to it needs no check of bounds.
type window [windowSize + 8]byte

func (w *window) put(at int, c converted) (next int) {
	binary.LittleEndian.PutUint32(w[at&(windowSize-1):], uint32(c))
	return at + int(c>>32)
}

func (w *window) putEight(at int, first, second uint32) (next int) {
	binary.LittleEndian.PutUint64(w[at&(windowSize-1):], uint64(first)|uint64(second)<<32)
	return at + 8
}

// memo remembers what the characters met so far became. No character is the start of
// another, so bytes that it finds in a table are a whole one.
type memo struct {
	single [1 << 8]converted
	double *[1 << 16]converted
	longer *[1 << longerBits]entry // a newer character takes an older one's slot
}

// memos spares a small file the allocation of tables that are larger than itself.
var memos = sync.Pool{New: func() any { return new(memo) }}

// release forgets all, and gives the memo back. It may be nil.
func (m *memo) release() {
	if m == nil {
		return
	}
	clear(m.single[:])
	if m.double != nil {
		clear(m.double[:])
	}
	if m.longer != nil {
		clear(m.longer[:])
	}
	memos.Put(m)
}

// converted is a character's output in its lower half, and the size of that in its upper. 0 means not known.
type converted uint64

// joinFour returns the output of four characters, if each became one byte. The sizes shift
// along with the bytes, so that one comparison checks them all.
func joinFour(a, b, c, d converted) (output uint32, ok bool) {
	joined := a | b<<8 | c<<16 | d<<24
	return uint32(joined), joined>>32 == 0x01010101
}

type entry struct {
	key uint64
	converted
}

func (m *memo) remember(source, output []byte) {
	var padded [maxConverted]byte
	if len(source) > charset.MaxCharSize || len(output) > maxConverted {
		return
	}
	copy(padded[:], output)
	known := converted(len(output))<<32 | converted(binary.LittleEndian.Uint32(padded[:]))
	switch len(source) {
	case 1:
		m.single[source[0]] = known
	case 2:
		if m.double == nil {
			m.double = new([1 << 16]converted)
		}
		m.double[binary.LittleEndian.Uint16(source)] = known
	default:
		if m.longer == nil {
			m.longer = new([1 << longerBits]entry)
		}
		key := keyOf(source)
		*m.slot(key) = entry{key, known}
	}
}

// keyOf takes a character of three or four bytes.
func keyOf(source []byte) uint64 {
	return uint64(len(source))<<32 | uint64(binary.BigEndian.Uint16(source))<<16 | uint64(binary.BigEndian.Uint16(source[len(source)-2:]))
}

func (m *memo) slot(key uint64) *entry {
	const spread = 0x9e3779b97f4a7c15
	return &m.longer[key*spread>>(64-longerBits)]
}

// convert appends some of the known characters at the front of data, and returns their size.
func (m *memo) convert(output, data []byte) (_ []byte, used int) {
	data = data[:min(len(data), stride)]
	output = slices.Grow(output, len(window{}))
	room := (*window)(output[len(output):cap(output)])
	written := 0
	for used < len(data) {
		start := used
		if m.single[data[used]] != 0 {
			written, used = m.convertSingles(room, written, data, used)
		}
		if m.double != nil {
			written, used = m.convertDoubles(room, written, data, used)
		}
		if m.longer != nil {
			written, used = m.convertLonger(room, written, data, used)
		}
		if used == start {
			break
		}
	}
	return output[:len(output)+written], used
}

// convertSingles and its like go on from a place in the output and one in data, over
// characters of their size, and return the new places.
func (m *memo) convertSingles(room *window, written int, data []byte, used int) (int, int) {
	table := &m.single
	for {
		for ; used+8 <= len(data); used += 8 {
			next := (*[8]byte)(data[used : used+8])
			first, firstFits := joinFour(table[next[0]], table[next[1]], table[next[2]], table[next[3]])
			second, secondFits := joinFour(table[next[4]], table[next[5]], table[next[6]], table[next[7]])
			if !firstFits || !secondFits {
				break
			}
			written = room.putEight(written, first, second)
		}
		for {
			if used == len(data) || table[data[used]] == 0 {
				return written, used
			}
			known := table[data[used]]
			written = room.put(written, known)
			used++
			if used%8 == 0 && known>>32 == 1 {
				break
			}
		}
	}
}

func (m *memo) convertDoubles(room *window, written int, data []byte, used int) (int, int) {
	table := m.double
	for {
		for ; used+16 <= len(data); used += 16 {
			next := (*[16]byte)(data[used : used+16])
			first, firstFits := joinFour(table[unit(next[0:])], table[unit(next[2:])], table[unit(next[4:])], table[unit(next[6:])])
			second, secondFits := joinFour(table[unit(next[8:])], table[unit(next[10:])], table[unit(next[12:])], table[unit(next[14:])])
			if !firstFits || !secondFits {
				break
			}
			written = room.putEight(written, first, second)
		}
		for {
			if used+2 > len(data) || table[unit(data[used:used+2])] == 0 {
				return written, used
			}
			known := table[unit(data[used:used+2])]
			written = room.put(written, known)
			used += 2
			if used%16 == 0 && known>>32 == 1 {
				break
			}
		}
	}
}

func (m *memo) convertLonger(room *window, written int, data []byte, used int) (int, int) {
	for size := 3; size <= 4; size++ {
		for ; used+size <= len(data); used += size {
			key := keyOf(data[used : used+size])
			slot := m.slot(key)
			if slot.key != key {
				break
			}
			written = room.put(written, slot.converted)
		}
	}
	return written, used
}

func unit(data []byte) uint16 { return binary.LittleEndian.Uint16(data) }
