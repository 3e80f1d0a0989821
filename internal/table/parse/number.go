package parse

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var (
	errInteger      = errors.New("is not an integer")
	errIntegerRange = errors.New("does not fit in 64 bits; use the type decimal")
	errDecimal      = errors.New("is not a decimal number")
	errComma        = errors.New(`has a comma; if that is the decimal mark, set decimal-mark: "," in the schema`)
	errFloat        = errors.New("is not a number that a float holds")
	errZoned        = errors.New("is not a zoned decimal")
	errPacked       = errors.New("is not a packed decimal")
)

func isDigit(b byte) bool { return b-'0' <= 9 }

// cutSign removes one leading or trailing sign, and blanks between it and the digits.
func cutSign(value []byte) (unsigned []byte, negative bool) {
	if first := value[0]; first == '-' || first == '+' {
		for value = value[1:]; len(value) > 0 && value[0] == ' '; {
			value = value[1:]
		}
		return value, first == '-'
	}
	if last := value[len(value)-1]; last == '-' || last == '+' {
		return bytes.TrimRight(value[:len(value)-1], " "), last == '-'
	}
	return value, false
}

func (n Notation) integer(column *rows.Vector, value []byte) error {
	digits, negative := cutSign(value)
	if len(digits) == 0 {
		return errInteger
	}
	var size uint64
	for _, b := range digits {
		if !isDigit(b) {
			return n.respelledInteger(column, value)
		}
		size = size*10 + uint64(b-'0')
	}
	if len(digits) > rows.NarrowPrecision && !fitsWord(digits, size, negative) {
		return errIntegerRange
	}
	if negative {
		size = -size
	}
	column.AppendWord(int64(size))
	return nil
}

// fitsWord reports whether digits, which were read as size, fit in 64 bits with their sign.
func fitsWord(digits []byte, size uint64, negative bool) bool {
	const mostDigits = 19 // with more, size has overflowed
	isLowest := negative && size == 1<<63
	return len(bytes.TrimLeft(digits, "0")) <= mostDigits && (size <= math.MaxInt64 || isLowest)
}

func (n Notation) mark() byte {
	if n.DecimalComma {
		return ','
	}
	return '.'
}

func (n Notation) decimal(column *rows.Vector, value []byte) error {
	digits, negative := cutSign(value)
	if err := n.unsignedDecimal(column, digits, negative); err != nil {
		return n.respelledDecimal(column, value, err)
	}
	return nil
}

func (n Notation) unsignedDecimal(column *rows.Vector, digits []byte, negative bool) error {
	var size uint64
	point := -1
	mark := n.mark()
	for i, b := range digits {
		switch {
		case isDigit(b):
			size = size*10 + uint64(b-'0')
		case b == mark && point < 0:
			point = i
		case b == ',' && !n.DecimalComma:
			return errComma
		default:
			return errDecimal
		}
	}
	count := len(digits)
	places := 0
	if point >= 0 {
		count--
		places = count - point
	} else if n.ImpliedPoint {
		places = column.Scale
	}
	if count == 0 {
		return errDecimal
	}
	missing := column.Scale - places
	if missing < 0 || count+missing > min(column.Precision, rows.NarrowPrecision) {
		return longDecimal(column, digits, missing, negative)
	}
	for range missing {
		size *= 10
	}
	if negative {
		size = -size
	}
	column.AppendUnscaled(rows.Widen(int64(size)))
	return nil
}

// longDecimal is the slow way, for digits that may not fit in 64 bits or have too many places.
// Missing counts the places that they lack, and is negative if they have too many.
func longDecimal(column *rows.Vector, digits []byte, missing int, negative bool) error {
	for ; missing < 0; missing++ {
		if digits[len(digits)-1] != '0' {
			return fmt.Errorf("has more decimal places than the scale of %d; raise the scale", column.Scale)
		}
		digits = digits[:len(digits)-1]
	}
	var size rows.Int128
	significant := 0
	for i := range len(digits) + missing {
		digit := byte(0)
		if i < len(digits) {
			digit = digits[i] - '0'
		}
		if digit <= 9 && (digit > 0 || significant > 0) {
			size = size.Shift(digit)
			significant++
		}
	}
	if significant > column.Precision {
		return fmt.Errorf("has more digits than the precision of %d", column.Precision)
	}
	if negative {
		size = size.Negate()
	}
	column.AppendUnscaled(size)
	return nil
}

// overpunch reads a digit that carries a sign: IBM's letters, or the p to y of ASCII compilers.
// In EBCDIC, s to y are 2 to 8 under the sign A, which is plus.
func (n Notation) overpunch(b byte) (digit byte, negative, ok bool) {
	switch {
	case b == '{' || b == '}':
		return '0', b == '}', true
	case 'A' <= b && b <= 'I':
		return b - 'A' + '1', false, true
	case 'J' <= b && b <= 'R':
		return b - 'J' + '1', true, true
	case n.EBCDIC:
		return b - 's' + '2', false, 's' <= b && b <= 'y'
	case 'p' <= b && b <= 'y':
		return b - 'p' + '0', true, true
	}
	return 0, false, false
}

func (n Notation) zoned(column *rows.Vector, value []byte) error {
	var buffer [2 * rows.MaxPrecision]byte
	digits, negative := cutSign(append(buffer[:0], value...))
	if len(digits) == len(value) {
		for _, at := range [...]int{len(digits) - 1, 0} {
			if digit, minus, ok := n.overpunch(digits[at]); ok {
				digits[at] = digit
				negative = minus
				break
			}
		}
	}
	err := n.unsignedDecimal(column, digits, negative)
	if errors.Is(err, errDecimal) {
		return errZoned
	}
	return err
}

// Packed appends a packed decimal (COMP-3) from its raw bytes: two digits a
// byte, with the sign in the last half.
func Packed(column *rows.Vector, raw []byte) error {
	var buffer [2 * rows.MaxPrecision]byte
	digits := buffer[:0]
	for _, b := range raw {
		digits = append(digits, '0'+b>>4, '0'+b&0xF)
	}
	sign := raw[len(raw)-1] & 0xF
	if sign < 0xA {
		return errPacked
	}
	err := Notation{ImpliedPoint: true}.unsignedDecimal(column, digits[:len(digits)-1], sign == 0xD || sign == 0xB)
	if errors.Is(err, errDecimal) {
		return errPacked
	}
	return err
}

func (n Notation) float(column *rows.Vector, value []byte) error {
	var buffer [32]byte
	unsigned, negative := cutSign(append(buffer[:0], value...))
	for i, b := range unsigned {
		switch {
		case b == n.mark():
			unsigned[i] = '.'
		case b == ',':
			return errComma
		case b == 'D' || b == 'd': // Fortran's exponent
			unsigned[i] = 'e'
		case b == '.', b == '_', b == 'x', b == 'X': // Go would read these, but here they are no part of a number
			return errFloat
		case i == 0 && (b == '-' || b == '+'): // a second sign
			return errFloat
		}
	}
	number, err := strconv.ParseFloat(string(unsigned), 64)
	if err != nil {
		return errFloat
	}
	if negative {
		number = -number
	}
	column.AppendFloat(number)
	return nil
}
