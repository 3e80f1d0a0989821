package orc

import (
	"errors"
	"math/big"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// decimals each have a scale of their own: Hive drops the zeros at a value's end.
// Those of Hive 0.11 belong to a type without a precision, and become text.
type decimals struct {
	data   streams.Reader
	scales streams.Integers
}

var errScale = errors.New("has more digits behind the point than its column's scale")

func (d *decimals) open(s stripe) {
	d.data.Open(s.file, s.Streams[orcfile.Data])
	s.openIntegers(&d.scales, orcfile.Secondary, streams.Signed)
}

func (d *decimals) appendNext(vector *rows.Vector) error {
	unscaled, fits := d.data.Decimal()
	scale := int(d.scales.Next())
	switch {
	case !fits:
		return rows.ErrPrecision
	case vector.Kind != rows.Decimal:
		return typed.AppendDecimalText(vector, unscaled.Big(), scale)
	case scale == vector.Scale || unscaled == rows.Int128{}:
		return vector.AppendDecimal(unscaled)
	case scale < vector.Scale:
		return appendWithZeros(vector, unscaled, scale)
	}
	return appendWithoutZeros(vector, unscaled, scale)
}

// appendWithZeros takes a value that is not 0, and has less than the column's scale.
func appendWithZeros(vector *rows.Vector, unscaled rows.Int128, scale int) error {
	const tenthOfLargest = (1<<63 - 1) / 10
	size := unscaled
	if unscaled.High < 0 {
		size = unscaled.Negate()
	}
	for ; scale < vector.Scale; scale++ {
		if uint64(size.High) >= tenthOfLargest {
			return rows.ErrPrecision
		}
		size = size.Shift(0)
	}
	if unscaled.High < 0 {
		size = size.Negate()
	}
	return vector.AppendDecimal(size)
}

// appendWithoutZeros takes a value that is not 0, and has more than the column's scale.
func appendWithoutZeros(vector *rows.Vector, unscaled rows.Int128, scale int) error {
	number := unscaled.Big()
	for lastDigit := new(big.Int); scale > vector.Scale; scale-- {
		number.QuoRem(number, big.NewInt(10), lastDigit)
		if lastDigit.Sign() != 0 {
			return errScale
		}
	}
	size, _ := rows.FromBigEndian(number.FillBytes(make([]byte, 16))) // it is smaller than it was
	if number.Sign() < 0 {
		size = size.Negate()
	}
	return vector.AppendDecimal(size)
}
