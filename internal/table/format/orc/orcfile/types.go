// Package orcfile reads and writes the parts of an ORC file that describe its rows.
//
// A file is Magic, stripes and a tail. A stripe has some rows, as a few streams for each
// column, and a footer that lists those. The tail has statistics for each stripe, a footer
// that lists the stripes and the types, and a postscript that says how to read that footer.
// All of these are messages in the wire format of Protocol Buffers.
package orcfile

import (
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Magic starts a file.
const Magic = "ORC"

// Kind is the family of a column's values.
type Kind uint64

// The kinds, by their numbers in a file.
const (
	Boolean Kind = iota
	Byte
	Short
	Int
	Long
	Float
	Double
	String
	Binary
	Timestamp
	List
	Map
	Struct
	Union
	Decimal
	Date
	Varchar
	Char
	Instant
	Geometry
	Geography
)

// Type is a column at any depth. A file numbers them from 0, each before those that it holds.
type Type struct {
	Kind             Kind
	Children         []uint64 // their numbers
	Names            []string // of a Struct's children
	Precision, Scale uint64   // of a Decimal
	// IsMicros says that a Long counts microseconds from 1970, on a clock without a zone. Spark writes such.
	IsMicros bool
	// IsInUTC says that a Timestamp stands for an Instant. Spark opens no file that has a real one.
	IsInUTC bool
}

// The fields of a type, and of one of its attributes.
const (
	typeKind      = 1
	typeChildren  = 2
	typeName      = 3
	typePrecision = 5
	typeScale     = 6
	typeAttribute = 7

	attributeKey   = 1
	attributeValue = 2
)

const (
	// MaxDepth is how many types may be around another, the struct of a file's columns among them.
	MaxDepth = 200
	// mostColumns counts those at every depth.
	mostColumns = 100_000
)

var errColumns = rows.Refusef("it has over %d columns", mostColumns)

// parseType takes the number of columns that the file's types have named so far, and adds its own.
func (p *parser) parseType(encoded []byte, named *int) (t Type) {
	for f := range p.fields(encoded) {
		switch f.tag {
		case typeKind:
			t.Kind = Kind(f.number)
		case typeChildren:
			for child := range p.numbers(f) {
				t.Children = append(t.Children, child)
				*named++
				if *named > mostColumns {
					p.fail(errColumns)
				}
			}
		case typeName:
			t.Names = append(t.Names, string(f.bytes))
			if len(t.Names) > mostColumns {
				p.fail(errColumns)
			}
		case typePrecision:
			t.Precision = f.number
		case typeScale:
			t.Scale = f.number
		case typeAttribute:
			found := p.parseAttribute(f.bytes)
			t.IsMicros = t.IsMicros || found == microsAttribute
			t.IsInUTC = t.IsInUTC || found == utcAttribute
		}
	}
	if !t.hasRightChildren() {
		p.fail(streams.Damagedf("a type has the wrong number of parts"))
	}
	return t
}

type attribute struct{ key, value string }

var (
	microsAttribute = attribute{"spark.sql.catalyst.type", "timestamp_ntz"}
	utcAttribute    = attribute{"piecewise.zone", "UTC"}
)

func (a attribute) encode() (m message) {
	m.bytes(attributeKey, []byte(a.key))
	m.bytes(attributeValue, []byte(a.value))
	return m
}

func (p *parser) parseAttribute(encoded []byte) (a attribute) {
	for f := range p.fields(encoded) {
		switch f.tag {
		case attributeKey:
			a.key = string(f.bytes)
		case attributeValue:
			a.value = string(f.bytes)
		}
	}
	return a
}

func (t Type) hasRightChildren() bool {
	switch t.Kind {
	case Struct:
		return len(t.Children) == len(t.Names)
	case List:
		return len(t.Children) == 1 && len(t.Names) <= 1
	case Map:
		return len(t.Children) == 2 && len(t.Names) <= 2
	case Union:
		return len(t.Children) > 0 && len(t.Names) <= len(t.Children)
	}
	return len(t.Names) == 0 && (len(t.Children) == 0 || t.Kind > Geography)
}

// checkTree makes sure that the types from one on form a tree, and returns the number after its last.
func checkTree(types []Type, root uint64, depth int) (next uint64, err error) {
	if root >= uint64(len(types)) {
		return 0, streams.Damagedf("a type is missing")
	}
	if depth > MaxDepth {
		return 0, rows.Refusef("its columns are nested over %d levels deep", MaxDepth)
	}
	next = root + 1
	for _, child := range types[root].Children {
		if child != next {
			return 0, streams.Damagedf("its types are out of order")
		}
		if next, err = checkTree(types, child, depth+1); err != nil {
			return 0, err
		}
	}
	return next, nil
}

func (t Type) encode() (m message) {
	m.number(typeKind, uint64(t.Kind))
	if len(t.Children) > 0 {
		m.packed(typeChildren, t.Children...)
	}
	for _, name := range t.Names {
		m.bytes(typeName, []byte(name))
	}
	if t.Kind == Decimal {
		m.number(typePrecision, t.Precision)
		m.number(typeScale, t.Scale)
	}
	if t.IsInUTC {
		m.bytes(typeAttribute, utcAttribute.encode())
	}
	return m
}
