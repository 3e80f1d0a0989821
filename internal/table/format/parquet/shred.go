package parquet

import (
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// shredder takes a vector apart into Parquet's columns, one for each leaf of its type.
// It keeps its memory from batch to batch.
type shredder struct {
	children []shredder
	own      parquetfile.Column // the levels below this vector, and a leaf's values if they had to move
}

// levels has an entry for each slot of a vector, and one for each null or empty list above it.
type levels struct {
	definitions, repetitions []byte
	// inList is the definition level that the entries with a slot have at least.
	inList byte
	// defined is that of the entries whose parent is there.
	defined byte
	depth   byte // of lists
}

func newShredder(t rows.Type) (s shredder) {
	for _, field := range t.Fields {
		s.children = append(s.children, newShredder(field.Type))
	}
	return s
}

// appendColumns appends the columns of one of a batch's vectors.
func (s *shredder) appendColumns(columns []parquetfile.Column, v *rows.Vector) []parquetfile.Column {
	if !v.Nested() {
		return append(columns, parquetfile.Column{
			Definitions: v.Present, Words: v.Words, High: v.High, Bytes: v.Bytes, Offsets: v.Offsets, Constant: v.Constant,
		})
	}
	zeros := make([]byte, v.Len())
	return s.shred(columns, v, levels{definitions: zeros, repetitions: zeros})
}

func (s *shredder) shred(columns []parquetfile.Column, v *rows.Vector, above levels) []parquetfile.Column {
	if v.Kind == rows.List {
		return s.children[0].shred(columns, v.Elements(), s.enterList(v, above))
	}
	here := s.enter(v, above)
	if v.Kind != rows.Struct {
		return append(columns, s.leaf(v, here))
	}
	for i, child := range v.Children {
		columns = s.children[i].shred(columns, child, here)
	}
	return columns
}

// enter raises the definition level of each value that is not null.
func (s *shredder) enter(v *rows.Vector, l levels) levels {
	definitions := append(s.own.Definitions[:0], l.definitions...)
	slot := 0
	for i, definition := range definitions {
		if definition >= l.inList {
			definitions[i] += v.Present[slot]
			slot++
		}
	}
	s.own.Definitions = definitions
	l.definitions = definitions
	l.defined++
	return l
}

// enterList replaces the entry of each list that has elements by one for each of them.
func (s *shredder) enterList(v *rows.Vector, above levels) levels {
	l := levels{inList: above.defined + 2, defined: above.defined + 2, depth: above.depth + 1}
	most := len(above.definitions) + v.Elements().Len()
	l.definitions = slices.Grow(s.own.Definitions[:0], most)
	l.repetitions = slices.Grow(s.own.Repetitions[:0], most)
	slot := 0
	for i, definition := range above.definitions {
		var start, end int
		if definition >= above.inList {
			start, end = v.Range(slot)
			definition += v.Present[slot]
			slot++
		}
		if end > start {
			definition = l.defined
		}
		l.definitions = append(l.definitions, definition)
		l.repetitions = append(l.repetitions, above.repetitions[i])
		for range end - start - 1 {
			l.definitions = append(l.definitions, definition)
			l.repetitions = append(l.repetitions, l.depth)
		}
	}
	s.own.Definitions = l.definitions
	s.own.Repetitions = l.repetitions
	return l
}

// leaf returns a column with a place for each entry. Without null or empty lists, the vector has that already.
func (s *shredder) leaf(v *rows.Vector, l levels) parquetfile.Column {
	column := parquetfile.Column{
		Definitions: l.definitions, Repetitions: l.repetitions, Words: v.Words, High: v.High, Bytes: v.Bytes, Offsets: v.Offsets,
	}
	switch {
	case len(l.definitions) == v.Len():
	case v.Variable():
		column.Offsets = spread(&s.own.Offsets, v.Offsets, l)
	case v.Wide():
		column.Words = spread(&s.own.Words, v.Words, l)
		column.High = spread(&s.own.High, v.High, l)
	default:
		column.Words = spread(&s.own.Words, v.Words, l)
	}
	return column
}

// spread fills a buffer with a value for each entry, and then the values that are left, such as the last offset.
// An entry without a slot gets the next slot's value, which for offsets makes it empty.
func spread[T int64 | uint32](buffer *[]T, values []T, l levels) []T {
	places := slices.Grow((*buffer)[:0], len(l.definitions)+1)[:len(l.definitions)]
	for i, definition := range l.definitions {
		if len(values) > 0 {
			places[i] = values[0]
		}
		if definition >= l.inList {
			values = values[1:]
		}
	}
	*buffer = append(places, values...)
	return *buffer
}
