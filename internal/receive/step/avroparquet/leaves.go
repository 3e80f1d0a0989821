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
		return p.planNull(t, at), nil
	case avrofile.Boolean:
		return p.planWords(parquetfile.Boolean, at, booleanWord), nil
	case avrofile.Int, avrofile.Long:
		return p.planWords(integerNode(t), at, (*avrofile.Cursor).Int), nil
	case avrofile.Float:
		return p.planWords(parquetfile.Float, at, func(c *avrofile.Cursor) int64 { return int64(math.Float32bits(c.Float())) }), nil
	case avrofile.Double:
		return p.planWords(parquetfile.Double, at, func(c *avrofile.Cursor) int64 { return int64(math.Float64bits(c.Double())) }), nil
	case avrofile.String, avrofile.Enum: // many readers show Parquet's own ENUM as bytes
		return p.planText(t, at), nil
	}
	return p.planBytes(t, at), nil
}

func (p *planner) addColumn(hasBytes bool) int {
	p.columns = append(p.columns, parquetfile.Column{})
	p.hasBytes = append(p.hasBytes, hasBytes)
	return len(p.columns) - 1
}

// planNull makes a column that is always null. Its type is arbitrary.
func (p *planner) planNull(t *avrofile.Type, at place) shape {
	column := p.addColumn(false)
	return shape{node: parquetfile.Int32.Optional(), shred: func(cursor *avrofile.Cursor, repetition byte) error {
		cursor.Skip(t) // a union of null alone takes a byte
		p.addWord(column, at.levels(repetition), 0)
		return nil
	}}
}

func (p *planner) planWords(node parquetfile.Node, at place, word func(*avrofile.Cursor) int64) shape {
	column := p.addColumn(false)
	return shape{node: node, shred: func(cursor *avrofile.Cursor, repetition byte) error {
		p.addWord(column, at.levels(repetition), word(cursor))
		return nil
	}}
}

func (p *planner) planBytes(t *avrofile.Type, at place) shape {
	column := p.addColumn(true)
	return shape{node: bytesNode(t), shred: func(cursor *avrofile.Cursor, repetition byte) error {
		p.addBytes(column, at.levels(repetition), cursor.Bytes(t))
		return nil
	}}
}

func (p *planner) planText(t *avrofile.Type, at place) shape {
	column := p.addColumn(true)
	return shape{node: parquetfile.String, shred: func(cursor *avrofile.Cursor, repetition byte) error {
		return p.addText(column, &at, repetition, cursor.Bytes(t))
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

func booleanWord(cursor *avrofile.Cursor) int64 {
	if cursor.Bool() {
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
	number := make([]byte, width)
	return shape{node: parquetfile.Decimal(stored, t.Precision, t.Scale), shred: func(cursor *avrofile.Cursor, repetition byte) error {
		fits := resize(number, cursor.Bytes(t))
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

// resize fills dst with a big-endian two's complement number of another width.
func resize(dst, number []byte) (fits bool) {
	signOf := func(b byte) byte { return byte(int8(b) >> 7) }
	for len(number) > len(dst) && number[0] == signOf(number[1]) {
		number = number[1:]
	}
	if len(number) > len(dst) {
		return false
	}
	var sign byte
	if len(number) > 0 {
		sign = signOf(number[0])
	}
	padding := len(dst) - len(number)
	for i := range padding {
		dst[i] = sign
	}
	copy(dst[padding:], number)
	return true
}
