package parse

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// The readers of this file take eight bytes at a time, as a word whose lowest byte is the first.
// They know only the commonest forms, and leave all else, errors too, to the Func of the type.

// quickReader reads a value that is not empty. It may look at lookBehind bytes before that.
type quickReader func(text []byte, start, end int) (word int64, isRead bool)

const (
	lookBehind = 8
	// EachByte times a byte is a word of eight of those.
	EachByte uint64 = 0x0101010101010101

	topBits    = 0x80 * EachByte
	zeroDigits = '0' * EachByte
)

// ZeroBytes sets the top bit of each byte that is zero, and clears all other bits.
func ZeroBytes(word uint64) uint64 { return ^((word&^topBits + ^topBits) | word) & topBits }

func wordBefore(text []byte, end int) uint64 { return binary.LittleEndian.Uint64(text[end-8 : end]) }

// lastBytes masks the last count bytes of a word.
var lastBytes = func() (masks [9]uint64) {
	for count := range masks {
		masks[count] = math.MaxUint64 << (64 - 8*count)
	}
	return masks
}()

// lastDigits returns the values of up to eight characters as digits, with zeros in front.
func lastDigits(text []byte, end, count int) uint64 {
	return (wordBefore(text, end) ^ zeroDigits) & lastBytes[count]
}

func areDigits(values uint64) bool { return (values|(values+(0x80-10)*EachByte))&topBits == 0 }

// pairsOf puts in each byte the number that its digit and the next one make.
func pairsOf(digits uint64) uint64 { return digits*10 + digits>>8 }

// numberOf joins eight digits: to pairs, to fours, and to one number.
func numberOf(digits uint64) uint64 {
	fours := (pairsOf(digits) & 0x00FF00FF00FF00FF) * (100<<16 + 1) >> 16
	return (fours & 0x0000FFFF0000FFFF) * (10_000<<32 + 1) >> 32
}

// unsigned reads 1 to 16 digits.
func unsigned(text []byte, start, end int) (number uint64, isRead bool) {
	count := end - start
	if 1 <= count && count <= 8 {
		digits := lastDigits(text, end, count)
		return numberOf(digits), areDigits(digits)
	}
	if count < 1 || count > 16 {
		return 0, false
	}
	high := lastDigits(text, end-8, count-8)
	low := lastDigits(text, end, 8)
	return numberOf(high)*100_000_000 + numberOf(low), areDigits(high) && areDigits(low)
}

// minusSize returns 1 for a minus, and else 0.
func minusSize(first byte) int {
	if first == '-' {
		return 1
	}
	return 0
}

func signed(size uint64, minus int) int64 { return int64(size) * int64(1-2*minus) }

func quickInteger(text []byte, start, end int) (int64, bool) {
	minus := minusSize(text[start])
	size, isRead := unsigned(text, start+minus, end)
	return signed(size, minus), isRead
}

// pointed reads digits that may have a mark before the last seven or fewer. Without one, places is -1.
// The number overflows if there are over 19 digits.
func pointed(text []byte, start, end int, marks uint64) (number uint64, places int, isRead bool) {
	found := ZeroBytes(wordBefore(text, end)^marks) & lastBytes[min(end-start, 8)]
	if found == 0 {
		number, isRead = unsigned(text, start, end)
		return number, -1, isRead
	}
	places = bits.LeadingZeros64(found) >> 3
	fraction := lastDigits(text, end, places)
	whole, isRead := unsigned(text, start, end-places-1)
	return whole*rows.PowersOfTen[places] + numberOf(fraction), places, isRead && areDigits(fraction)
}

func (n Notation) quickDecimal(t rows.Type) quickReader {
	marks := uint64(n.mark()) * EachByte
	limit := rows.PowersOfTen[min(t.Precision, rows.NarrowPrecision)]
	scale := t.Scale
	missingWithoutMark := scale
	if n.ImpliedPoint {
		missingWithoutMark = 0
	}
	return func(text []byte, start, end int) (int64, bool) {
		minus := minusSize(text[start])
		size, places, isRead := pointed(text, start+minus, end, marks)
		missing := scale - places
		if places < 0 {
			missing = missingWithoutMark
		}
		if missing < 0 || end-start+missing > rows.NarrowPrecision {
			return 0, false
		}
		size *= rows.PowersOfTen[missing]
		return signed(size, minus), isRead && size < limit
	}
}

// quickFloat divides two numbers that a float holds exactly, which rounds as strconv does.
func (n Notation) quickFloat() quickReader {
	const exactDigits = 15
	marks := uint64(n.mark()) * EachByte
	return func(text []byte, start, end int) (int64, bool) {
		if end-start > exactDigits {
			return 0, false
		}
		minus := minusSize(text[start])
		size, places, isRead := pointed(text, start+minus, end, marks)
		value := float64(int64(size)) / float64(int64(rows.PowersOfTen[max(places, 0)]))
		return int64(math.Float64bits(value) | uint64(minus)<<63), isRead
	}
}

// quickDate reads 2004-09-28 and 20040928.
func quickDate(text []byte, start, end int) (int64, bool) {
	word := wordBefore(text, end)
	switch {
	case end-start == 10 && text[start+4] == '-' && text[start+7] == '-':
		year := uint64(binary.LittleEndian.Uint32(text[start:]))
		word = year | (word>>24&0xFFFF)<<32 | word&lastBytes[2]
	case end-start != 8:
		return 0, false
	}
	digits := word ^ zeroDigits
	pairs := pairsOf(digits)
	day := datepattern.Moment{Year: int(byte(pairs))*100 + int(byte(pairs>>16)), Month: int(byte(pairs >> 32)), Day: int(byte(pairs >> 48))}
	days, exists := day.Days()
	return days, exists && areDigits(digits)
}

// quickTimestamp reads 2004-09-28 13:45:00, also with a T, up to six places, and a Z.
func quickTimestamp(text []byte, start, end int) (int64, bool) {
	const dateSize, mostPlaces = 10, 6
	if text[end-1] == 'Z' {
		end--
	}
	clockEnd := start + len("2004-09-28 13:45:00")
	if end < clockEnd || (text[start+dateSize] != ' ' && text[start+dateSize] != 'T') {
		return 0, false
	}
	var micros uint64
	if end > clockEnd {
		places := end - clockEnd - 1
		fraction, isRead := unsigned(text, clockEnd+1, end)
		if !isRead || text[clockEnd] != '.' || places > mostPlaces {
			return 0, false
		}
		micros = fraction * rows.PowersOfTen[mostPlaces-places]
	}
	days, isDate := quickDate(text, start, start+dateSize)
	seconds, isClock := quickClock(wordBefore(text, clockEnd))
	return days*rows.MicrosPerDay + seconds*rows.MicrosPerSecond + int64(micros), isDate && isClock
}

// quickClock reads 13:45:00.
func quickClock(word uint64) (seconds int64, isRead bool) {
	const midnight, colons = 0x30303A30303A3030, 0xFF<<16 | 0xFF<<40
	digits := word ^ midnight
	pairs := pairsOf(digits)
	hour := int64(byte(pairs))
	minute := int64(byte(pairs >> 24))
	second := int64(byte(pairs >> 48))
	return hour*3600 + minute*60 + second, areDigits(digits) && digits&colons == 0 && hour < 24 && minute < 60 && second < 60
}
