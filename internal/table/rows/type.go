// Package rows holds typed rows in memory, column by column. Readers fill its
// batches and writers drain them, with no allocation for a single value.
package rows

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a column's values.
type Kind uint8

// The kinds. A Date counts days from 1970 and a Timestamp microseconds.
const (
	String Kind = iota
	Integer
	Decimal
	Float
	Boolean
	Date
	Timestamp
	Binary
	List
	Struct
)

var kindNames = [...]string{"string", "integer", "decimal", "float", "boolean", "date", "timestamp", "binary", "list", "struct"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText stores a kind by its name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error {
	at := slices.Index(kindNames[:], string(name))
	if at < 0 {
		return fmt.Errorf("the type %q is unknown", name)
	}
	*k = Kind(at)
	return nil
}

// Precisions of decimals that fill 64 and 128 bits.
const (
	NarrowPrecision = 18
	MaxPrecision    = 38
)

// Type says how a column's values are to be understood. Ledgers hold it as JSON.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"` // of a Decimal
	Scale     int  `json:"scale,omitempty"`
	UTC       bool `json:"utc,omitempty"` // a Timestamp is an instant, not a reading of some clock
	// Fields are those of a Struct. A List has one, for its elements.
	Fields Fields `json:"fields,omitempty"`
}

// Equal reports whether two types are the same, to any depth.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.UTC == other.UTC && t.Fields.Equal(other.Fields)
}

// Wide reports whether values need 128 bits.
func (t Type) Wide() bool { return t.Precision > NarrowPrecision }

// Variable reports whether values are runs of bytes.
func (t Type) Variable() bool { return t.Kind == String || t.Kind == Binary }

func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.UTC:
		return "timestamp(UTC)"
	case t.Kind == List:
		return fmt.Sprintf("list<%v>", t.Element())
	case t.Kind == Struct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = fmt.Sprintf("%s: %v", field.Name, field.Type)
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	}
	return t.Kind.String()
}

// Field is a named column.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Fields are a table's columns, in order.
type Fields []Field

// Equal reports whether both have the same names and types, in the same order.
func (f Fields) Equal(other Fields) bool {
	return slices.EqualFunc(f, other, func(x, y Field) bool { return x.Name == y.Name && x.Type.Equal(y.Type) })
}

// Index returns the position of the named column, or -1.
func (f Fields) Index(name string) int {
	return slices.IndexFunc(f, func(field Field) bool { return field.Name == name })
}

// Places returns the position of each name.
func (f Fields) Places() map[string]int {
	places := make(map[string]int, len(f))
	for at, field := range f {
		places[field.Name] = at
	}
	return places
}

// Like returns the model if it has the same columns in any order, and else f.
func (f Fields) Like(model Fields) Fields {
	places := f.Places()
	lacks := func(field Field) bool {
		at, found := places[field.Name]
		return !found || !f[at].Type.Equal(field.Type)
	}
	if len(model) != len(f) || len(places) != len(f) || slices.ContainsFunc(model, lacks) {
		return f
	}
	return model
}

// Find is Index, with an error that says which setting asked and what there is.
func (f Fields) Find(setting, name string) (int, error) {
	if index := f.Index(name); index >= 0 {
		return index, nil
	}
	names := make([]string, len(f))
	for i, field := range f {
		names[i] = fmt.Sprintf("%q", field.Name)
	}
	return 0, Refusef("%s: there is no column %q; the columns are %s", setting, name, strings.Join(names, ", "))
}

// FindScalar is Find for a setting that needs one value in each row.
func (f Fields) FindScalar(setting, name string) (int, error) {
	index, err := f.Find(setting, name)
	if err == nil && f[index].Type.Nested() {
		return 0, Refusef("%s: the column %q is a %s; choose one with a single value in each row", setting, name, f[index].Type.Kind)
	}
	return index, err
}
