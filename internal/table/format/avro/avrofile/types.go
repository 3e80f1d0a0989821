package avrofile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// Kind is a type's name in the specification.
type Kind string

// The kinds.
const (
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Int     Kind = "int"
	Long    Kind = "long"
	Float   Kind = "float"
	Double  Kind = "double"
	Bytes   Kind = "bytes"
	String  Kind = "string"
	Enum    Kind = "enum"
	Fixed   Kind = "fixed"
	Record  Kind = "record"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "union"
)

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
	Branches []*Type // of a union, without null; never empty
	Nullable bool    // the union has null too

	goType reflect.Type // what the library decodes into
	weight int          // of goType, in the types that it is made of
}

// Field is a member of a record.
type Field struct {
	Name string
	Type *Type
}

// Structs and slices decode several times as fast as the library's maps of any, which are
// left for what they cannot express: recursion, a choice of types, odd names and huge schemas.
var (
	generic = reflect.TypeFor[any]()
	goTypes = map[Kind]reflect.Type{
		Null: reflect.TypeFor[struct{}](), Boolean: reflect.TypeFor[bool](), Int: reflect.TypeFor[int32](), Long: reflect.TypeFor[int64](),
		Float: reflect.TypeFor[float32](), Double: reflect.TypeFor[float64](), Bytes: reflect.TypeFor[[]byte](), Fixed: reflect.TypeFor[[]byte](),
		String: reflect.TypeFor[string](), Enum: reflect.TypeFor[string](),
	}
)

const maxWeight = 30_000

// resolver holds the named types that it has met.
type resolver map[string]*Type

func (r resolver) resolve(node *avro.SchemaNode, namespace string) *Type {
	t := &Type{Kind: Kind(node.Type), Size: node.Size, goType: generic, weight: 1}
	switch t.Kind {
	case Record, "error":
		t.Kind = Record
		r.define(t, node)
		r.resolveFields(t, node)
	case Array:
		t.Element = r.resolve(node.Items, namespace)
		t.wrap(t.Element, reflect.SliceOf(t.Element.goType))
	case Map:
		t.Element = r.resolve(node.Values, namespace)
		t.wrap(t.Element, reflect.MapOf(goTypes[String], t.Element.goType))
	case Union:
		r.resolveBranches(t, node, namespace)
	case Enum, Fixed:
		r.define(t, node)
		t.setLeaf(node)
	case Null, Boolean, Int, Long, Float, Double, Bytes, String:
		t.setLeaf(node)
	default:
		if named := r[fullName(namespace, node.Type)]; named != nil {
			return named
		}
		return r[node.Type] // the library has refused references to nothing
	}
	return t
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

func (t *Type) wrap(inner *Type, goType reflect.Type) {
	t.goType = goType
	t.weight += inner.weight
}

func (t *Type) setLeaf(node *avro.SchemaNode) {
	t.goType = goTypes[t.Kind]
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
	}
}

func (r resolver) resolveFields(t *Type, node *avro.SchemaNode) {
	namespace := t.Name[:max(0, strings.LastIndexByte(t.Name, '.'))]
	var members []reflect.StructField
	weight := 1
	fitsTags := true
	for i := range node.Fields {
		name := node.Fields[i].Name
		member := r.resolve(&node.Fields[i].Type, namespace)
		t.Fields = append(t.Fields, Field{Name: name, Type: member})
		members = append(members, reflect.StructField{Name: "F" + strconv.Itoa(i), Type: member.goType, Tag: reflect.StructTag("avro:" + strconv.Quote(name))})
		weight += member.weight
		fitsTags = fitsTags && name != "-" && !strings.Contains(name, ",")
	}
	if fitsTags && weight <= maxWeight {
		t.goType = reflect.StructOf(members)
		t.weight = weight
	}
}

func (r resolver) resolveBranches(t *Type, node *avro.SchemaNode, namespace string) {
	for i := range node.Branches {
		branch := r.resolve(&node.Branches[i], namespace)
		if branch.Kind == Null {
			t.Nullable = true
		} else {
			t.Branches = append(t.Branches, branch)
		}
	}
	switch {
	case len(t.Branches) == 0:
		*t = Type{Kind: Null, goType: goTypes[Null], weight: 1}
	case len(t.Branches) > 1 || t.Branches[0].goType == generic:
	case t.Nullable:
		t.wrap(t.Branches[0], reflect.PointerTo(t.Branches[0].goType))
	default:
		t.wrap(t.Branches[0], t.Branches[0].goType)
	}
}
