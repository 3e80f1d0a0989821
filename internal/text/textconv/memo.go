package textconv

import (
	"encoding/binary"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const memoBits = 12

// memo remembers what the ordinary characters met so far became.
type memo struct {
	from   *charset.Charset
	single [256]converted
	longer *[1 << memoBits]entry // a newer character takes an older one's slot
}

// converted is up to four bytes of output. A size of 0 means not known.
type converted struct {
	bytes uint32
	size  uint8
}

type entry struct {
	source uint64
	converted
}

func (m *memo) remember(source, output []byte) {
	var padded [4]byte
	if copy(padded[:], output) < len(output) {
		return
	}
	known := converted{binary.LittleEndian.Uint32(padded[:]), uint8(len(output))}
	if len(source) == 1 {
		m.single[source[0]] = known
		return
	}
	if m.longer == nil {
		m.longer = new([1 << memoBits]entry)
	}
	key, slot := m.slot(source)
	*slot = entry{key, known}
}

func (m *memo) slot(source []byte) (key uint64, slot *entry) {
	const spread = 0x9e3779b97f4a7c15
	key = 1
	for _, b := range source {
		key = key<<8 | uint64(b)
	}
	return key, &m.longer[key*spread>>(64-memoBits)]
}

// convert appends the known characters at the front of data, and returns their size.
func (m *memo) convert(output, data []byte) (_ []byte, used int) {
	for used < len(data) {
		known := m.single[data[used]]
		size := 1
		if known.size == 0 && m.longer != nil {
			size, _ = m.from.Skip(data[used:], 1, false)
			if key, slot := m.slot(data[used : used+size]); slot.source == key {
				known = slot.converted
			}
		}
		if known.size == 0 {
			break
		}
		output = binary.LittleEndian.AppendUint32(output, known.bytes)[:len(output)+int(known.size)]
		used += size
	}
	return output, used
}
