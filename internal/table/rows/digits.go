package rows

import (
	"encoding/binary"
	"math/bits"
)

// Numbers are spelled eight digits at a time, in a word whose lowest byte has the first.
// Unlike a loop over the digits, that does not branch on their count.

const (
	zeroDigits = 0x3030303030303030
	wordLimit  = 100_000_000 // the first number of more than eight digits
)

// eightDigits returns the values of a number's digits, a byte each. It halves the number three
// times: into fours, pairs and digits. The products and shifts divide all lanes by 100, then by 10.
func eightDigits(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	hundreds := fours * 10486 >> 20 & 0x0000007F0000007F
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000F000F000F000F
	return tens | (pairs-10*tens)<<8
}

// appendLast appends the last count of eightDigits, from 1 to 8.
func appendLast(dst []byte, digits uint64, count int) []byte {
	size := len(dst) + count
	return binary.LittleEndian.AppendUint64(dst, (digits|zeroDigits)>>(uint(64-8*count)&63))[:size]
}

func appendUnsigned(dst []byte, n uint64) []byte {
	if n >= wordLimit {
		return appendLast(appendUnsigned(dst, n/wordLimit), eightDigits(n%wordLimit), 8)
	}
	digits := eightDigits(n)
	const lastDigit = 1 << 56 // which stays, even if it is a zero
	return appendLast(dst, digits, 8-bits.TrailingZeros64(digits|lastDigit)>>3)
}

// appendSign appends a minus if a number needs one, and returns the number without it.
func appendSign(dst []byte, n int64) ([]byte, uint64) {
	sign := n >> 63 // -1 or 0
	return append(dst, '-')[:len(dst)-int(sign)], uint64((n ^ sign) - sign)
}

func appendInteger(dst []byte, n int64) []byte { return appendUnsigned(appendSign(dst, n)) }

// appendShortDecimal takes a scale from 1 to 8.
func appendShortDecimal(dst []byte, unscaled int64, scale int) []byte {
	dst, size := appendSign(dst, unscaled)
	unit := PowersOfTen[scale]
	dst = append(appendUnsigned(dst, size/unit), '.')
	return appendLast(dst, eightDigits(size%unit), scale)
}
