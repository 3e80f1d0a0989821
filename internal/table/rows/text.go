package rows

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Units of a Timestamp.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = 86_400 * MicrosPerSecond
)

// AppendText appends a value that is not null as text: numbers with a point,
// dates and times in ISO 8601, binary in base64, and a List or a Struct as JSON.
func (v *Vector) AppendText(dst []byte, slot int) []byte {
	switch v.Kind {
	case String:
		return append(dst, v.Text(slot)...)
	case Integer:
		return appendInteger(dst, v.Words[slot])
	case Decimal:
		if v.Precision <= NarrowPrecision && 1 <= v.Scale && v.Scale <= 8 {
			return appendShortDecimal(dst, v.Words[slot], v.Scale)
		}
		return appendDecimal(dst, v.Unscaled(slot), v.Scale)
	case Float:
		return appendFloat(dst, v.Float(slot))
	case Boolean:
		return strconv.AppendBool(dst, v.Words[slot] != 0)
	case Date:
		return appendDate(dst, v.Words[slot])
	case Timestamp:
		return appendTimestamp(dst, v.Words[slot], v.UTC)
	case List, Struct:
		return v.AppendJSON(dst, slot)
	default:
		return base64.StdEncoding.AppendEncode(dst, v.Text(slot))
	}
}

// AppendTexts appends some slots as AppendText does, with nothing for a null, and sets where each ends.
func (v *Vector) AppendTexts(dst []byte, first int, ends []uint32) []byte {
	for i, isPresent := range v.Present[first:][:len(ends)] {
		switch {
		case isPresent == 0:
		case v.Kind == Integer:
			dst = appendInteger(dst, v.Words[first+i])
		default:
			dst = v.AppendText(dst, first+i)
		}
		ends[i] = uint32(len(dst))
	}
	return dst
}

// Float returns a Float value.
func (v *Vector) Float(slot int) float64 { return math.Float64frombits(uint64(v.Words[slot])) }

// Time returns a Date or a Timestamp, in UTC.
func (v *Vector) Time(slot int) time.Time {
	if v.Kind == Date {
		return midnight(v.Words[slot])
	}
	return time.UnixMicro(v.Words[slot]).UTC()
}

func midnight(days int64) time.Time { return time.Unix(days*86_400, 0).UTC() }

func appendFloat(dst []byte, value float64) []byte {
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, value, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, value, 'f', -1, 64)
}

func appendDecimal(dst []byte, value Int128, scale int) []byte {
	if value.High < 0 {
		dst = append(dst, '-')
		value = value.Negate()
	}
	start := len(dst)
	if value.High == 0 {
		dst = appendUnsigned(dst, value.Low)
	} else {
		dst = value.Big().Append(dst, 10)
	}
	if scale == 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = insert(dst, start, '0')
	}
	return insert(dst, len(dst)-scale, '.')
}

// insert moves bytes one by one, which beats a call for the few that there are.
func insert(dst []byte, at int, b byte) []byte {
	dst = append(dst, 0)
	for i := len(dst) - 1; i > at; i-- {
		dst[i] = dst[i-1]
	}
	dst[at] = b
	return dst
}

func appendDate(dst []byte, days int64) []byte {
	date := midnight(days)
	year, month, day := date.Date()
	if year < 0 || year > 9999 {
		return date.AppendFormat(dst, time.DateOnly)
	}
	digits := eightDigits(uint64(year*10_000+int(month)*100+day)) | zeroDigits
	const dashes = '-'<<32 | '-'<<56
	dst = binary.LittleEndian.AppendUint64(dst, digits&0xFFFFFFFF|digits>>32&0xFFFF<<40|dashes)
	return binary.LittleEndian.AppendUint16(dst, uint16(digits>>48))
}

func appendTimestamp(dst []byte, micros int64, utc bool) []byte {
	days := micros / MicrosPerDay
	rest := micros % MicrosPerDay
	if rest < 0 {
		days--
		rest += MicrosPerDay
	}
	seconds := uint64(rest / MicrosPerSecond)
	fraction := uint64(rest % MicrosPerSecond)
	const colons = ('0'^':')<<16 | ('0'^':')<<40 // in the place of the zeros of hh0mm0ss
	clock := eightDigits(seconds/3600*1_000_000+seconds/60%60*1000+seconds%60) | zeroDigits | colons
	dst = binary.LittleEndian.AppendUint64(append(appendDate(dst, days), ' '), clock)
	if fraction != 0 {
		dst = appendLast(append(dst, '.'), eightDigits(fraction), 6)
	}
	if utc {
		dst = append(dst, "+00:00"...)
	}
	return dst
}

// DecimalText spells a decimal of any size, given its digits without the point.
func DecimalText(unscaled *big.Int, scale int) string {
	if scale < 0 && unscaled.Sign() != 0 {
		return unscaled.String() + strings.Repeat("0", -scale)
	}
	scale = max(scale, 0)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)
}
