package avroparquet

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
)

const maxPrecision = 1000

// planLeaf takes a type of one column. The numbers and bytes of a logical type mean the same in both formats.
func (p *planner) planLeaf(t *avrofile.Type, at place) (shape, error) {
	if t.Logical == avrofile.Decimal {
		return p.planDecimal(t, at)
	}
	switch t.Kind {
	case avrofile.Null:
		return p.planNull(at), nil
	case avrofile.Boolean:
		return p.planWords(parquetfile.Boolean, at, booleanWord), nil
	case avrofile.Int, avrofile.Long:
		return p.planWords(integerNode(t), at, avrofile.Value.Int), nil
	case avrofile.Float:
		return p.planWords(parquetfile.Float, at, func(v avrofile.Value) int64 { return int64(math.Float32bits(float32(v.Float()))) }), nil
	case avrofile.Double:
		return p.planWords(parquetfile.Double, at, func(v avrofile.Value) int64 { return int64(math.Float64bits(v.Float())) }), nil
	case avrofile.String, avrofile.Enum: // many readers show Parquet's own ENUM as bytes
		return p.planText(at), nil
	}
	return p.planBytes(bytesNode(t), at), nil
}

func (p *planner) addColumn(hasBytes bool) int {
	p.columns = append(p.columns, parquetfile.Column{})
	p.hasBytes = append(p.hasBytes, hasBytes)
	return len(p.columns) - 1
}

// planNull makes a column that is always null. Its type is arbitrary.
func (p *planner) planNull(at place) shape {
	column := p.addColumn(false)
	return shape{node: parquetfile.Int32.Optional(), shred: func(_ avrofile.Value, repetition byte) error {
		p.addWord(column, at.levels(repetition), 0)
		return nil
	}}
}

func (p *planner) planWords(node parquetfile.Node, at place, word func(avrofile.Value) int64) shape {
	column := p.addColumn(false)
	return shape{node: node, shred: func(value avrofile.Value, repetition byte) error {
		p.addWord(column, at.levels(repetition), word(value))
		return nil
	}}
}

func (p *planner) planBytes(node parquetfile.Node, at place) shape {
	column := p.addColumn(true)
	return shape{node: node, shred: func(value avrofile.Value, repetition byte) error {
		p.addBytes(column, at.levels(repetition), value.Bytes())
		return nil
	}}
}

func (p *planner) planText(at place) shape {
	column := p.addColumn(true)
	return shape{node: parquetfile.String, shred: func(value avrofile.Value, repetition byte) error {
		return p.addText(column, &at, repetition, value.Bytes())
	}}
}

// addText checks the text, since one bad byte makes readers refuse the whole file.
func (p *planner) addText(column int, at *place, repetition byte, text []byte) error {
	if !utf8.Valid(text) {
		return at.refuse("holds a string that is not UTF-8")
	}
	p.addBytes(column, at.levels(repetition), text)
	return nil
}

func booleanWord(value avrofile.Value) int64 {
	if value.Bool() {
		return 1
	}
	return 0
}

func integerNode(t *avrofile.Type) parquetfile.Node {
	switch {
	case t.Logical == avrofile.Date:
		return parquetfile.Date
	case t.Logical == avrofile.TimeOfDay:
		return parquetfile.TimeOfDay(t.Unit)
	case t.Logical == avrofile.Timestamp || t.Logical == avrofile.LocalTimestamp:
		return parquetfile.Timestamp(t.Unit, t.Logical == avrofile.Timestamp)
	case t.Kind == avrofile.Int:
		return parquetfile.Int32
	}
	return parquetfile.Int64
}

func bytesNode(t *avrofile.Type) parquetfile.Node {
	switch {
	case t.Logical == avrofile.UUID:
		return parquetfile.UUID
	case t.Logical == avrofile.Duration:
		return parquetfile.Interval
	case t.Kind == avrofile.Fixed && t.Size > 0 && t.Size <= math.MaxInt16:
		return parquetfile.Fixed(t.Size)
	}
	return parquetfile.Binary
}

func (p *planner) planDecimal(t *avrofile.Type, at place) (shape, error) {
	if t.Precision > maxPrecision {
		return shape{}, at.refuse("is a decimal of more than %d digits", maxPrecision)
	}
	stored, width := decimalStorage(t.Precision)
	isWord := width <= 8
	column := p.addColumn(!isWord)
	return shape{node: parquetfile.Decimal(stored, t.Precision, t.Scale), shred: func(value avrofile.Value, repetition byte) error {
		number, fits := resize(value.Bytes(), width)
		switch {
		case !fits:
			return at.refuse("holds a decimal of more than its %d digits", t.Precision)
		case !isWord:
			p.addBytes(column, at.levels(repetition), number)
		case width == 4:
			p.addWord(column, at.levels(repetition), int64(int32(binary.BigEndian.Uint32(number))))
		default:
			p.addWord(column, at.levels(repetition), int64(binary.BigEndian.Uint64(number)))
		}
		return nil
	}}, nil
}

// decimalStorage picks the narrowest of Parquet's forms, which is the one that every reader knows.
func decimalStorage(precision int) (stored parquetfile.Node, width int) {
	switch {
	case precision <= 9:
		return parquetfile.Int32, 4
	case precision <= 18:
		return parquetfile.Int64, 8
	}
	width = int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	return parquetfile.Fixed(width), width
}

// resize gives a big-endian two's complement number another width.
func resize(number []byte, width int) (resized []byte, fits bool) {
	signOf := func(b byte) byte { return byte(int8(b) >> 7) }
	for len(number) > width && number[0] == signOf(number[1]) {
		number = number[1:]
	}
	if len(number) >= width {
		return number, len(number) == width
	}
	resized = make([]byte, width)
	for i := range resized {
		if len(number) > 0 {
			resized[i] = signOf(number[0])
		}
	}
	copy(resized[width-len(number):], number)
	return resized, true
}
