package orc

import (
	"errors"
	"fmt"
	"math"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// column reads one at any depth. A null in the column above it takes no place in its streams.
type column struct {
	rows.Type
	values   values
	hasNulls bool
	present  streams.Booleans
	scratch  *rows.Vector // for a value on its way into JSON
}

// values reads those of a column that are not null.
type values interface {
	open(stripe)
	// appendNext adds one value. For a bad one it adds nothing, moves on all the
	// same, and returns an error that reads well after "the value".
	appendNext(*rows.Vector) error
}

// newColumn also adds the column and those below it to the source's list.
func (s *source) newColumn(number uint64) (*column, error) {
	c := &column{}
	s.all = append(s.all, c)
	t := s.tail.Types[number]
	var children []*column
	for _, number := range t.Children {
		child, err := s.newColumn(number)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	switch t.Kind {
	case orcfile.List:
		c.values = asJSON{&lists{file: s.file, element: children[0]}}
	case orcfile.Map:
		entry := &column{values: asJSON{newStructs(s.file, []string{"key", "value"}, children)}}
		c.values = asJSON{&lists{file: s.file, element: entry}}
	case orcfile.Union:
		c.values = asJSON{&unions{file: s.file, branches: children}}
	case orcfile.Struct:
		if len(children) == 0 {
			return nil, errors.New("a struct without fields cannot be read")
		}
		c.values = asJSON{newStructs(s.file, t.Names, children)}
	default:
		c.Type, c.values = s.newScalars(t)
	}
	if c.values == nil {
		return nil, fmt.Errorf("ORC's type number %d cannot be read; have it written as text", t.Kind)
	}
	return c, nil
}

// newScalars returns no values for a type that is unknown. It takes geometries as bytes, which are their usual form.
func (s *source) newScalars(t orcfile.Type) (rows.Type, values) {
	switch t.Kind {
	case orcfile.Boolean:
		return rows.Type{Kind: rows.Boolean}, &booleans{}
	case orcfile.Byte:
		return rows.Type{Kind: rows.Integer}, &tinyIntegers{}
	case orcfile.Short, orcfile.Int, orcfile.Long:
		if t.IsMicros {
			return rows.Type{Kind: rows.Timestamp}, &integers{}
		}
		return rows.Type{Kind: rows.Integer}, &integers{}
	case orcfile.Float, orcfile.Double:
		return rows.Type{Kind: rows.Float}, &floats{isDouble: t.Kind == orcfile.Double}
	case orcfile.String, orcfile.Varchar, orcfile.Char:
		return rows.Type{Kind: rows.String}, &texts{file: s.file, dictionaries: &s.dictionaries}
	case orcfile.Binary, orcfile.Geometry, orcfile.Geography:
		return rows.Type{Kind: rows.Binary}, &texts{file: s.file, dictionaries: &s.dictionaries}
	case orcfile.Decimal:
		return typed.DecimalType(int(t.Precision), int(t.Scale)), &decimals{}
	case orcfile.Date:
		return rows.Type{Kind: rows.Date}, &dates{clock: s.clock}
	case orcfile.Timestamp:
		return rows.Type{Kind: rows.Timestamp, UTC: t.IsInUTC}, &timestamps{clock: s.clock, isLocal: true}
	case orcfile.Instant:
		return rows.Type{Kind: rows.Timestamp, UTC: true}, &timestamps{clock: s.clock}
	}
	return rows.Type{}, nil
}

func (c *column) open(s stripe) error {
	_, isText := c.values.(*texts)
	if s.Encoding > orcfile.DictionaryV2 || (s.Encoding.HasDictionary() && !isText) {
		return streams.Damagedf("a column has the encoding number %d, which does not suit its type", s.Encoding)
	}
	present := s.Streams[orcfile.Present]
	c.hasNulls = present.End > present.Start
	c.present.Open(s.file, present)
	c.values.open(s)
	return s.file.Err()
}

// nextIsNull moves on by one value. If it is not null, the caller must take it from values.
func (c *column) nextIsNull() bool { return c.hasNulls && !c.present.Next() }

type booleans struct{ data streams.Booleans }

func (b *booleans) open(s stripe) { b.data.Open(s.file, s.Streams[orcfile.Data]) }

func (b *booleans) appendNext(vector *rows.Vector) error {
	vector.AppendBool(b.data.Next())
	return nil
}

type tinyIntegers struct{ data streams.Bytes }

func (t *tinyIntegers) open(s stripe) { t.data.Open(s.file, s.Streams[orcfile.Data]) }

func (t *tinyIntegers) appendNext(vector *rows.Vector) error {
	vector.AppendWord(int64(int8(t.data.Next())))
	return nil
}

type integers struct{ data streams.Integers }

func (n *integers) open(s stripe) { s.openIntegers(&n.data, orcfile.Data, streams.Signed) }

func (n *integers) appendNext(vector *rows.Vector) error {
	vector.AppendWord(n.data.Next())
	return nil
}

type floats struct {
	data     streams.Reader
	isDouble bool
}

func (f *floats) open(s stripe) { f.data.Open(s.file, s.Streams[orcfile.Data]) }

func (f *floats) appendNext(vector *rows.Vector) error {
	if f.isDouble {
		vector.AppendWord(int64(f.data.Uint64()))
	} else {
		vector.AppendFloat(typed.WidenFloat(math.Float32frombits(f.data.Uint32())))
	}
	return nil
}
