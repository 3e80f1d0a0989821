package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageSlots keeps a page in the processor's cache while it is built and compressed.
const pageSlots = 16 << 10

// Encoder makes row groups, compressed with Snappy. It serves one goroutine.
type Encoder struct {
	schema *Schema
	data   []byte

	// These are of the column that is being added.
	leaf  *leaf
	chunk *format.ColumnMetaData

	dictionary             dictionary
	page, scratch, snapped []byte
	constantLevels         []byte
}

// NewEncoder returns an encoder for a schema.
func NewEncoder(schema *Schema) *Encoder { return &Encoder{schema: schema} }

// Encode takes a column for each leaf. It returns a row group's bytes, which are
// valid until the next call, and its description for the Footer.
func (e *Encoder) Encode(columns []Column, rows int) ([]byte, *RowGroup, error) {
	group := &RowGroup{NumRows: int64(rows), Columns: make([]format.ColumnChunk, len(columns))}
	e.data = e.data[:0]
	for i := range columns {
		e.leaf = &e.schema.leaves[i]
		slots := len(columns[i].Definitions)
		if columns[i].Constant {
			slots = rows
		}
		e.chunk = &group.Columns[i].MetaData
		*e.chunk = format.ColumnMetaData{
			Type: e.leaf.physical, PathInSchema: e.leaf.path, Codec: format.Snappy,
			Encoding: []format.Encoding{format.Plain, format.RLE}, NumValues: int64(slots),
		}
		if err := e.addColumn(&columns[i], slots); err != nil {
			return nil, nil, err
		}
		group.TotalByteSize += e.chunk.TotalUncompressedSize
	}
	group.TotalCompressedSize = int64(len(e.data))
	return e.data, group, nil
}

func (e *Encoder) addColumn(column *Column, slots int) error {
	values, indexes, isIndexed := e.dictionary.build(e.leaf, column, slots)
	if isIndexed {
		if err := e.addDictionaryPage(values); err != nil {
			return err
		}
	} else {
		e.chunk.Statistics = e.leaf.bounds(column)
	}
	e.chunk.DataPageOffset = int64(len(e.data))
	for start := 0; start < slots; {
		end := e.pageEnd(column, start, slots)
		present, err := e.startPage(column, start, end)
		if err != nil {
			return err
		}
		encoding := format.Plain
		if isIndexed {
			encoding = format.RLEDictionary
			if err := e.addIndexes(indexes[:present], len(values.Definitions)); err != nil {
				return err
			}
			indexes = indexes[present:]
		} else {
			e.page = e.leaf.appendPlain(e.page, column, start, end)
		}
		if err := e.addDataPage(encoding, end-start, present); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func (e *Encoder) addIndexes(indexes []int32, entries int) (err error) {
	width := bits.Len(uint(entries - 1))
	e.scratch, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.scratch, indexes)
	e.page = append(append(e.page, byte(width)), e.scratch...)
	return err
}

// pageEnd keeps each row in one page, as some readers need.
func (e *Encoder) pageEnd(column *Column, start, slots int) int {
	end := min(start+pageSlots, slots)
	for e.leaf.repetition > 0 && end < slots && column.Repetitions[end] > 0 {
		end++
	}
	return end
}

func (e *Encoder) addDictionaryPage(values *Column) error {
	if e.leaf.physical == format.ByteArray {
		e.chunk.Statistics = textBounds(values)
	} else {
		e.chunk.Statistics = e.leaf.bounds(values)
	}
	count := len(values.Definitions)
	e.chunk.Encoding = append(e.chunk.Encoding, format.RLEDictionary)
	e.chunk.DictionaryPageOffset = int64(len(e.data))
	e.page = e.leaf.appendPlain(e.page[:0], values, 0, count)
	return e.addPage(format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(count), Encoding: format.Plain}),
	})
}

// startPage writes the levels, and counts the slots that have a value.
func (e *Encoder) startPage(column *Column, start, end int) (present int, err error) {
	e.page = e.page[:0]
	if e.leaf.repetition > 0 {
		if err := e.addLevels(column.Repetitions[start:end], e.leaf.repetition); err != nil {
			return 0, err
		}
	}
	if e.leaf.definition == 0 {
		return end - start, nil
	}
	definitions := e.definitions(column, start, end)
	return bytes.Count(definitions, []byte{e.leaf.definition}), e.addLevels(definitions, e.leaf.definition)
}

func (e *Encoder) definitions(column *Column, start, end int) []byte {
	if !column.Constant {
		return column.Definitions[start:end]
	}
	levels := slices.Grow(e.constantLevels[:0], end-start)[:end-start]
	levels[0] = column.Definitions[0]
	for filled := 1; filled < len(levels); {
		filled += copy(levels[filled:], levels[:filled])
	}
	e.constantLevels = levels
	return levels
}

func (e *Encoder) addLevels(levels []byte, highest byte) (err error) {
	e.scratch, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(e.scratch, levels)
	e.page = binary.LittleEndian.AppendUint32(e.page, uint32(len(e.scratch)))
	e.page = append(e.page, e.scratch...)
	return err
}

func (e *Encoder) addDataPage(encoding format.Encoding, slots, present int) error {
	nulls := int64(slots - present)
	e.chunk.Statistics.NullCount += nulls
	return e.addPage(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(slots), Encoding: encoding, Statistics: format.Statistics{NullCount: nulls},
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})})
}

func (e *Encoder) addPage(header format.PageHeader) error {
	e.snapped = s2.EncodeSnappy(e.snapped[:cap(e.snapped)], e.page)
	header.UncompressedPageSize = int32(len(e.page))
	header.CompressedPageSize = int32(len(e.snapped))
	header.CRC = int32(crc32.ChecksumIEEE(e.snapped))
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	e.data = append(append(e.data, encoded...), e.snapped...)
	e.chunk.TotalUncompressedSize += int64(len(encoded) + len(e.page))
	e.chunk.TotalCompressedSize += int64(len(encoded) + len(e.snapped))
	return err
}
