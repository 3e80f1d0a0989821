package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	spec "github.com/parquet-go/parquet-go/format"
	"github.com/twmb/avro"

	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// conversion appends a value that is not null, or nothing. Copying the value would take longer than that.
type conversion func(*rows.Vector, *parquet.Value) error

func annotation(t parquet.Type) spec.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func isCollection(t parquet.Type) bool {
	switch annotation(t).(type) {
	case *spec.ListType, *spec.MapType:
		return true
	}
	return false
}

func columnType(t parquet.Type) (rows.Type, conversion) {
	switch logical := annotation(t).(type) {
	case *spec.StringType, *spec.EnumType, *spec.JsonType, *spec.NullType:
		return rows.Type{}, func(c *rows.Vector, v *parquet.Value) error { return typed.AppendText(c, v.ByteArray()) }
	case *spec.UUIDType:
		return rows.Type{}, convertUUID
	case *spec.Float16Type:
		return rows.Type{Kind: rows.Float}, convertFloat16
	case *spec.DateType:
		return rows.Type{Kind: rows.Date}, convertInteger
	case *spec.TimeType:
		return rows.Type{}, convertTimeOfDay(logical.Unit.Value.Duration())
	case *spec.TimestampType:
		return rows.Type{Kind: rows.Timestamp, UTC: logical.IsAdjustedToUTC}, convertTimestamp(logical.Unit.Value.Duration())
	case *spec.DecimalType:
		return typed.DecimalType(int(logical.Precision), int(logical.Scale)), convertDecimal(int(logical.Scale))
	case *spec.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return rows.Type{Kind: rows.Decimal, Precision: 20}, convertUnsigned
		}
		if !logical.IsSigned {
			return rows.Type{Kind: rows.Integer}, convertUnsigned
		}
	}
	if converted := t.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return rows.Type{}, convertInterval
	}
	return physicalType(t.Kind())
}

// physicalType also takes BSON and geometries, whose bytes are their usual form.
func physicalType(kind parquet.Kind) (rows.Type, conversion) {
	switch kind {
	case parquet.Boolean:
		return rows.Type{Kind: rows.Boolean}, convertBoolean
	case parquet.Int32, parquet.Int64:
		return rows.Type{Kind: rows.Integer}, convertInteger
	case parquet.Int96:
		return rows.Type{Kind: rows.Timestamp}, convertInt96
	case parquet.Float, parquet.Double:
		return rows.Type{Kind: rows.Float}, convertFloat
	}
	return rows.Type{Kind: rows.Binary}, convertBinary
}

func signed(value *parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func convertBoolean(column *rows.Vector, value *parquet.Value) error {
	column.AppendBool(value.Boolean())
	return nil
}

func convertBinary(column *rows.Vector, value *parquet.Value) error {
	column.AppendBytes(value.ByteArray())
	return nil
}

func convertInteger(column *rows.Vector, value *parquet.Value) error {
	column.AppendWord(signed(value))
	return nil
}

func convertUnsigned(column *rows.Vector, value *parquet.Value) error {
	if value.Kind() == parquet.Int32 {
		column.AppendWord(int64(value.Uint32()))
	} else {
		column.AppendUnscaled(rows.Int128{Low: value.Uint64()})
	}
	return nil
}

func convertFloat(column *rows.Vector, value *parquet.Value) error {
	number := value.Double()
	if value.Kind() == parquet.Float {
		number = typed.WidenFloat(value.Float())
	}
	column.AppendFloat(number)
	return nil
}

// convertFloat16 reads a sign, 5 bits of exponent and 10 of fraction.
func convertFloat16(column *rows.Vector, value *parquet.Value) error {
	bits := binary.LittleEndian.Uint16(value.ByteArray())
	exponent := int(bits >> 10 & 0x1F)
	fraction := float64(bits & 0x3FF)
	var number float64
	switch {
	case exponent == 0:
		number = math.Ldexp(fraction, -24)
	case exponent < 0x1F:
		number = math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		number = math.Inf(1)
	default:
		number = math.NaN()
	}
	if bits>>15 == 1 {
		number = -number
	}
	column.AppendFloat(number)
	return nil
}

func convertDecimal(scale int) conversion {
	return func(column *rows.Vector, value *parquet.Value) error {
		if kind := value.Kind(); kind != parquet.Int32 && kind != parquet.Int64 {
			return typed.AppendDecimal(column, value.ByteArray(), scale)
		}
		if column.Kind != rows.Decimal {
			return typed.AppendDecimalText(column, big.NewInt(signed(value)), scale)
		}
		return column.AppendDecimal(rows.Widen(signed(value)))
	}
}

// convertInterval writes ISO 8601. Avro's duration has the same bytes.
func convertInterval(column *rows.Vector, value *parquet.Value) error {
	column.AppendBytes([]byte(avro.DurationFromBytes(value.ByteArray()).String()))
	return nil
}

func convertUUID(column *rows.Vector, value *parquet.Value) error {
	id, err := uuid.FromBytes(value.ByteArray())
	if err != nil {
		return errors.New("is not a UUID")
	}
	column.AppendBytes([]byte(id.String()))
	return nil
}

func convertTimeOfDay(unit time.Duration) conversion {
	return func(column *rows.Vector, value *parquet.Value) error {
		return typed.AppendTimeOfDay(column, signed(value), unit)
	}
}

func convertTimestamp(unit time.Duration) conversion {
	return func(column *rows.Vector, value *parquet.Value) error {
		return typed.AppendTimestamp(column, typed.SinceEpoch(value.Int64(), unit))
	}
}

// convertInt96 reads the timestamps of Hive and Spark: nanoseconds, then a Julian day.
func convertInt96(column *rows.Vector, value *parquet.Value) error {
	const epoch = 2_440_588
	parts := value.Int96()
	return typed.AppendTimestamp(column, time.Unix((int64(parts[2])-epoch)*86_400, int64(parts[1])<<32|int64(parts[0])))
}
