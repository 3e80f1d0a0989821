package typed

import (
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// The errors of this file read well after "the value".

// maxScale bounds the text that a few bytes of a decimal can become.
const maxScale = 1000

// DecimalType returns the column for a decimal, which is one of text if no column of decimals holds it.
func DecimalType(precision, scale int) rows.Type {
	if precision < 1 || precision > rows.MaxPrecision || scale < 0 || scale > precision {
		return rows.Type{}
	}
	return rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}
}

// AppendDecimal adds a decimal, given as big-endian two's complement, to a column of DecimalType.
func AppendDecimal(column *rows.Vector, number []byte, scale int) error {
	if column.Kind != rows.Decimal {
		return AppendDecimalText(column, FromTwosComplement(number), scale)
	}
	unscaled, fits := rows.FromBigEndian(number)
	if !fits {
		return rows.ErrPrecision
	}
	return column.AppendDecimal(unscaled)
}

// AppendDecimalText adds a decimal of any size to a column of text.
func AppendDecimalText(column *rows.Vector, unscaled *big.Int, scale int) error {
	if scale < -maxScale || scale > maxScale {
		return fmt.Errorf("has a scale beyond %d", maxScale)
	}
	column.AppendBytes([]byte(rows.DecimalText(unscaled, scale)))
	return nil
}

// FromTwosComplement reads a big-endian number of any size.
func FromTwosComplement(number []byte) *big.Int {
	value := new(big.Int).SetBytes(number)
	if len(number) > 0 && number[0] >= 0x80 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(number))))
	}
	return value
}

// WidenFloat returns the 64-bit float that is written like a 32-bit one: 1.1, and not 1.100000023841858.
func WidenFloat(value float32) float64 {
	var buffer [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], float64(value), 'g', -1, 32)), 64) // it reads all that it writes
	return wide
}

// AppendText adds a text, if it is UTF-8.
func AppendText(column *rows.Vector, text []byte) error {
	if parse.Text(column, text) != nil {
		return fmt.Errorf("%.80q is not UTF-8", text)
	}
	return nil
}

// SinceEpoch returns the time that is a count of units after 1970.
func SinceEpoch(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC()
}

// AppendTimestamp adds a time, if microseconds from 1970 hold it exactly.
func AppendTimestamp(column *rows.Vector, value time.Time) error {
	if value.Nanosecond()%1000 != 0 {
		return fmt.Errorf("%s %w", value.UTC().Format(time.RFC3339Nano), parse.ErrTooFine)
	}
	if !time.UnixMicro(value.UnixMicro()).Equal(value) {
		return fmt.Errorf("%s is outside the range of a timestamp", value.UTC().Format(time.RFC3339Nano))
	}
	column.AppendWord(value.UnixMicro())
	return nil
}

// AppendTimeOfDay adds a count of units from midnight to a column of text.
func AppendTimeOfDay(column *rows.Vector, count int64, unit time.Duration) error {
	const day = 24 * time.Hour
	switch {
	case count == int64(day/unit):
		column.AppendBytes([]byte("24:00:00"))
	case count < 0 || count > int64(day/unit):
		return fmt.Errorf("%d is no time of day", count)
	default:
		column.AppendBytes(time.Time{}.Add(time.Duration(count)*unit).AppendFormat(nil, "15:04:05.999999999"))
	}
	return nil
}
