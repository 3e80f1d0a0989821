// Package parquetfile writes Parquet, for tables and for the conversion from Avro.
//
// A file is Magic, row groups from an Encoder, and a Footer. Row groups know nothing of each
// other, so they can be encoded in parallel and copied between files. The package uses the
// library's encodings and structures but not its writer, which wants every value boxed.
package parquetfile

import (
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Node is a type. It is required unless Optional says otherwise.
type Node struct {
	element  format.SchemaElement
	children []Node
}

// The types without parameters.
var (
	Boolean  = primitive(format.Boolean)
	Int32    = primitive(format.Int32)
	Int64    = primitive(format.Int64)
	Float    = primitive(format.Float)
	Double   = primitive(format.Double)
	Binary   = primitive(format.ByteArray)
	String   = Binary.logical(&format.StringType{}).converted(deprecated.UTF8)
	Date     = Int32.logical(&format.DateType{}).converted(deprecated.Date)
	UUID     = Fixed(16).logical(&format.UUIDType{})
	Interval = Fixed(12).converted(deprecated.Interval)
)

func primitive(t format.Type) Node {
	return Node{element: format.SchemaElement{Type: thrift.New(t)}}.repetition(format.Required)
}

// Fixed is a run of bytes of one size.
func Fixed(size int) Node {
	n := primitive(format.FixedLenByteArray)
	n.element.TypeLength = thrift.New(int32(size))
	return n
}

// Decimal is a number whose digits are stored as Int32, Int64 or Fixed.
func Decimal(stored Node, precision, scale int) Node {
	n := stored.logical(&format.DecimalType{Precision: int32(precision), Scale: int32(scale)}).converted(deprecated.Decimal)
	n.element.Precision = thrift.New(int32(precision))
	n.element.Scale = thrift.New(int32(scale))
	return n
}

var timeUnits = map[time.Duration]format.TimeUnit{
	time.Millisecond: {Value: &format.MilliSeconds{}},
	time.Microsecond: {Value: &format.MicroSeconds{}},
	time.Nanosecond:  {Value: &format.NanoSeconds{}},
}

// Timestamp counts milliseconds, microseconds or nanoseconds from 1970.
func Timestamp(unit time.Duration, isUTC bool) Node {
	n := Int64.logical(&format.TimestampType{IsAdjustedToUTC: isUTC, Unit: timeUnits[unit]})
	switch unit {
	case time.Millisecond:
		return n.converted(deprecated.TimestampMillis)
	case time.Microsecond:
		return n.converted(deprecated.TimestampMicros)
	}
	return n
}

// TimeOfDay counts milliseconds or microseconds from midnight.
func TimeOfDay(unit time.Duration) Node {
	logical := &format.TimeType{Unit: timeUnits[unit]}
	if unit == time.Millisecond {
		return Int32.logical(logical).converted(deprecated.TimeMillis)
	}
	return Int64.logical(logical).converted(deprecated.TimeMicros)
}

// Group holds named fields.
func Group(fields ...Node) Node {
	n := Node{children: fields}.repetition(format.Required)
	n.element.NumChildren = thrift.New(int32(len(fields)))
	return n
}

// List holds any number of elements.
func List(element Node) Node {
	items := Group(element.Named("element")).Named("list").repetition(format.Repeated)
	return Group(items).logical(&format.ListType{}).converted(deprecated.List)
}

// Map holds any number of values, each under a String.
func Map(value Node) Node {
	entries := Group(String.Named("key"), value.Named("value")).Named("key_value").repetition(format.Repeated)
	return Group(entries).logical(&format.MapType{}).converted(deprecated.Map)
}

// Named returns the node as a field.
func (n Node) Named(name string) Node {
	n.element.Name = name
	return n
}

// Optional returns a node that may be null.
func (n Node) Optional() Node { return n.repetition(format.Optional) }

func (n Node) repetition(r format.FieldRepetitionType) Node {
	n.element.RepetitionType = thrift.New(r)
	return n
}

func (n Node) logical(t format.LogicalTypeValue) Node {
	n.element.LogicalType.Value = t
	return n
}

// converted adds the annotation that older readers know.
func (n Node) converted(t deprecated.ConvertedType) Node {
	n.element.ConvertedType = thrift.New(t)
	return n
}

// Schema is a file's columns.
type Schema struct {
	elements []format.SchemaElement
	leaves   []leaf
}

// leaf is a node that holds values, with the levels of a value that is there.
type leaf struct {
	path                   []string
	physical               format.Type
	definition, repetition byte
}

// NewSchema takes named fields, nested no more than 255 levels deep.
func NewSchema(fields ...Node) *Schema {
	s := &Schema{elements: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(fields)))}}}
	for _, field := range fields {
		s.add(field, leaf{})
	}
	return s
}

func (s *Schema) add(n Node, above leaf) {
	s.elements = append(s.elements, n.element)
	here := above
	here.path = append(slices.Clip(above.path), n.element.Name)
	if n.element.RepetitionType.V != format.Required {
		here.definition++
	}
	if n.element.RepetitionType.V == format.Repeated {
		here.repetition++
	}
	if n.element.Type.Valid {
		here.physical = n.element.Type.V
		s.leaves = append(s.leaves, here)
	}
	for _, child := range n.children {
		s.add(child, here)
	}
}
