package read

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

type avroSource struct {
	reader *ocf.Reader
	fields rows.Fields
	nested []bool // the column holds JSON text
	record map[string]any
	count  int64
}

func openAvro(content io.Reader) (Source, error) {
	reader, err := ocf.NewReader(content)
	if err != nil {
		return nil, rows.Refusef("it is not an Avro container file: %w", err)
	}
	top := reader.Schema().Root()
	root := top.ExpandReferences()
	if root.Type != "record" {
		return nil, rows.Refusef("its Avro values are of the type %s, but a table needs records", root.Type)
	}
	source := &avroSource{reader: reader, record: map[string]any{}}
	for _, field := range root.Fields {
		t, plain := avroType(field.Type)
		source.fields = append(source.fields, rows.Field{Name: field.Name, Type: t})
		source.nested = append(source.nested, !plain)
	}
	return source, nil
}

// avroType returns a string that is not plain for what no column holds.
func avroType(node avro.SchemaNode) (t rows.Type, plain bool) {
	if node.Type == "union" {
		branches := slices.DeleteFunc(slices.Clone(node.Branches), func(n avro.SchemaNode) bool { return n.Type == "null" })
		if len(branches) != 1 {
			return rows.Type{}, false
		}
		node = branches[0]
	}
	switch logical := node.LogicalType; {
	case logical == "decimal" && node.Precision > 0:
		return decimalType(node.Precision, node.Scale)
	case logical == "date" && node.Type == "int":
		return rows.Type{Kind: rows.Date}, true
	case strings.Contains(logical, "timestamp-") && node.Type == "long":
		return rows.Type{Kind: rows.Timestamp, UTC: !strings.HasPrefix(logical, "local-")}, true
	case logical == "uuid" || strings.HasPrefix(logical, "time-"):
		return rows.Type{}, true
	case logical == "duration" || logical == "big-decimal":
		return rows.Type{}, false
	}
	kind, plain := map[string]rows.Kind{
		"string": rows.String, "enum": rows.String, "null": rows.String, "int": rows.Integer, "long": rows.Integer,
		"float": rows.Float, "double": rows.Float, "boolean": rows.Boolean, "bytes": rows.Binary, "fixed": rows.Binary,
	}[node.Type]
	return rows.Type{Kind: kind}, plain
}

func decimalType(precision, scale int) (t rows.Type, fits bool) {
	if precision < 1 || precision > rows.MaxPrecision || scale < 0 || scale > precision {
		return rows.Type{}, false
	}
	return rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}, true
}

func (a *avroSource) Fields() rows.Fields { return a.fields }

func (a *avroSource) NewDecoder(size rows.Size) Decoder { return newRowDecoder(a, size) }

func (a *avroSource) appendRow(batch *rows.Batch) (size int, text []byte, err error) {
	clear(a.record)
	if err := a.reader.Decode(&a.record); errors.Is(err, io.EOF) {
		return 0, nil, err
	} else if err != nil {
		return 0, nil, rows.Refusef("Avro record %d is damaged: %w", a.count+1, err)
	}
	a.count++
	batch.Lines = append(batch.Lines, a.count)
	for i, field := range a.fields {
		column, value := batch.Varying[i], a.record[field.Name]
		size -= len(column.Bytes)
		if a.nested[i] && value != nil {
			err = appendAsJSON(column, value)
		} else {
			err = appendAvro(column, value)
		}
		if err != nil {
			column.AppendNull()
			batch.Fail(batch.Len()-1, field.Name, fmt.Errorf("the value %w", err))
		}
		size += len(column.Bytes)
	}
	return size, nil, nil
}

func appendAvro(column *rows.Vector, value any) error {
	switch value := value.(type) {
	case nil:
		column.AppendNull()
	case string:
		return appendText(column, []byte(value))
	case []byte:
		column.AppendBytes(value)
	case bool:
		column.AppendBool(value)
	case int32:
		return appendAvro(column, int64(value))
	case int64:
		if column.Kind != rows.Integer {
			return errors.New("has a logical type that is not known")
		}
		column.AppendWord(value)
	case float32:
		column.AppendFloat(float64(value))
	case float64:
		column.AppendFloat(value)
	case time.Time:
		return appendTime(column, value)
	case time.Duration:
		column.AppendBytes(timeOfDay(value))
	case [16]byte:
		column.AppendBytes([]byte(uuid.UUID(value).String()))
	case *big.Rat:
		return parse.For(rows.Decimal, parse.Notation{})(column, []byte(value.FloatString(column.Scale)))
	default:
		return fmt.Errorf("is a %T, which no column holds", value)
	}
	return nil
}

func appendText(column *rows.Vector, text []byte) error {
	if parse.Text(column, text) != nil {
		return fmt.Errorf("%q is not UTF-8", text)
	}
	return nil
}

func appendTime(column *rows.Vector, value time.Time) error {
	switch {
	case column.Kind == rows.Date:
		column.AppendWord(value.Unix() / 86_400)
	case value.Nanosecond()%1000 != 0:
		return fmt.Errorf("%s %w", value.UTC().Format(time.RFC3339Nano), parse.ErrTooFine)
	case !time.UnixMicro(value.UnixMicro()).Equal(value):
		return fmt.Errorf("%s is outside the range of a timestamp", value.UTC().Format(time.RFC3339Nano))
	default:
		column.AppendWord(value.UnixMicro())
	}
	return nil
}

func timeOfDay(sinceMidnight time.Duration) []byte {
	return time.Time{}.Add(sinceMidnight).AppendFormat(nil, "15:04:05.999999999")
}

func appendAsJSON(column *rows.Vector, value any) error {
	text, err := json.Marshal(forJSON(value))
	if err != nil {
		return fmt.Errorf("has no JSON form: %w", err)
	}
	column.AppendBytes(text)
	return nil
}

// forJSON replaces the values that encoding/json would not write as people read them.
func forJSON(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = forJSON(member)
		}
	case []any:
		for i, item := range value {
			value[i] = forJSON(item)
		}
	case *big.Rat:
		places, _ := value.FloatPrec() // a decimal's digits always end
		return json.Number(value.FloatString(places))
	case time.Duration:
		return string(timeOfDay(value))
	case [16]byte:
		return uuid.UUID(value)
	}
	return value
}
