package read

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// conversion appends a value that is not null, or nothing.
type conversion func(*rows.Vector, parquet.Value) error

func annotation(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func isCollection(t parquet.Type) bool {
	switch annotation(t).(type) {
	case *format.ListType, *format.MapType:
		return true
	}
	return false
}

func parquetType(t parquet.Type) (rows.Type, conversion, error) {
	switch logical := annotation(t).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType, *format.NullType:
		return rows.Type{}, func(c *rows.Vector, v parquet.Value) error { return appendText(c, v.ByteArray()) }, nil
	case *format.UUIDType:
		return rows.Type{}, convertUUID, nil
	case *format.DateType:
		return rows.Type{Kind: rows.Date}, convertInteger, nil
	case *format.TimeType:
		return rows.Type{}, convertTimeOfDay(logical.Unit.Value.Duration()), nil
	case *format.TimestampType:
		return rows.Type{Kind: rows.Timestamp, UTC: logical.IsAdjustedToUTC}, convertTimestamp(logical.Unit.Value.Duration()), nil
	case *format.DecimalType:
		if decimal, fits := decimalType(int(logical.Precision), int(logical.Scale)); fits {
			return decimal, convertDecimal, nil
		}
		return rows.Type{}, nil, fmt.Errorf("a decimal has at most %d digits", rows.MaxPrecision)
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return rows.Type{Kind: rows.Decimal, Precision: 20}, convertUnsigned, nil
		} else if !logical.IsSigned {
			return rows.Type{Kind: rows.Integer}, convertUnsigned, nil
		}
	}
	return physicalType(t.Kind())
}

func physicalType(kind parquet.Kind) (rows.Type, conversion, error) {
	switch kind {
	case parquet.Boolean:
		return rows.Type{Kind: rows.Boolean}, func(c *rows.Vector, v parquet.Value) error { c.AppendBool(v.Boolean()); return nil }, nil
	case parquet.Int32, parquet.Int64:
		return rows.Type{Kind: rows.Integer}, convertInteger, nil
	case parquet.Int96:
		return rows.Type{Kind: rows.Timestamp}, convertInt96, nil
	case parquet.Float, parquet.Double:
		return rows.Type{Kind: rows.Float}, convertFloat, nil
	}
	return rows.Type{Kind: rows.Binary}, func(c *rows.Vector, v parquet.Value) error { c.AppendBytes(v.ByteArray()); return nil }, nil
}

func signed(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func convertInteger(column *rows.Vector, value parquet.Value) error {
	column.AppendWord(signed(value))
	return nil
}

func convertUnsigned(column *rows.Vector, value parquet.Value) error {
	if value.Kind() == parquet.Int32 {
		column.AppendWord(int64(value.Uint32()))
	} else {
		column.AppendUnscaled(rows.Int128{Low: value.Uint64()})
	}
	return nil
}

func convertFloat(column *rows.Vector, value parquet.Value) error {
	number := value.Double()
	if value.Kind() == parquet.Float {
		number = float64(value.Float())
	}
	column.AppendFloat(number)
	return nil
}

func convertDecimal(column *rows.Vector, value parquet.Value) error {
	if kind := value.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		column.AppendUnscaled(rows.Widen(signed(value)))
		return nil
	}
	unscaled, fits := rows.FromBigEndian(value.ByteArray())
	if _, narrow := unscaled.Narrow(); !fits || !narrow && !column.Wide() {
		return errors.New("has more digits than its column's precision")
	}
	column.AppendUnscaled(unscaled)
	return nil
}

func convertUUID(column *rows.Vector, value parquet.Value) error {
	id, err := uuid.FromBytes(value.ByteArray())
	if err != nil {
		return errors.New("is not a UUID")
	}
	column.AppendBytes([]byte(id.String()))
	return nil
}

func convertTimeOfDay(unit time.Duration) conversion {
	return func(column *rows.Vector, value parquet.Value) error {
		column.AppendBytes(timeOfDay(time.Duration(signed(value)) * unit))
		return nil
	}
}

func convertTimestamp(unit time.Duration) conversion {
	perSecond := int64(time.Second / unit)
	return func(column *rows.Vector, value parquet.Value) error {
		return appendTime(column, time.Unix(value.Int64()/perSecond, value.Int64()%perSecond*int64(unit)))
	}
}

// convertInt96 reads the timestamps of Hive and Spark: nanoseconds, then a Julian day.
func convertInt96(column *rows.Vector, value parquet.Value) error {
	const epoch = 2_440_588
	parts := value.Int96()
	return appendTime(column, time.Unix((int64(parts[2])-epoch)*86_400, int64(parts[1])<<32|int64(parts[0])))
}
