package parquetfile

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// mostEntries keeps a dictionary in the processor's cache, and its indexes within 16 bits.
	mostEntries = 63 << 10
	// sampleEntries bounds the work that is wasted on a column of distinct values.
	sampleEntries = 8 << 10
)

var seed = maphash.MakeSeed()

// dictionary numbers the distinct values of a column. Its memory serves one column after another.
type dictionary struct {
	values  Column
	defined byte // the definition level of a value that is there
	indexes []int32
	table   []uint16 // open addressing: an index plus 1, or 0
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
	size := 4 << bits.Len(uint(most))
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
		entries := len(d.values.Definitions)
		if entries > most || (entries == sampleEntries+1 && d.expectsMoreThan(most)) {
			return nil, nil, false
		}
	}
	return &d.values, d.indexes, len(d.indexes) > 0
}

// expectsMoreThan estimates a column's distinct values by how often those so far have repeated:
// k values that are drawn at random from n repeat about k²/2n times.
func (d *dictionary) expectsMoreThan(most int) bool {
	entries := len(d.values.Definitions)
	repeats := len(d.indexes) - entries
	return entries*entries/(2*most) > repeats
}

// newEntry counts the value that was just appended.
func (d *dictionary) newEntry() uint16 {
	d.values.Definitions = append(d.values.Definitions, d.defined)
	return uint16(len(d.values.Definitions))
}

func (d *dictionary) text(value []byte) int32 {
	for at := maphash.Bytes(seed, value); ; at++ {
		entry := &d.table[at&uint64(len(d.table)-1)]
		if *entry == 0 {
			d.values.AppendBytes(value)
			*entry = d.newEntry()
			return int32(*entry - 1)
		}
		if bytes.Equal(d.values.text(int(*entry-1)), value) {
			return int32(*entry - 1)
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
			return int32(*entry - 1)
		}
	}
}
