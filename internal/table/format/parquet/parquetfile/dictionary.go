package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// mostEntries keeps a dictionary in the processor's cache, and its indexes within 16 bits.
	mostEntries = 63 << 10
	// sampleEntries bounds the work that is wasted on a column of distinct values.
	sampleEntries = 8 << 10
)

// The seeds keep a file from choosing values that collide.
var (
	seed                  = maphash.MakeSeed()
	firstSeed, secondSeed = rand.Uint64(), rand.Uint64()
)

// key stands for a value, so that most values are hashed and compared as two words. A number and
// a text of up to shortText bytes are in their keys whole. A longer text has only its hash there.
type key struct{ first, second uint64 }

const shortText = 15

// textMasks keeps the bytes of a short text, by its size.
var textMasks = func() (masks [shortText + 1]key) {
	for size := range masks {
		masks[size] = key{1<<(8*min(size, 8)) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

// shortKey takes the first size bytes of 16, and puts the size in the place of the last.
func shortKey(text *[16]byte, size int) key {
	mask := &textMasks[size]
	return key{binary.LittleEndian.Uint64(text[:8]) & mask.first, binary.LittleEndian.Uint64(text[8:])&mask.second | uint64(size)<<56}
}

func textKey(text []byte) key {
	if len(text) > shortText {
		return key{maphash.Bytes(seed, text), math.MaxUint64}
	}
	var padded [16]byte
	return shortKey(&padded, copy(padded[:], text))
}

func (k key) hash() uint64 {
	high, low := bits.Mul64(k.first^firstSeed, k.second^secondSeed)
	return (high ^ low) * 0x9E3779B97F4A7C15 >> 32
}

// dictionary numbers the distinct values of a column. Its memory serves one column after another.
type dictionary struct {
	values  Column
	defined byte // the definition level of a value that is there
	indexes []int32
	keys    []key    // of the values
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
	d.keys = d.keys[:0]
	pays = d.addAll(column, l.physical == format.ByteArray, most)
	return &d.values, d.indexes, pays && len(d.indexes) > 0
}

// addAll stops as soon as the column has, or seems to have, more than the most values.
func (d *dictionary) addAll(column *Column, isText bool, most int) (fits bool) {
	table := d.table
	last := uint64(len(table) - 1)
	indexes := d.indexes[:len(column.Definitions)]
	count := 0
	for slot, definition := range column.Definitions {
		if definition != d.defined {
			continue
		}
		var text []byte
		if isText {
			text = column.text(slot)
		}
		var k key
		switch {
		case !isText:
			k.first = uint64(column.Words[slot])
		case len(text) <= shortText && cap(text) >= 16:
			k = shortKey((*[16]byte)(text[:16]), len(text))
		default:
			k = textKey(text)
		}
		at := k.hash() & last
		for table[at] != 0 {
			index := int(table[at] - 1)
			if d.keys[index] == k && (len(text) <= shortText || bytes.Equal(d.values.text(index), text)) {
				break
			}
			at = (at + 1) & last
		}
		if table[at] == 0 {
			table[at] = d.add(k, text, isText)
			if len(d.keys) > most || (len(d.keys) == sampleEntries+1 && d.expectsMoreThan(most, count+1)) {
				return false
			}
		}
		indexes[count] = int32(table[at] - 1)
		count++
	}
	d.indexes = indexes[:count]
	return true
}

// add returns the table's entry for a new value.
func (d *dictionary) add(k key, text []byte, isText bool) uint16 {
	if isText {
		d.values.AppendBytes(text)
	} else {
		d.values.Words = append(d.values.Words, int64(k.first))
	}
	d.values.Definitions = append(d.values.Definitions, d.defined)
	d.keys = append(d.keys, k)
	return uint16(len(d.keys))
}

// expectsMoreThan estimates a column's distinct values by how often those so far have repeated:
// k values that are drawn at random from n repeat about k²/2n times.
func (d *dictionary) expectsMoreThan(most, seen int) bool {
	entries := len(d.keys)
	return entries*entries/(2*most) > seen-entries
}
