package avrofile

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// Value is a decoded value. Each method is for the kinds that it names. A logical
// type's value is its plain number or bytes.
type Value struct {
	Type *Type

	decoded   reflect.Value
	isGeneric bool // the library chose the Go types
}

func (v Value) child(t *Type, decoded reflect.Value) Value {
	if decoded.Kind() == reflect.Interface {
		return Value{Type: t, decoded: decoded.Elem(), isGeneric: true}
	}
	return Value{Type: t, decoded: decoded, isGeneric: v.isGeneric}
}

// Bool returns a Boolean.
func (v Value) Bool() bool { return v.decoded.Bool() }

// Int returns an Int or a Long.
func (v Value) Int() int64 { return v.decoded.Int() }

// Float returns a Float or a Double.
func (v Value) Float() float64 { return v.decoded.Float() }

// Bytes returns Bytes, a Fixed, a String or an Enum. The caller must not change them.
func (v Value) Bytes() []byte {
	if v.decoded.Kind() != reflect.String {
		return v.decoded.Bytes()
	}
	text := v.decoded.String()
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// Field returns a Record's field by its position.
func (v Value) Field(index int) Value {
	field := v.Type.Fields[index]
	if v.isGeneric {
		return v.child(field.Type, v.decoded.MapIndex(reflect.ValueOf(field.Name)))
	}
	return v.child(field.Type, v.decoded.Field(index))
}

// Len counts the elements of an Array or a Map.
func (v Value) Len() int { return v.decoded.Len() }

// Item returns an element of an Array.
func (v Value) Item(index int) Value { return v.child(v.Type.Element, v.decoded.Index(index)) }

// Entries yields those of a Map, sorted by key so that a file always gives the same result.
func (v Value) Entries() iter.Seq2[string, Value] {
	keys := v.decoded.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return func(yield func(string, Value) bool) {
		for _, key := range keys {
			if !yield(key.String(), v.child(v.Type.Element, v.decoded.MapIndex(key))) {
				return
			}
		}
	}
}

// Branch returns what a Union holds and its position in Type.Branches, which is -1 for null.
func (v Value) Branch() (Value, int) {
	branches := v.Type.Branches
	switch {
	case v.isGeneric:
		return v.taggedBranch()
	case !v.Type.Nullable:
		return v.child(branches[0], v.decoded), 0
	case v.decoded.IsNil():
		return Value{}, -1
	}
	return v.child(branches[0], v.decoded.Elem()), 0
}

// taggedBranch reads nil, or a map from the branch's name to its value.
func (v Value) taggedBranch() (Value, int) {
	if !v.decoded.IsValid() {
		return Value{}, -1
	}
	tag := v.decoded.MapKeys()[0]
	index := slices.IndexFunc(v.Type.Branches, func(t *Type) bool { return cmp.Or(t.Name, string(t.Kind)) == tag.String() })
	return v.child(v.Type.Branches[index], v.decoded.MapIndex(tag)), index
}
