package parquetfile

import (
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Magic is what a file starts and ends with.
const Magic = "PAR1"

// RowGroup describes a run of rows. Its FileOffset says where its bytes start.
type RowGroup = format.RowGroup

// Footer collects the descriptions of a file's row groups. Its zero value is ready.
type Footer struct {
	groups   thrift.Slice[encodedGroup]
	rows     int64
	metadata thrift.Slice[format.KeyValue]
}

// encodedGroup takes a tenth of a RowGroup's memory, which matters in a large, wide file.
type encodedGroup struct{ bytes []byte }

func (encodedGroup) Type() thrift.Type { return thrift.STRUCT }

func (encodedGroup) NullFunc() thrift.NullFunc { return func(reflect.Value) bool { return false } }

func (encodedGroup) EncodeFunc(thrift.EncodeFuncCache) thrift.EncodeFunc {
	return func(w thrift.Writer, group reflect.Value, _ thrift.Flags) error {
		_, err := w.Writer().Write(group.Field(0).Bytes())
		return err
	}
}

func (encodedGroup) DecodeFunc(thrift.DecodeFuncCache) thrift.DecodeFunc {
	return func(thrift.Reader, reflect.Value, thrift.Flags) error { return errors.ErrUnsupported }
}

// fileMetaData is the part of format.FileMetaData that is written.
type fileMetaData struct {
	Version      int32                              `thrift:"1,required"`
	Schema       thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows      int64                              `thrift:"3,required"`
	RowGroups    thrift.Slice[encodedGroup]         `thrift:"4,required"`
	Metadata     thrift.Slice[format.KeyValue]      `thrift:"5,optional"`
	CreatedBy    string                             `thrift:"6,optional"`
	ColumnOrders thrift.Slice[format.ColumnOrder]   `thrift:"7,optional"`
}

// Add records a group whose bytes have moved by shift.
func (f *Footer) Add(group *RowGroup, shift int64) error {
	group.FileOffset += shift
	group.Ordinal = int16(min(len(f.groups), 1<<15-1))
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		chunk.DataPageOffset += shift
		if slices.Contains(chunk.Encoding, format.RLEDictionary) {
			chunk.DictionaryPageOffset += shift
		}
	}
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), group)
	f.groups = append(f.groups, encodedGroup{slices.Clone(encoded)})
	f.rows += group.NumRows
	return err
}

// Annotate stores a text under a key.
func (f *Footer) Annotate(key, value string) {
	f.metadata = append(f.metadata, format.KeyValue{Key: key, Value: value})
}

// Encode returns the end of the file.
func (f *Footer) Encode(schema *Schema) ([]byte, error) {
	meta := fileMetaData{
		Version: 1, Schema: schema.elements, NumRows: f.rows, RowGroups: f.groups, Metadata: f.metadata, CreatedBy: "piecewise version 1.0.0",
		ColumnOrders: slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(schema.leaves)),
	}
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	return append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), Magic...), err
}

// RowGroups reads the descriptions in a file's footer.
func RowGroups(content *io.SectionReader) ([]RowGroup, error) {
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	return file.Metadata().RowGroups, nil
}
