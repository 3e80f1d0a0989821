package avrofile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// Kind is one of the specification's types.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Enum
	Fixed
	Record
	Array
	Map
	Union
)

var kinds = map[string]Kind{
	"null": Null, "boolean": Boolean, "int": Int, "long": Long, "float": Float, "double": Double, "bytes": Bytes, "string": String,
	"enum": Enum, "fixed": Fixed, "record": Record, "error": Record, "array": Array, "map": Map, "union": Union,
}

// Logical says what a number or a run of bytes stands for.
type Logical uint8

// The logical types. One that is unknown, or stands on the wrong kind, counts as Plain.
const (
	Plain Logical = iota
	Decimal
	BigDecimal
	UUID
	Duration
	Date
	TimeOfDay
	Timestamp
	LocalTimestamp
)

var logicalTypes = map[string]struct {
	logical Logical
	unit    time.Duration
	kinds   []Kind
}{
	"decimal":                {Decimal, 0, []Kind{Bytes, Fixed}},
	"big-decimal":            {BigDecimal, 0, []Kind{Bytes}},
	"uuid":                   {UUID, 0, []Kind{Fixed}}, // one on a string is text like any other
	"duration":               {Duration, 0, []Kind{Fixed}},
	"date":                   {Date, 0, []Kind{Int}},
	"time-millis":            {TimeOfDay, time.Millisecond, []Kind{Int}},
	"time-micros":            {TimeOfDay, time.Microsecond, []Kind{Long}},
	"timestamp-millis":       {Timestamp, time.Millisecond, []Kind{Long}},
	"timestamp-micros":       {Timestamp, time.Microsecond, []Kind{Long}},
	"timestamp-nanos":        {Timestamp, time.Nanosecond, []Kind{Long}},
	"local-timestamp-millis": {LocalTimestamp, time.Millisecond, []Kind{Long}},
	"local-timestamp-micros": {LocalTimestamp, time.Microsecond, []Kind{Long}},
	"local-timestamp-nanos":  {LocalTimestamp, time.Nanosecond, []Kind{Long}},
}

// Type is a type with its references followed. A record may contain itself.
type Type struct {
	Kind Kind
	Name string // with its namespace; of a record, enum or fixed
	Size int    // of a fixed

	Logical          Logical
	Unit             time.Duration // of a time
	Precision, Scale int           // of a Decimal

	Fields   []Field // of a record
	Element  *Type   // of an array or a map
	Branches []*Type // of a union, without null
	Nullable bool    // the union has null too

	symbols   [][]byte // of an enum
	positions []int    // of a union: for each branch of the schema, its place in Branches, or -1
	leaves    int      // the types without members that it is made of, up to mostLeaves
	growth    int      // the most bytes that a value's text has beyond those in the file, without its members'
}

// Field is a member of a record.
type Field struct {
	Name string
	Type *Type
}

const (
	mostLeaves = 1 << 20
	// longestBigDecimal is the text that a few bytes may stand for.
	longestBigDecimal = 1000
)

// resolver holds the named types that it has met.
type resolver map[string]*Type

func (r resolver) resolve(node *avro.SchemaNode, namespace string) *Type {
	if named := r.referredTo(node, namespace); named != nil {
		return named
	}
	t := &Type{Kind: kinds[node.Type], Size: node.Size, leaves: 1}
	switch t.Kind {
	case Record:
		r.define(t, node)
		r.resolveFields(t, node)
	case Array:
		t.Element = r.resolve(node.Items, namespace)
		t.leaves = t.Element.leaves
	case Map:
		t.Element = r.resolve(node.Values, namespace)
		t.leaves = t.Element.leaves + 1
	case Union:
		r.resolveBranches(t, node, namespace)
	case Enum:
		r.define(t, node)
		for _, symbol := range node.Symbols {
			t.symbols = append(t.symbols, []byte(symbol))
			t.growth = max(t.growth, len(symbol))
		}
	case Fixed:
		r.define(t, node)
		t.setLogical(node)
	default:
		t.setLogical(node)
	}
	return t
}

// referredTo returns nil unless a node is a name alone, which may be a word such as "array".
// The library has refused references to nothing.
func (r resolver) referredTo(node *avro.SchemaNode, namespace string) *Type {
	if node.Name != "" || node.Items != nil || node.Values != nil || node.Branches != nil {
		return nil
	}
	return cmp.Or(r[fullName(namespace, node.Type)], r[node.Type])
}

func (r resolver) define(t *Type, node *avro.SchemaNode) {
	t.Name = fullName(node.Namespace, node.Name)
	r[t.Name] = t
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (t *Type) setLogical(node *avro.SchemaNode) {
	found := logicalTypes[node.LogicalType]
	switch {
	case !slices.Contains(found.kinds, t.Kind):
	case found.logical == UUID && t.Size != 16:
	case found.logical == Duration && t.Size != 12:
	case found.logical == Decimal && node.Precision < 1:
	default:
		t.Logical = found.logical
		t.Unit = found.unit
		t.Precision = node.Precision
		t.Scale = node.Scale
		t.growth = min(max(t.Scale, t.Precision/2), longestBigDecimal)
	}
	if t.Logical == BigDecimal {
		t.growth = longestBigDecimal
	}
}

func (r resolver) resolveFields(t *Type, node *avro.SchemaNode) {
	namespace := t.Name[:max(0, strings.LastIndexByte(t.Name, '.'))]
	leaves := 0
	for i := range node.Fields {
		name := node.Fields[i].Name
		member := r.resolve(&node.Fields[i].Type, namespace)
		t.Fields = append(t.Fields, Field{Name: name, Type: member})
		t.growth += len(name) + len(`"":,`)
		leaves = min(leaves+member.leaves, mostLeaves)
	}
	t.leaves = max(leaves, 1)
}

func (r resolver) resolveBranches(t *Type, node *avro.SchemaNode, namespace string) {
	leaves := 0
	for i := range node.Branches {
		branch := r.resolve(&node.Branches[i], namespace)
		if branch.Kind == Null {
			t.Nullable = true
			t.positions = append(t.positions, -1)
			continue
		}
		t.positions = append(t.positions, len(t.Branches))
		t.Branches = append(t.Branches, branch)
		leaves = min(leaves+branch.leaves, mostLeaves)
	}
	t.leaves = max(leaves, 1)
}
