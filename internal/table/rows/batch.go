package rows

import (
	"cmp"
	"slices"
)

// Batch is a run of rows from one source.
type Batch struct {
	Columns []*Vector
	// Varying are those of the columns that the source's rows fill, in the source's order.
	Varying []*Vector
	// Lines has each row's line in the source, or its number where there are no lines.
	Lines  []int64
	Faults []Fault
}

// Fault says why a row is bad.
type Fault struct {
	Row    int
	Column string // empty if the row as a whole is at fault
	Reason error
}

// Constants are the columns that have one value for a whole source, by position.
type Constants map[int]*Vector

// Size bounds a batch.
type Size struct{ Rows, Bytes int }

// Within lowers a size for nested columns. A number of rows does not bound their
// values, and each byte of a source may become one.
func (s Size) Within(fields Fields) Size {
	const nestedBytes = 2 << 20
	if slices.ContainsFunc(fields, func(field Field) bool { return field.Type.Nested() }) {
		s.Bytes = min(s.Bytes, nestedBytes)
	}
	return s
}

// NewBatch returns an empty batch.
func NewBatch(fields Fields, constants Constants) *Batch {
	batch := &Batch{}
	for at, field := range fields {
		column := constants[at]
		if column == nil {
			column = NewVector(field.Type)
			batch.Varying = append(batch.Varying, column)
		}
		batch.Columns = append(batch.Columns, column)
	}
	return batch
}

// Follow puts Varying in the order of a source's fields.
func (b *Batch) Follow(source, table Fields) {
	places := table.Places()
	for i, field := range source {
		b.Varying[i] = b.Columns[places[field.Name]]
	}
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Lines) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Lines = b.Lines[:0]
	b.Faults = b.Faults[:0]
	for _, column := range b.Varying {
		column.Reset()
	}
}

// Fail marks a row as bad.
func (b *Batch) Fail(row int, column string, reason error) {
	b.Faults = append(b.Faults, Fault{Row: row, Column: column, Reason: reason})
}

// SortFaults leaves the first fault of each bad row, in the order of the rows.
func (b *Batch) SortFaults() {
	slices.SortStableFunc(b.Faults, func(x, y Fault) int { return cmp.Compare(x.Row, y.Row) })
	b.Faults = slices.CompactFunc(b.Faults, func(x, y Fault) bool { return x.Row == y.Row })
}

// DropFaulty removes the bad rows. The faults must be sorted.
func (b *Batch) DropFaulty() {
	if len(b.Faults) == 0 {
		return
	}
	kept := make([]int32, 0, b.Len())
	faults := b.Faults
	for row, line := range b.Lines {
		if len(faults) > 0 && faults[0].Row == row {
			faults = faults[1:]
			continue
		}
		b.Lines[len(kept)] = line
		kept = append(kept, int32(row))
	}
	b.Lines = b.Lines[:len(kept)]
	b.Faults = b.Faults[:0]
	for _, column := range b.Varying {
		column.keep(kept)
	}
}
