package rows

import (
	"errors"
	"math"
	"slices"
)

// Vector holds one column of a batch. A null takes a slot like any value.
type Vector struct {
	Type
	// Constant says that the only value stands for every row.
	Constant bool
	Present  []byte   // 1 for a value, 0 for null
	Words    []int64  // values of fixed size; a Float's bits; a wide Decimal's low half
	High     []int64  // a wide Decimal's high half
	Bytes    []byte   // variable values, end to end
	Offsets  []uint32 // where each starts in Bytes, and where the last ends; for a List, in Elements
	// Children has a vector for each of Fields. A null Struct has a null in each.
	Children []*Vector
}

// NewVector returns an empty vector.
func NewVector(t Type) *Vector {
	v := &Vector{Type: t, Offsets: []uint32{0}}
	for _, field := range t.Fields {
		v.Children = append(v.Children, NewVector(field.Type))
	}
	return v
}

// Len returns the number of slots.
func (v *Vector) Len() int { return len(v.Present) }

// Reset empties the vector and keeps its memory.
func (v *Vector) Reset() {
	v.Present = v.Present[:0]
	v.Words = v.Words[:0]
	v.High = v.High[:0]
	v.Bytes = v.Bytes[:0]
	v.Offsets = v.Offsets[:1]
	for _, child := range v.Children {
		child.Reset()
	}
}

// Reserve makes room for count more values, of about size bytes in all if they
// are variable. Growing bit by bit would leave several times that as garbage.
func (v *Vector) Reserve(count, size int) {
	v.Present = slices.Grow(v.Present, count)
	switch {
	case v.Kind == List:
		v.Offsets = slices.Grow(v.Offsets, count)
	case v.Kind == Struct:
		for _, child := range v.Children {
			child.Reserve(count, size/len(v.Children))
		}
	case v.Variable():
		v.Offsets = slices.Grow(v.Offsets, count)
		v.Bytes = slices.Grow(v.Bytes, size)
	default:
		v.Words = slices.Grow(v.Words, count)
	}
}

// Slot returns where a row's value is.
func (v *Vector) Slot(row int) int {
	if v.Constant {
		return 0
	}
	return row
}

// IsNull reports whether a slot holds no value.
func (v *Vector) IsNull(slot int) bool { return v.Present[slot] == 0 }

// Text returns a String or Binary value.
func (v *Vector) Text(slot int) []byte { return v.Bytes[v.Offsets[slot]:v.Offsets[slot+1]] }

// Unscaled returns a Decimal without its point.
func (v *Vector) Unscaled(slot int) Int128 {
	if v.Wide() {
		return Int128{High: v.High[slot], Low: uint64(v.Words[slot])}
	}
	return Widen(v.Words[slot])
}

// AppendWord adds a value of 64 bits.
func (v *Vector) AppendWord(word int64) {
	v.Present = append(v.Present, 1)
	v.Words = append(v.Words, word)
}

// AppendBool adds a Boolean.
func (v *Vector) AppendBool(value bool) {
	if value {
		v.AppendWord(1)
	} else {
		v.AppendWord(0)
	}
}

// AppendFloat adds a Float.
func (v *Vector) AppendFloat(value float64) { v.AppendWord(int64(math.Float64bits(value))) }

// AppendUnscaled adds a Decimal that fits the precision.
func (v *Vector) AppendUnscaled(value Int128) {
	v.AppendWord(int64(value.Low))
	if v.Wide() {
		v.High = append(v.High, value.High)
	}
}

// ErrPrecision reads well after a value.
var ErrPrecision = errors.New("has more digits than its column's precision")

// precisionLimits holds the first number that each precision cannot.
var precisionLimits = func() (powers [MaxPrecision + 1]Int128) {
	powers[0] = Widen(1)
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].Shift(0)
	}
	return powers
}()

// AppendDecimal is AppendUnscaled for a value that may not fit.
func (v *Vector) AppendDecimal(value Int128) error {
	size := value
	if value.High < 0 {
		size = value.Negate()
	}
	limit := precisionLimits[v.Precision]
	if uint64(size.High) > uint64(limit.High) || (size.High == limit.High && size.Low >= limit.Low) {
		return ErrPrecision
	}
	v.AppendUnscaled(value)
	return nil
}

// AppendBytes adds a copy of a String or Binary value.
func (v *Vector) AppendBytes(value []byte) {
	v.Present = append(v.Present, 1)
	v.Bytes = append(v.Bytes, value...)
	v.Offsets = append(v.Offsets, uint32(len(v.Bytes)))
}

// AppendNull adds a null. It drops a List or a Struct that was begun and not ended.
func (v *Vector) AppendNull() {
	switch {
	case v.Variable():
		v.AppendBytes(nil)
	case v.Nested():
		v.appendNestedNull()
	default:
		v.AppendUnscaled(Int128{})
	}
	v.Present[len(v.Present)-1] = 0
}

// keep drops all rows but the given ones, which rise.
func (v *Vector) keep(kept []int32) {
	if v.Nested() {
		v.keepNested(kept)
		return
	}
	old := *v
	v.Reset()
	for _, row := range kept {
		slot := int(row)
		switch {
		case old.IsNull(slot):
			v.AppendNull()
		case v.Variable():
			v.AppendBytes(old.Text(slot))
		default:
			v.AppendUnscaled(old.Unscaled(slot))
		}
	}
}
