package avroparquet

import "github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"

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
