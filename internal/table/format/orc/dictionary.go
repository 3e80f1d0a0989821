package orc

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// mostWrittenEntries keeps a dictionary quick to sort, and quick to give up on.
const mostWrittenEntries = 8 << 10

var seed = maphash.MakeSeed()

// dictionary finds the distinct values of a column of strings.
type dictionary struct {
	entries []int32 // a slot for each value, in the order of the values

	table  []int32 // open addressing: a place in found plus 1, or 0
	found  []int32 // a slot for each value, in the order of the slots
	places []int64 // for each of found, its place in entries
}

// build gives each slot the index of its entry, unless too few values repeat.
func (d *dictionary) build(vector *rows.Vector, slots []int32, indexes []int64) (pays bool) {
	most := min(mostWrittenEntries, len(slots)/2)
	if most == 0 {
		return false
	}
	if vector.Constant {
		d.entries = append(d.entries[:0], 0)
		clear(indexes)
		return true
	}
	size := 2 << bits.Len(uint(most))
	d.table = slices.Grow(d.table[:0], size)[:size]
	clear(d.table)
	d.found = d.found[:0]
	for i, slot := range slots {
		indexes[i] = int64(d.find(vector, slot))
		if len(d.found) > most {
			return false
		}
	}
	d.sort(vector)
	for i, index := range indexes {
		indexes[i] = d.places[index]
	}
	return true
}

// find returns the place in found of a slot's value, which it adds if that is new.
func (d *dictionary) find(vector *rows.Vector, slot int32) int32 {
	text := vector.Text(int(slot))
	for hash := maphash.Bytes(seed, text); ; hash++ {
		cell := &d.table[hash&uint64(len(d.table)-1)]
		if *cell == 0 {
			d.found = append(d.found, slot)
			*cell = int32(len(d.found))
			return *cell - 1
		}
		if bytes.Equal(vector.Text(int(d.found[*cell-1])), text) {
			return *cell - 1
		}
	}
}

// sort fills entries and places. The format asks for a sorted dictionary.
func (d *dictionary) sort(vector *rows.Vector) {
	d.entries = append(d.entries[:0], d.found...)
	slices.SortFunc(d.entries, func(x, y int32) int { return bytes.Compare(vector.Text(int(x)), vector.Text(int(y))) })
	d.places = slices.Grow(d.places[:0], len(d.found))[:len(d.found)]
	for place, slot := range d.entries {
		d.places[d.find(vector, slot)] = int64(place)
	}
}
