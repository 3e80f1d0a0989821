package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

type source struct {
	reader  *avrofile.Reader
	members []avrofile.Field
	fields  rows.Fields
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
	a := &source{reader: reader, members: members}
	for _, member := range members {
		a.fields = append(a.fields, rows.Field{Name: member.Name, Type: columnType(member.Type)})
	}
	return a, nil
}

var columnKinds = [avrofile.Union + 1]rows.Kind{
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

func (a *source) NewDecoder(size rows.Size) format.Decoder {
	return &decoder{source: a, size: size, json: newJSONWriter()}
}

func (*source) Finish() error { return nil }

type decoder struct {
	*source
	size rows.Size
	run  avrofile.Run
	json *jsonWriter
}

func (d *decoder) Take(*rows.Batch) error {
	err := d.reader.Take(&d.run, d.size.Rows, d.size.Bytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return rows.Refusef("Avro record %d is damaged: %w", d.reader.Count()+1, err)
	}
	return err
}

func (d *decoder) Decode(batch *rows.Batch) {
	batch.Lines = slices.Grow(batch.Lines, d.run.Count)
	sample, factor := d.run.Sample()
	cursor := d.run.Cursor()
	for row := range d.run.Count {
		if row == sample {
			for _, column := range batch.Varying {
				column.Reserve(d.run.Count-row, len(column.Bytes)*factor)
			}
		}
		batch.Lines = append(batch.Lines, d.run.First+int64(row))
		for i, column := range batch.Varying {
			if err := d.appendValue(column, d.members[i].Type, cursor); err != nil {
				column.AppendNull()
				batch.Fail(row, d.fields[i].Name, fmt.Errorf("the value %w", err))
			}
		}
	}
}

func (*decoder) Record(int) format.Record { return format.Record{} }

// appendValue makes JSON text of a nested value, and of one that may have several types.
// It moves past the value even if it fails.
func (d *decoder) appendValue(column *rows.Vector, t *avrofile.Type, cursor *avrofile.Cursor) error {
	isChoice := len(t.Branches) > 1
	if t.Kind == avrofile.Union {
		branch := cursor.Branch(t)
		if branch < 0 {
			column.AppendNull()
			return nil
		}
		t = t.Branches[branch]
	}
	if !isChoice && !isNested(t) {
		return appendLeaf(column, t, cursor)
	}
	start := *cursor
	d.json.text = d.json.text[:0]
	if err := d.json.write(t, cursor); err != nil {
		*cursor = start
		cursor.Skip(t)
		return err
	}
	column.AppendBytes(d.json.text)
	return nil
}

func isNested(t *avrofile.Type) bool {
	return t.Kind == avrofile.Record || t.Kind == avrofile.Array || t.Kind == avrofile.Map
}

func appendLeaf(column *rows.Vector, t *avrofile.Type, cursor *avrofile.Cursor) error {
	if t.Logical != avrofile.Plain {
		return appendLogical(column, t, cursor)
	}
	switch t.Kind {
	case avrofile.Boolean:
		column.AppendBool(cursor.Bool())
	case avrofile.Int, avrofile.Long:
		column.AppendWord(cursor.Int())
	case avrofile.Float:
		column.AppendFloat(typed.WidenFloat(cursor.Float()))
	case avrofile.Double:
		column.AppendFloat(cursor.Double())
	case avrofile.Bytes, avrofile.Fixed:
		column.AppendBytes(cursor.Bytes(t))
	case avrofile.String, avrofile.Enum:
		return typed.AppendText(column, cursor.Bytes(t))
	default:
		column.AppendNull()
	}
	return nil
}

func appendLogical(column *rows.Vector, t *avrofile.Type, cursor *avrofile.Cursor) error {
	switch t.Logical {
	case avrofile.Decimal:
		return typed.AppendDecimal(column, cursor.Bytes(t), t.Scale)
	case avrofile.BigDecimal:
		unscaled, scale, err := splitBigDecimal(cursor.Bytes(t))
		if err != nil {
			return err
		}
		return typed.AppendDecimalText(column, unscaled, scale)
	case avrofile.UUID:
		column.AppendBytes([]byte(uuid.UUID(cursor.Bytes(t)).String()))
	case avrofile.Duration:
		column.AppendBytes([]byte(avro.DurationFromBytes(cursor.Bytes(t)).String()))
	case avrofile.Date:
		column.AppendWord(cursor.Int())
	case avrofile.TimeOfDay:
		return typed.AppendTimeOfDay(column, cursor.Int(), t.Unit)
	default:
		return typed.AppendTimestamp(column, typed.SinceEpoch(cursor.Int(), t.Unit))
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
