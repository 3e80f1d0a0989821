package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"
)

// maxDepth keeps headers within what a piece file and amqp091 can hold.
const maxDepth = 30

var errMalformedHeaders = errors.New("the message's headers are malformed")

// fieldReader reads AMQP's field types. After an error it reads zeros.
//
// amqp091 drops the connection over headers that it cannot read. The broker then delivers
// that message again, so it stops the queue for good: see TestUnreadableHeadersStopNoOtherPiece.
type fieldReader struct {
	rest []byte
	err  error
}

func (r *fieldReader) fail(err error) {
	if r.err == nil {
		r.rest = nil
		r.err = err
	}
}

func (r *fieldReader) take(size int) []byte {
	if size < 0 || size > len(r.rest) {
		r.fail(errMalformedHeaders)
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *fieldReader) uint(size int) (value uint64) {
	for _, digit := range r.take(size) {
		value = value<<8 | uint64(digit)
	}
	return value
}

func (r *fieldReader) short() []byte { return r.take(int(r.uint(1))) }
func (r *fieldReader) long() []byte  { return r.take(int(r.uint(4))) }

// each calls read until the table or array that comes next is used up.
func (r *fieldReader) each(depth int, read func(*fieldReader)) {
	if depth > maxDepth {
		r.fail(fmt.Errorf("the message's headers nest deeper than %d levels", maxDepth))
	}
	inner := fieldReader{rest: r.long()}
	for len(inner.rest) > 0 {
		read(&inner)
	}
	if inner.err != nil {
		r.fail(inner.err)
	}
}

// usualHeaders is room for a piece's properties, so that their map need not grow.
const usualHeaders = 28

func (r *fieldReader) table(depth int) map[string]any {
	room := 0
	if depth == 0 {
		room = usualHeaders
	}
	table := make(map[string]any, room)
	r.each(depth, func(entries *fieldReader) {
		key := string(entries.short())
		table[key] = entries.value(depth + 1)
	})
	return table
}

func (r *fieldReader) array(depth int) []any {
	array := []any{}
	r.each(depth, func(items *fieldReader) { array = append(array, items.value(depth+1)) })
	return array
}

// value returns only types that msgpack can carry too.
func (r *fieldReader) value(depth int) any {
	switch r.uint(1) {
	case 'S':
		return string(r.long())
	case 'x':
		return bytes.Clone(r.long())
	case 't':
		return r.uint(1) != 0
	case 'b':
		return int64(int8(r.uint(1)))
	case 'B':
		return int64(r.uint(1))
	case 's':
		return int64(int16(r.uint(2)))
	case 'u':
		return int64(r.uint(2))
	case 'I':
		return int64(int32(r.uint(4)))
	case 'i':
		return int64(r.uint(4))
	case 'l', 'L':
		return int64(r.uint(8))
	case 'f':
		return math.Float32frombits(uint32(r.uint(4)))
	case 'd':
		return math.Float64frombits(r.uint(8))
	case 'D':
		scale := r.uint(1)
		return fmt.Sprintf("%de-%d", int32(r.uint(4)), scale)
	case 'T':
		return time.Unix(int64(r.uint(8)), 0).UTC()
	case 'F':
		return r.table(depth)
	case 'A':
		return r.array(depth)
	case 'V':
		return nil
	}
	r.fail(errMalformedHeaders)
	return nil
}
