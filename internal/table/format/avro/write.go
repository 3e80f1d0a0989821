package avro

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func newCodec(fields rows.Fields, _ format.WriteOptions) (*format.Codec, error) {
	header, marker, err := fileHeader(fields)
	if err != nil {
		return nil, err
	}
	return &format.Codec{
		Header:     header,
		NewEncoder: func() format.Encoder { return &encoder{marker: marker} },
		BatchSize:  format.SmallBatches(fields),
	}, nil
}

// fileHeader derives the sync marker from the schema, so that all blocks of a table fit all its files.
func fileHeader(fields rows.Fields) (header []byte, marker [16]byte, err error) {
	record, err := recordOf("Row", fields)
	if err != nil {
		return nil, marker, err
	}
	schema, err := record.Schema()
	if err != nil {
		return nil, marker, err
	}
	digest := sha256.Sum256(schema.Canonical())
	marker = [16]byte(digest[:16])
	var buffer bytes.Buffer
	writer, err := ocf.NewWriter(&buffer, schema, ocf.WithSyncMarker(marker), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	if err == nil {
		err = writer.Close()
	}
	return buffer.Bytes(), marker, err
}

// recordOf names the records inside a record by their places in it, since no two may share a name.
func recordOf(recordName string, fields rows.Fields) (record avro.SchemaNode, err error) {
	record = avro.SchemaNode{Type: "record", Name: recordName}
	owners := map[string]string{}
	for i, field := range fields {
		name := fieldName(field.Name)
		if owner, taken := owners[name]; taken {
			return record, rows.Refusef("the columns %q and %q would both be %s in Avro, whose names hold only ASCII letters, digits and _; rename one, or use another format", owner, field.Name, name)
		}
		owners[name] = field.Name
		member := avro.SchemaField{Name: name, HasDefault: true}
		if member.Type, err = nullable(fmt.Sprint(recordName, "_", i+1), field.Type); err != nil {
			return record, err
		}
		if name != field.Name {
			member.Doc = field.Name
		}
		record.Fields = append(record.Fields, member)
	}
	return record, nil
}

// nullable returns the union of null and a type.
func nullable(recordName string, t rows.Type) (union avro.SchemaNode, err error) {
	var node avro.SchemaNode
	switch t.Kind {
	case rows.Struct:
		node, err = recordOf(recordName, t.Fields)
	case rows.List:
		node = avro.SchemaNode{Type: "array", Items: new(avro.SchemaNode)}
		*node.Items, err = nullable(recordName, t.Element())
	default:
		node = schemaOf(t)
	}
	return avro.SchemaNode{Type: "union", Branches: []avro.SchemaNode{{Type: "null"}, node}}, err
}

func fieldName(name string) string {
	name = strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9') {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

func schemaOf(t rows.Type) avro.SchemaNode {
	switch t.Kind {
	case rows.Decimal:
		return avro.SchemaNode{Type: "bytes", LogicalType: "decimal", Precision: t.Precision, Scale: t.Scale}
	case rows.Date:
		return avro.SchemaNode{Type: "int", LogicalType: "date"}
	case rows.Timestamp:
		if t.UTC {
			return avro.SchemaNode{Type: "long", LogicalType: "timestamp-micros"}
		}
		return avro.SchemaNode{Type: "long", LogicalType: "local-timestamp-micros"}
	}
	return avro.SchemaNode{Type: map[rows.Kind]string{
		rows.String: "string", rows.Integer: "long", rows.Float: "double", rows.Boolean: "boolean", rows.Binary: "bytes",
	}[t.Kind]}
}

// encoder writes values straight from the vectors, where the library would box each.
type encoder struct {
	marker        [16]byte
	records, data []byte
	deflated      bytes.Buffer
	deflater      *flate.Writer
}

func (e *encoder) Encode(batch *rows.Batch) (block format.Block, err error) {
	records := e.records[:0]
	for row := range batch.Len() {
		for _, column := range batch.Columns {
			records = appendEncoded(records, column, column.Slot(row))
		}
	}
	e.records = records
	if e.deflater == nil {
		if e.deflater, err = flate.NewWriter(nil, flate.BestSpeed); err != nil {
			return format.Block{}, err
		}
	}
	e.deflated.Reset()
	e.deflater.Reset(&e.deflated)
	_, err = e.deflater.Write(records)
	err = errors.Join(err, e.deflater.Close())
	e.data = appendBytes(binary.AppendVarint(e.data[:0], int64(batch.Len())), e.deflated.Bytes())
	e.data = append(e.data, e.marker[:]...)
	return format.Block{Data: e.data}, err
}

func appendEncoded(dst []byte, column *rows.Vector, slot int) []byte {
	if column.IsNull(slot) {
		return binary.AppendVarint(dst, 0)
	}
	dst = binary.AppendVarint(dst, 1) // the union's second branch
	switch column.Kind {
	case rows.String, rows.Binary:
		return appendBytes(dst, column.Text(slot))
	case rows.Float:
		return binary.LittleEndian.AppendUint64(dst, uint64(column.Words[slot]))
	case rows.Boolean:
		return append(dst, byte(column.Words[slot]))
	case rows.Decimal:
		var buffer [16]byte
		digits := column.Unscaled(slot).AppendBigEndian(buffer[:0])
		for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 {
			digits = digits[1:]
		}
		return appendBytes(dst, digits)
	case rows.List:
		return appendList(dst, column, slot)
	case rows.Struct:
		for _, child := range column.Children {
			dst = appendEncoded(dst, child, slot)
		}
		return dst
	}
	return binary.AppendVarint(dst, column.Words[slot])
}

// appendList writes all elements as one block. An empty block ends the array.
func appendList(dst []byte, column *rows.Vector, slot int) []byte {
	start, end := column.Range(slot)
	if end > start {
		dst = binary.AppendVarint(dst, int64(end-start))
	}
	for at := start; at < end; at++ {
		dst = appendEncoded(dst, column.Elements(), at)
	}
	return binary.AppendVarint(dst, 0)
}

func appendBytes(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}
