package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Column holds the values of one leaf in a row group. Each value takes a slot, and so
// does each null or empty list at or above the leaf.
type Column struct {
	// Definitions counts, for each slot, the optional and repeated nodes of its path that are there.
	Definitions []byte
	// Repetitions says at which depth of lists each slot goes on; 0 starts a row. A leaf outside lists needs none.
	Repetitions []byte

	Words   []int64  // numbers, a float's bits, booleans as 0 or 1
	High    []int64  // if set, a Fixed(16) is these and Words as one integer
	Bytes   []byte   // other values, end to end
	Offsets []uint32 // where each starts in Bytes, and where the last ends

	// Constant says that the only slot stands for every row.
	Constant bool
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() {
	*c = Column{
		Definitions: c.Definitions[:0], Repetitions: c.Repetitions[:0],
		Words: c.Words[:0], Bytes: c.Bytes[:0], Offsets: append(c.Offsets[:0], 0),
	}
}

// AppendBytes adds the value of a slot, but not its levels.
func (c *Column) AppendBytes(value []byte) {
	c.Bytes = append(c.Bytes, value...)
	c.Offsets = append(c.Offsets, uint32(len(c.Bytes)))
}

func (c *Column) text(slot int) []byte { return c.Bytes[c.Offsets[slot]:c.Offsets[slot+1]] }

func (c *Column) slot(position int) int {
	if c.Constant {
		return 0
	}
	return position
}

// appendPlain appends the values at some positions, without the nulls.
func (l *leaf) appendPlain(dst []byte, column *Column, start, end int) []byte {
	if l.physical == format.Boolean {
		return l.appendBits(dst, column, start, end)
	}
	if (l.physical == format.Int64 || l.physical == format.Double) && !column.Constant {
		return l.appendWords(dst, column.Words[start:end], column.Definitions[start:end])
	}
	for position := start; position < end; position++ {
		slot := column.slot(position)
		if column.Definitions[slot] != l.definition {
			continue
		}
		switch l.physical {
		case format.ByteArray:
			text := column.text(slot)
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
		case format.Int32, format.Float:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(column.Words[slot]))
		case format.FixedLenByteArray:
			dst = appendFixed(dst, column, slot)
		default:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(column.Words[slot]))
		}
	}
	return dst
}

// appendWords writes every word, and lets the next overwrite that of a null.
func (l *leaf) appendWords(dst []byte, words []int64, definitions []byte) []byte {
	at := len(dst)
	dst = slices.Grow(dst, 8*len(words))[:at+8*len(words)]
	defined := l.definition
	for slot, word := range words {
		binary.LittleEndian.PutUint64(dst[at:at+8], uint64(word))
		if definitions[slot] == defined {
			at += 8
		}
	}
	return dst[:at]
}

func appendFixed(dst []byte, column *Column, slot int) []byte {
	if len(column.High) == 0 {
		return append(dst, column.text(slot)...)
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(column.High[slot]))
	return binary.BigEndian.AppendUint64(dst, uint64(column.Words[slot]))
}

func (l *leaf) appendBits(dst []byte, column *Column, start, end int) []byte {
	count := 0
	for position := start; position < end; position++ {
		slot := column.slot(position)
		if column.Definitions[slot] != l.definition {
			continue
		}
		if count%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= byte(column.Words[slot]) << (count % 8)
		count++
	}
	return dst
}

// bounds lets a reader skip row groups by their integers, decimals and times.
func (l *leaf) bounds(column *Column) format.Statistics {
	if l.physical != format.Int64 && l.physical != format.Int32 {
		return format.Statistics{}
	}
	least := int64(math.MaxInt64)
	most := int64(math.MinInt64)
	for slot, word := range column.Words {
		if column.Definitions[slot] == l.definition {
			least = min(least, word)
			most = max(most, word)
		}
	}
	if least > most {
		return format.Statistics{}
	}
	size := 8
	if l.physical == format.Int32 {
		size = 4
	}
	return format.Statistics{
		MinValue: binary.LittleEndian.AppendUint64(nil, uint64(least))[:size],
		MaxValue: binary.LittleEndian.AppendUint64(nil, uint64(most))[:size],
	}
}

// textBounds takes a dictionary's values.
func textBounds(values *Column) format.Statistics {
	const longest = 256
	least := values.text(0)
	most := least
	for slot := range values.Definitions {
		text := values.text(slot)
		if bytes.Compare(text, least) < 0 {
			least = text
		} else if bytes.Compare(text, most) > 0 {
			most = text
		}
	}
	if len(least) == 0 || max(len(least), len(most)) > longest {
		return format.Statistics{}
	}
	return format.Statistics{MinValue: bytes.Clone(least), MaxValue: bytes.Clone(most)}
}
