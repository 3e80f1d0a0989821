package picture

import (
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var (
	errZoned    = errors.New("is not a zoned decimal")
	errPacked   = errors.New("is not a packed decimal")
	errUnsigned = errors.New("has a sign, but its picture has no S")
	errTooLarge = errors.New("has more digits than its picture")
	errSpaces   = errors.New("is spaces, which in a binary field may be a number or none; give the schema binary-spaces: null or binary-spaces: number")
)

// numberReader reads all that is not Text or Float. Each usage has a fast way for
// sound numbers of up to 18 digits, and a slow way that copes with anything.
type numberReader struct {
	*Machine
	*Field
	keepsToPicture bool

	zeroDigit byte   // the byte of the character 0
	limit     uint64 // the first number that has more digits than the picture
	digits    []byte // of the slow ways, each from 0 to 9
}

func (n *numberReader) choose() Reader {
	n.zeroDigit = byte(slices.Index(n.ascii[:], '0'))
	n.limit = 1
	for range min(n.Digits, rows.NarrowPrecision) {
		n.limit *= 10
	}
	isWord := n.Scale >= 0 && !n.Type().Wide()
	switch {
	case n.Class == Scientific:
		return n.scientific
	case n.Class == Edited:
		return n.edited
	case n.IsBinary() && isWord && n.Size <= 8 && !n.keepsToPicture:
		return n.fastBinary
	case n.IsBinary():
		return n.binary
	case n.Usage == Packed && isWord:
		return n.fastPacked
	case n.Usage != Display:
		return n.packed
	case isWord && (n.Sign == "" || n.Sign == Trailing):
		return n.fastZoned
	}
	return n.zoned
}

// appendDigits ends a slow way.
func (n *numberReader) appendDigits(column *rows.Vector, isNegative bool) error {
	digits := n.digits
	for len(digits) > 0 && digits[0] == 0 {
		digits = digits[1:]
	}
	if len(digits) > n.Digits {
		return errTooLarge
	}
	var value rows.Int128
	for _, digit := range digits {
		value = value.Shift(digit)
	}
	for range -n.Scale {
		value = value.Shift(0)
	}
	if isNegative {
		value = value.Negate()
	}
	column.AppendUnscaled(value)
	return nil
}

// appendBlank adds what a field that was never filled stands for, and reports whether this is one.
func (n *numberReader) appendBlank(column *rows.Vector, raw []byte) bool {
	switch {
	case len(n.Trim(raw)) > 0:
		return false
	case n.blankIsZero && IsFilledWith(raw, n.Space):
		column.AppendUnscaled(rows.Int128{})
	default:
		column.AppendNull()
	}
	return true
}

func (n *numberReader) fastZoned(column *rows.Vector, raw []byte) error {
	last := len(raw) - 1
	zero := n.zeroDigit
	var value int64
	for _, b := range raw[:last] {
		if b-zero > 9 {
			return n.zoned(column, raw)
		}
		value = value*10 + int64(b-zero)
	}
	digit := raw[last] - zero
	isNegative := false
	if digit > 9 {
		digit, isNegative = n.punched(raw[last])
		if digit > 9 || !n.IsSigned {
			return n.zoned(column, raw)
		}
	}
	value = value*10 + int64(digit)
	if isNegative {
		value = -value
	}
	column.AppendWord(value)
	return nil
}

const noDigit = 0xFF

// punched reads a digit that carries a sign. In EBCDIC the sign is the upper half of the byte. In ASCII it is
// the letter that such a byte is converted to, or for minus the p to y of GnuCOBOL and Micro Focus.
func (m *Machine) punched(b byte) (digit byte, isNegative bool) {
	switch {
	case m.Charset.EBCDIC && b >= 0xA0 && b&0xF <= 9:
		return b & 0xF, isMinus(b >> 4)
	case m.Charset.EBCDIC:
		return noDigit, false
	case '0' <= b && b <= '9':
		return b - '0', false
	case b == '{' || b == '}':
		return 0, b == '}'
	case 'A' <= b && b <= 'I':
		return b - 'A' + 1, false
	case 'J' <= b && b <= 'R':
		return b - 'J' + 1, true
	case 'p' <= b && b <= 'y':
		return b - 'p', true
	}
	return noDigit, false
}

func isMinus(sign byte) bool { return sign == 0xD || sign == 0xB }

func (n *numberReader) zoned(column *rows.Vector, raw []byte) error {
	if n.appendBlank(column, raw) {
		return nil
	}
	signAt := len(raw) - 1
	if n.Sign == Leading || n.Sign == LeadingSeparate {
		signAt = 0
	}
	isSeparate := n.Sign == LeadingSeparate || n.Sign == TrailingSeparate
	isNegative := false
	n.digits = n.digits[:0]
	for at, b := range raw {
		switch {
		case at == signAt && isSeparate:
			isNegative = n.ascii[b] == '-'
			if !isNegative && n.ascii[b] != '+' && b != n.Space {
				return errZoned
			}
		case b-n.zeroDigit <= 9:
			n.digits = append(n.digits, b-n.zeroDigit)
		case b == n.Space && len(n.digits) == 0: // COBOL reads leading blanks as zeros
		case at == signAt:
			var digit byte
			digit, isNegative = n.punched(b)
			if digit == noDigit {
				return errZoned
			}
			if !n.IsSigned {
				return errUnsigned
			}
			n.digits = append(n.digits, digit)
		default:
			return errZoned
		}
	}
	if len(n.digits) == 0 {
		return errZoned
	}
	return n.appendDigits(column, isNegative)
}

// pairs has the value of each byte that holds two digits, and noDigit for the others.
var pairs = func() (values [256]byte) {
	for b := range values {
		values[b] = noDigit
		if b>>4 <= 9 && b&0xF <= 9 {
			values[b] = byte(b>>4*10 + b&0xF)
		}
	}
	return values
}()

func (n *numberReader) fastPacked(column *rows.Vector, raw []byte) error {
	last := raw[len(raw)-1]
	var value uint64
	var all byte
	for _, b := range raw[:len(raw)-1] {
		value = value*100 + uint64(pairs[b])
		all |= pairs[b]
	}
	value = value*10 + uint64(last>>4)
	isNegative := isMinus(last & 0xF)
	isSound := all < 0x80 && last>>4 <= 9 && last&0xF > 9 && value < n.limit
	if !isSound || (!n.IsSigned && isNegative) {
		return n.packed(column, raw)
	}
	if isNegative {
		value = -value
	}
	column.AppendWord(int64(value))
	return nil
}

func (n *numberReader) packed(column *rows.Vector, raw []byte) error {
	hasSign := n.Usage == Packed // without one, low-values and spaces are digits
	if hasSign && n.appendBlank(column, raw) {
		return nil
	}
	n.digits = n.digits[:0]
	for _, b := range raw {
		n.digits = append(n.digits, b>>4, b&0xF)
	}
	sign := byte(0xF)
	if hasSign {
		sign = n.digits[len(n.digits)-1]
		n.digits = n.digits[:len(n.digits)-1]
	}
	switch {
	case sign <= 9 || slices.Max(n.digits) > 9:
		return errPacked
	case isMinus(sign) && !n.IsSigned:
		return errUnsigned
	}
	return n.appendDigits(column, isMinus(sign))
}

func (n *numberReader) isReversed() bool { return n.IsLittleEndian && n.Usage == NativeBinary }

func (n *numberReader) fastBinary(column *rows.Vector, raw []byte) error {
	if raw[0] == n.Space || n.isReversed() {
		return n.binary(column, raw)
	}
	value := int64(raw[0])
	if n.IsSigned {
		value = int64(int8(raw[0]))
	}
	for _, b := range raw[1:] {
		value = value<<8 | int64(b)
	}
	if len(raw) == 8 && (column.Kind == rows.Decimal || !n.IsSigned) {
		const limit = 1e18
		if value >= limit || value <= -limit || (value < 0 && !n.IsSigned) {
			return n.binary(column, raw)
		}
	}
	column.AppendWord(value)
	return nil
}

func (n *numberReader) binary(column *rows.Vector, raw []byte) error {
	n.digits = append(append(n.digits[:0], 0), raw...) // here they are bytes, behind one that keeps the number positive
	if n.isReversed() {
		slices.Reverse(n.digits[1:])
	}
	bigEndian := n.digits
	if n.IsSigned {
		bigEndian = bigEndian[1:]
	}
	value, fits := rows.FromBigEndian(bigEndian)
	if fits && n.BinarySpaces != AsNumber && n.areStraySpaces(raw, value) {
		if n.BinarySpaces != AsNull {
			return errSpaces
		}
		column.AppendNull()
		return nil
	}
	fits = fits && (!n.keepsToPicture || n.isWithinPicture(value))
	if fits && n.Scale < 0 {
		value, fits = timesPowerOfTen(value, -n.Scale)
	}
	word, isWord := value.Narrow()
	switch {
	case fits && column.Kind == rows.Decimal:
		return column.AppendDecimal(value)
	case !fits || !isWord:
		return errTooLarge
	}
	column.AppendWord(word)
	return nil
}

// areStraySpaces reports whether a comp field is all spaces, which as a number would be too large for its picture.
func (n *numberReader) areStraySpaces(raw []byte, value rows.Int128) bool {
	return n.Usage == Binary && IsFilledWith(raw, n.Space) && !n.isWithinPicture(value)
}

func (n *numberReader) isWithinPicture(value rows.Int128) bool {
	if word, isWord := value.Narrow(); isWord && n.Digits <= rows.NarrowPrecision {
		return -int64(n.limit) < word && word < int64(n.limit)
	}
	return len(strings.TrimPrefix(value.Big().String(), "-")) <= n.Digits
}

func timesPowerOfTen(value rows.Int128, exponent int) (product rows.Int128, fits bool) {
	const mostBits = 127
	size := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
	size.Mul(size, value.Big())
	if size.BitLen() > mostBits {
		return product, false
	}
	product, _ = rows.FromBigEndian(size.FillBytes(make([]byte, 16)))
	if size.Sign() < 0 {
		product = product.Negate()
	}
	return product, true
}
