package avroparquet

import (
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
)

// batch holds the values of whole records, by column.
type batch struct {
	columns  []parquetfile.Column
	hasBytes []bool // for each column: its values are bytes, not words
}

// levels say where in its record a value stands.
type levels struct{ repetition, definition byte }

func (b *batch) reset() {
	for i := range b.columns {
		b.columns[i].Reset()
	}
}

// reserve makes room for so many times the values that the batch has.
func (b *batch) reserve(factor int) {
	for i := range b.columns {
		c := &b.columns[i]
		c.Repetitions = slices.Grow(c.Repetitions, len(c.Repetitions)*factor)
		c.Definitions = slices.Grow(c.Definitions, len(c.Definitions)*factor)
		c.Words = slices.Grow(c.Words, len(c.Words)*factor)
		c.Bytes = slices.Grow(c.Bytes, len(c.Bytes)*factor)
		c.Offsets = slices.Grow(c.Offsets, len(c.Offsets)*factor)
	}
}

func (b *batch) addSlot(column int, at levels) *parquetfile.Column {
	c := &b.columns[column]
	c.Repetitions = append(c.Repetitions, at.repetition)
	c.Definitions = append(c.Definitions, at.definition)
	return c
}

func (b *batch) addWord(column int, at levels, word int64) {
	c := b.addSlot(column, at)
	c.Words = append(c.Words, word)
}

func (b *batch) addBytes(column int, at levels, value []byte) {
	b.addSlot(column, at).AppendBytes(value)
}

// columnRange is the columns under one type.
type columnRange struct{ first, end int }

// addNulls marks, in each column of a range, that something above it is null or empty.
func (b *batch) addNulls(columns columnRange, at levels) {
	for column := columns.first; column < columns.end; column++ {
		if b.hasBytes[column] {
			b.addBytes(column, at, nil)
		} else {
			b.addWord(column, at, 0)
		}
	}
}
