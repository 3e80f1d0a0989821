package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

type source struct {
	reader *avrofile.Reader
	fields rows.Fields
	count  int64
	json   []byte
}

func open(in format.Input, _ *schema.Schema, _ format.NoteFunc) (format.Source, error) {
	reader, err := avrofile.NewReader(in)
	if err != nil {
		return nil, rows.Refusef("it cannot be read as Avro: %w", err)
	}
	members := []avrofile.Field{{Name: avrofile.LoneColumn, Type: reader.Type()}}
	if reader.Type().Kind == avrofile.Record {
		members = reader.Type().Fields
	}
	if len(members) == 0 {
		return nil, rows.Refusef("its Avro records have no fields")
	}
	a := &source{reader: reader}
	for _, member := range members {
		a.fields = append(a.fields, rows.Field{Name: member.Name, Type: columnType(member.Type)})
	}
	return a, nil
}

var columnKinds = map[avrofile.Kind]rows.Kind{
	avrofile.Int: rows.Integer, avrofile.Long: rows.Integer, avrofile.Float: rows.Float, avrofile.Double: rows.Float,
	avrofile.Boolean: rows.Boolean, avrofile.Bytes: rows.Binary, avrofile.Fixed: rows.Binary,
}

// columnType returns text for what no other column holds.
func columnType(t *avrofile.Type) rows.Type {
	if t.Kind == avrofile.Union && len(t.Branches) == 1 {
		t = t.Branches[0]
	}
	switch t.Logical {
	case avrofile.Plain:
		return rows.Type{Kind: columnKinds[t.Kind]}
	case avrofile.Decimal:
		return typed.DecimalType(t.Precision, t.Scale)
	case avrofile.Date:
		return rows.Type{Kind: rows.Date}
	case avrofile.Timestamp, avrofile.LocalTimestamp:
		return rows.Type{Kind: rows.Timestamp, UTC: t.Logical == avrofile.Timestamp}
	}
	return rows.Type{}
}

func (a *source) Fields() rows.Fields { return a.fields }

func (a *source) NewDecoder(size rows.Size) format.Decoder { return typed.NewDecoder(a, size) }

func (a *source) Finish() error { return a.reader.Close() }

func (a *source) AppendRow(batch *rows.Batch) (size int, err error) {
	record, err := a.reader.Next()
	if errors.Is(err, io.EOF) {
		return 0, err
	}
	if err != nil {
		return 0, rows.Refusef("Avro record %d is damaged: %w", a.count+1, err)
	}
	a.count++
	batch.Lines = append(batch.Lines, a.count)
	for i, column := range batch.Varying {
		value := record
		if record.Type.Kind == avrofile.Record {
			value = record.Field(i)
		}
		size -= len(column.Bytes)
		if err := a.appendValue(column, value); err != nil {
			column.AppendNull()
			batch.Fail(batch.Len()-1, a.fields[i].Name, fmt.Errorf("the value %w", err))
		}
		size += len(column.Bytes)
	}
	return size, nil
}

// appendValue makes JSON text of a nested value, and of one that may have several types.
func (a *source) appendValue(column *rows.Vector, value avrofile.Value) (err error) {
	isChoice := len(value.Type.Branches) > 1
	if value.Type.Kind == avrofile.Union {
		var branch int
		value, branch = value.Branch()
		if branch < 0 {
			column.AppendNull()
			return nil
		}
	}
	if !isChoice && !isNested(value.Type) {
		return appendLeaf(column, value)
	}
	if a.json, err = appendJSON(a.json[:0], value); err == nil {
		column.AppendBytes(a.json)
	}
	return err
}

func isNested(t *avrofile.Type) bool {
	return t.Kind == avrofile.Record || t.Kind == avrofile.Array || t.Kind == avrofile.Map
}

func appendLeaf(column *rows.Vector, value avrofile.Value) error {
	if value.Type.Logical != avrofile.Plain {
		return appendLogical(column, value)
	}
	switch value.Type.Kind {
	case avrofile.Boolean:
		column.AppendBool(value.Bool())
	case avrofile.Int, avrofile.Long:
		column.AppendWord(value.Int())
	case avrofile.Float:
		column.AppendFloat(typed.WidenFloat(float32(value.Float())))
	case avrofile.Double:
		column.AppendFloat(value.Float())
	case avrofile.Bytes, avrofile.Fixed:
		column.AppendBytes(value.Bytes())
	case avrofile.String, avrofile.Enum:
		return typed.AppendText(column, value.Bytes())
	default:
		column.AppendNull()
	}
	return nil
}

func appendLogical(column *rows.Vector, value avrofile.Value) error {
	switch t := value.Type; t.Logical {
	case avrofile.Decimal:
		return typed.AppendDecimal(column, value.Bytes(), t.Scale)
	case avrofile.BigDecimal:
		unscaled, scale, err := splitBigDecimal(value.Bytes())
		if err != nil {
			return err
		}
		return typed.AppendDecimalText(column, unscaled, scale)
	case avrofile.UUID:
		column.AppendBytes([]byte(uuid.UUID(value.Bytes()).String()))
	case avrofile.Duration:
		column.AppendBytes([]byte(avro.DurationFromBytes(value.Bytes()).String()))
	case avrofile.Date:
		column.AppendWord(value.Int())
	case avrofile.TimeOfDay:
		return typed.AppendTimeOfDay(column, value.Int(), t.Unit)
	default:
		return typed.AppendTimestamp(column, typed.SinceEpoch(value.Int(), t.Unit))
	}
	return nil
}

// splitBigDecimal reads a size, that many bytes of digits, and a scale.
func splitBigDecimal(encoded []byte) (unscaled *big.Int, scale int, err error) {
	size, start := binary.Varint(encoded)
	if start > 0 && size >= 0 && size < int64(len(encoded)-start) {
		end := start + int(size)
		if scale, used := binary.Varint(encoded[end:]); used > 0 {
			return typed.FromTwosComplement(encoded[start:end]), int(scale), nil
		}
	}
	return nil, 0, errors.New("is not a big-decimal")
}
