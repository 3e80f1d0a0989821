package parquetfile

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// mostEntries keeps a dictionary in the processor's cache, and bounds the
// work that is wasted on a column of distinct values.
const mostEntries = 8 << 10

var seed = maphash.MakeSeed()

// dictionary numbers the distinct values of a column. Its memory serves one column after another.
type dictionary struct {
	values  Column
	defined byte // the definition level of a value that is there
	indexes []int32
	table   []int32 // open addressing: an index plus 1, or 0
}

// build returns the distinct values and an index for each slot that has a value,
// unless that would not pay.
func (d *dictionary) build(l *leaf, column *Column, slots int) (values *Column, indexes []int32, pays bool) {
	d.indexes = slices.Grow(d.indexes[:0], slots)
	switch {
	case l.physical == format.Boolean || l.physical == format.FixedLenByteArray:
		return nil, nil, false
	case column.Constant:
		clear(d.indexes[:slots])
		return column, d.indexes[:slots], column.Definitions[0] == l.definition
	}
	most := min(mostEntries, slots/2)
	d.values.Reset()
	d.defined = l.definition
	size := 2 << bits.Len(uint(most))
	d.table = slices.Grow(d.table[:0], size)[:size]
	clear(d.table)
	for slot, definition := range column.Definitions {
		switch {
		case definition != l.definition:
		case l.physical == format.ByteArray:
			d.indexes = append(d.indexes, d.text(column.text(slot)))
		default:
			d.indexes = append(d.indexes, d.word(column.Words[slot]))
		}
		if len(d.values.Definitions) > most {
			return nil, nil, false
		}
	}
	return &d.values, d.indexes, len(d.indexes) > 0
}

// newEntry counts the value that was just appended.
func (d *dictionary) newEntry() int32 {
	d.values.Definitions = append(d.values.Definitions, d.defined)
	return int32(len(d.values.Definitions))
}

func (d *dictionary) text(value []byte) int32 {
	for at := maphash.Bytes(seed, value); ; at++ {
		entry := &d.table[at&uint64(len(d.table)-1)]
		if *entry == 0 {
			d.values.AppendBytes(value)
			*entry = d.newEntry()
		}
		if bytes.Equal(d.values.text(int(*entry-1)), value) {
			return *entry - 1
		}
	}
}

func (d *dictionary) word(value int64) int32 {
	high, low := bits.Mul64(uint64(value), 0x9E3779B97F4A7C15)
	for at := high ^ low>>32; ; at++ {
		entry := &d.table[at&uint64(len(d.table)-1)]
		if *entry == 0 {
			d.values.Words = append(d.values.Words, value)
			*entry = d.newEntry()
		}
		if d.values.Words[*entry-1] == value {
			return *entry - 1
		}
	}
}
