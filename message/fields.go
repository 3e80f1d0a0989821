package message

import (
	"math"
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// field converts between a piece's field and a value on the wire.
type field interface {
	isSet() bool
	get() any
	set(value any) (fits bool)
	appendTo(encoded []byte) []byte
	kind() string
}

type text string

func (t *text) isSet() bool              { return *t != "" }
func (t *text) get() any                 { return string(*t) }
func (t *text) appendTo(b []byte) []byte { return msgp.AppendString(b, string(*t)) }
func (*text) kind() string               { return "a string" }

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

func (i *integer) isSet() bool              { return *i != 0 }
func (i *integer) get() any                 { return int64(*i) }
func (i *integer) appendTo(b []byte) []byte { return appendInteger(b, int64(*i)) }
func (*integer) kind() string               { return "an integer" }

func (i *integer) set(value any) bool {
	number := reflect.ValueOf(value)
	switch {
	case number.CanInt():
		*i = integer(number.Int())
	case number.CanUint() && number.Uint() <= math.MaxInt64:
		*i = integer(number.Uint())
	default:
		return false
	}
	return true
}

// appendInteger takes the shortest form.
func appendInteger(encoded []byte, number int64) []byte {
	if number < 0 {
		return msgp.AppendInt64(encoded, number)
	}
	return msgp.AppendUint64(encoded, uint64(number))
}

type optionalInteger struct{ target **int64 }

func (optionalInteger) kind() string               { return "an integer" }
func (o optionalInteger) isSet() bool              { return *o.target != nil }
func (o optionalInteger) get() any                 { return **o.target }
func (o optionalInteger) appendTo(b []byte) []byte { return appendInteger(b, **o.target) }

func (o optionalInteger) set(value any) bool {
	var number integer
	if !number.set(value) {
		return false
	}
	*o.target = new(int64(number))
	return true
}

type boolean bool

func (b *boolean) isSet() bool                    { return bool(*b) }
func (b *boolean) get() any                       { return bool(*b) }
func (b *boolean) appendTo(encoded []byte) []byte { return msgp.AppendBool(encoded, bool(*b)) }
func (*boolean) kind() string                     { return "true or false" }

func (b *boolean) set(value any) bool {
	truth, fits := value.(bool)
	*b = boolean(truth)
	return fits
}

type instant time.Time

func (i *instant) isSet() bool              { return !time.Time(*i).IsZero() }
func (i *instant) get() any                 { return formatTime(time.Time(*i)) }
func (i *instant) appendTo(b []byte) []byte { return msgp.AppendString(b, formatTime(time.Time(*i))) }
func (*instant) kind() string               { return "an RFC 3339 time such as 2026-01-31T09:30:00Z" }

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
