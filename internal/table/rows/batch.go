package rows

import (
	"cmp"
	"encoding/binary"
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

// Pack appends some rows in a form for Unpack. It never outlives the process.
func (b *Batch) Pack(dst []byte, chosen []int32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(chosen)))
	for _, column := range b.Columns {
		if column.Constant {
			continue
		}
		for _, row := range chosen {
			dst = append(dst, column.Present[row])
		}
		if !column.Variable() {
			dst = packWords(dst, column.Words, chosen)
			if column.Wide() {
				dst = packWords(dst, column.High, chosen)
			}
			continue
		}
		for _, row := range chosen {
			text := column.Text(int(row))
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		}
	}
	return dst
}

func packWords(dst []byte, words []int64, chosen []int32) []byte {
	for _, row := range chosen {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(words[row]))
	}
	return dst
}

// Unpack adds packed rows, without their lines.
func (b *Batch) Unpack(src []byte) {
	count := int(binary.LittleEndian.Uint32(src))
	src = src[4:]
	b.Lines = append(b.Lines, make([]int64, count)...)
	for _, column := range b.Columns {
		if column.Constant {
			continue
		}
		column.Present = append(column.Present, src[:count]...)
		src = src[count:]
		if !column.Variable() {
			column.Words, src = unpackWords(column.Words, src, count)
			if column.Wide() {
				column.High, src = unpackWords(column.High, src, count)
			}
			continue
		}
		for range count {
			length, start := binary.Uvarint(src)
			end := start + int(length)
			column.Bytes = append(column.Bytes, src[start:end]...)
			src = src[end:]
			column.Offsets = append(column.Offsets, uint32(len(column.Bytes)))
		}
	}
}

func unpackWords(words []int64, src []byte, count int) (longer []int64, rest []byte) {
	for i := range count {
		words = append(words, int64(binary.LittleEndian.Uint64(src[8*i:])))
	}
	return words, src[8*count:]
}
