package message

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

const pieceSizeName = "PieceSize"

// presence says when a property that has its zero value is written.
type presence int

const (
	whenSet  presence = iota
	whenCut           // on every piece that says how it was cut
	always            // on every piece
	required          // on every piece, and a piece without it is invalid
)

// property binds a name on the wire to a field of one piece.
type property struct {
	name     string
	presence presence
	field    field
}

// field converts between a piece's field and a value on the wire.
type field interface {
	isSet() bool
	get() any
	set(value any) (fits bool)
	encode(*msgpack.Encoder) error
	kind() string
}

// propertyCount lets the list of properties stay on the stack.
const propertyCount = 29

func (p *Piece) properties() [propertyCount]property {
	return [...]property{
		{"TransferId", required, (*text)(&p.TransferID)},
		{"PieceNumber", required, (*integer)(&p.PieceNumber)},
		{"TotalPieceCount", required, (*integer)(&p.TotalPieceCount)},
		{"TargetName", required, (*text)(&p.TargetName)},
		{"Priority", always, (*integer)(&p.Priority)},
		{"StartTime", whenSet, (*instant)(&p.StartTime)},
		{"SourceName", whenSet, (*text)(&p.SourceName)},
		{"SourceHost", whenSet, (*text)(&p.SourceHost)},
		{"TargetHostSystem", whenCut, (*text)(&p.TargetHostSystem)},
		{"TransferUnitType", whenSet, (*text)(&p.TransferUnitType)},
		{"TransferUnitCount", whenCut, (*integer)(&p.TransferUnitCount)},
		{"RecordLength", whenCut, (*integer)(&p.RecordLength)},
		{"SourceRecordSeparator", whenSet, (*text)(&p.SourceRecordSeparator)},
		{"SourceEncoding", whenSet, (*text)(&p.SourceEncoding)},
		{"BinaryIndicator", whenCut, (*boolean)(&p.BinaryIndicator)},
		{"RepeatedHeaderSize", whenSet, (*integer)(&p.RepeatedHeaderSize)},
		{"FormatVersion", whenSet, (*integer)(&p.FormatVersion)},
		{"PieceHash", whenSet, (*text)(&p.PieceHash)},
		{"ChecksumAlgorithm", whenSet, (*text)(&p.ChecksumAlgorithm)},
		{"Checksum", whenSet, (*text)(&p.Checksum)},
		{"FileSize", whenSet, optionalInteger{&p.FileSize}},
		{"Permissions", whenSet, (*text)(&p.Permissions)},
		{"ModTime", whenSet, (*instant)(&p.ModTime)},
		{"Owner", whenSet, (*text)(&p.Owner)},
		{"Group", whenSet, (*text)(&p.Group)},
		{"FileInfo", whenSet, (*text)(&p.FileInfo)},
		{"Compression", whenSet, (*text)(&p.Compression)},
		{"Sealing", whenSet, (*text)(&p.Sealing)},
		{"ReplyTo", whenSet, (*text)(&p.ReplyTo)},
	}
}

// reservedNames are the format's own, sorted, and positions maps each to its place
// in Piece.properties. PieceSize has none.
var reservedNames, positions = func() ([]string, map[string]int) {
	names := []string{pieceSizeName}
	positions := map[string]int{}
	for i, property := range new(Piece).properties() {
		names = append(names, property.name)
		positions[property.name] = i
	}
	slices.Sort(names)
	return names, positions
}()

// IsReserved reports whether name is one of the format's own properties.
func IsReserved(name string) bool { return slices.Contains(reservedNames, name) }

// carries reports whether a property is written.
func (p *Piece) carries(property property) bool {
	wanted := property.field.isSet() || property.presence >= always || (property.presence == whenCut && p.TransferUnitType != "")
	return wanted && !slices.Contains(p.lacks, property.name)
}

// Properties returns a new map of every property by its name on the wire.
// The format's own values are string, int64 or bool.
func (p *Piece) Properties() map[string]any {
	values := make(map[string]any, propertyCount)
	for _, property := range p.properties() {
		if p.carries(property) {
			values[property.name] = property.field.get()
		}
	}
	values[pieceSizeName] = int64(len(p.Body))
	maps.Copy(values, p.Extra)
	return values
}

// FromProperties builds a piece from properties and a body as they arrived.
// It takes ownership of both and refuses nothing: call [Piece.Validate].
func FromProperties(values map[string]any, body []byte) *Piece {
	p := fromProperties(values, int64(len(body)))
	p.Body = body
	return p
}

func fromProperties(values map[string]any, bodySize int64) *Piece {
	p := new(Piece)
	for _, property := range p.properties() {
		value := values[property.name]
		if value == nil && property.presence == required {
			p.lacks = append(p.lacks, property.name)
		}
		if value == nil || property.field.set(value) {
			delete(values, property.name)
		}
	}
	var size integer
	if claimed := values[pieceSizeName]; claimed == nil || (size.set(claimed) && int64(size) == bodySize) {
		delete(values, pieceSizeName)
	}
	if len(values) > 0 {
		p.Extra = values
	}
	return p
}

type text string

func (t *text) isSet() bool                     { return *t != "" }
func (t *text) get() any                        { return string(*t) }
func (t *text) encode(e *msgpack.Encoder) error { return e.EncodeString(string(*t)) }
func (*text) kind() string                      { return "a string" }

func (t *text) set(value any) bool {
	switch value := value.(type) {
	case string:
		*t = text(value)
	case []byte:
		*t = text(value)
	default:
		return false
	}
	return true
}

type integer int64

func (i *integer) isSet() bool                     { return *i != 0 }
func (i *integer) get() any                        { return int64(*i) }
func (i *integer) encode(e *msgpack.Encoder) error { return e.EncodeInt(int64(*i)) }
func (*integer) kind() string                      { return "an integer" }

func (i *integer) set(value any) bool {
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		*i = integer(number.Int())
	case number.CanUint() && number.Uint() <= math.MaxInt64:
		*i = integer(number.Uint())
	default:
		return false
	}
	return true
}

type optionalInteger struct{ target **int64 }

func (optionalInteger) kind() string                      { return "an integer" }
func (o optionalInteger) isSet() bool                     { return *o.target != nil }
func (o optionalInteger) get() any                        { return **o.target }
func (o optionalInteger) encode(e *msgpack.Encoder) error { return e.EncodeInt(**o.target) }

func (o optionalInteger) set(value any) bool {
	var number integer
	if !number.set(value) {
		return false
	}
	*o.target = new(int64(number))
	return true
}

type boolean bool

func (b *boolean) isSet() bool                     { return bool(*b) }
func (b *boolean) get() any                        { return bool(*b) }
func (b *boolean) encode(e *msgpack.Encoder) error { return e.EncodeBool(bool(*b)) }
func (*boolean) kind() string                      { return "true or false" }

func (b *boolean) set(value any) bool {
	truth, fits := value.(bool)
	*b = boolean(truth)
	return fits
}

type instant time.Time

func (i *instant) isSet() bool                     { return !time.Time(*i).IsZero() }
func (i *instant) get() any                        { return formatTime(time.Time(*i)) }
func (i *instant) encode(e *msgpack.Encoder) error { return e.EncodeString(formatTime(time.Time(*i))) }
func (*instant) kind() string                      { return "an RFC 3339 time such as 2026-01-31T09:30:00Z" }

func (i *instant) set(value any) bool {
	var spelled text
	if !spelled.set(value) {
		return false
	}
	parsed, err := time.Parse(time.RFC3339Nano, string(spelled))
	// A zone can push a time into a year that RFC 3339 cannot spell in UTC.
	if year := parsed.UTC().Year(); err != nil || year < 0 || year > 9999 {
		return spelled == ""
	}
	*i = instant(parsed.UTC())
	return true
}
