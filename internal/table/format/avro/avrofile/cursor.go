package avrofile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// Cursor reads values in their order: a record is its fields, one after another. Its bytes have been
// checked against the schema, so nothing fails. Each method is for the kinds that it names, and a
// logical type's value is its plain number or bytes. A copy of a cursor goes on by itself.
type Cursor struct {
	data []byte
	at   int
}

// Bool reads a Boolean. Like Java's library, it takes any byte but 1 for false.
func (c *Cursor) Bool() bool { return c.next(1)[0] == 1 }

// Int reads an Int or a Long.
func (c *Cursor) Int() int64 {
	var zigzag uint64
	for shift := uint(0); ; shift += 7 {
		b := c.data[c.at]
		c.at++
		zigzag |= uint64(b&0x7F) << (shift % 64)
		if b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
}

// Float reads a Float.
func (c *Cursor) Float() float32 { return math.Float32frombits(binary.LittleEndian.Uint32(c.next(4))) }

// Double reads a Double.
func (c *Cursor) Double() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(c.next(8))) }

// Bytes reads Bytes, a Fixed, a String or an Enum. The caller must not change them.
func (c *Cursor) Bytes(t *Type) []byte {
	if t.Kind == Fixed {
		return c.next(t.Size)
	}
	number := c.Int()
	if t.Kind == Enum {
		return t.symbols[number]
	}
	return c.next(int(number))
}

func (c *Cursor) next(size int) []byte {
	c.at += size
	return c.data[c.at-size : c.at]
}

// Branch reads the start of a Union: the position in Branches of the value that follows, or -1 for null.
func (c *Cursor) Branch(t *Type) int { return t.positions[c.Int()] }

// Items reads how many elements of an Array follow. After those it is called again, until it returns 0.
func (c *Cursor) Items() int {
	count := c.Int()
	if count < 0 {
		c.Int() // their size in bytes
		return int(-count)
	}
	return int(count)
}

// Entry is a member of a Map.
type Entry struct {
	Key   []byte
	Value Cursor
}

// AppendEntries reads a Map, and sorts it by key so that equal maps give equal results. Of a repeated key, the last counts.
func (c *Cursor) AppendEntries(entries []Entry, t *Type) []Entry {
	first := len(entries)
	for count := c.Items(); count > 0; count = c.Items() {
		for range count {
			key := c.Bytes(mapKey)
			entries = append(entries, Entry{Key: key, Value: *c})
			c.Skip(t.Element)
		}
	}
	added := entries[first:]
	slices.SortFunc(added, func(a, b Entry) int {
		if order := bytes.Compare(a.Key, b.Key); order != 0 {
			return order
		}
		return b.Value.at - a.Value.at
	})
	added = slices.CompactFunc(added, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) })
	return entries[:first+len(added)]
}

// Skip moves past a value of any kind.
func (c *Cursor) Skip(t *Type) {
	check := checker{data: c.data, at: c.at}
	_ = check.value(t) // it has passed before
	c.at = check.at
}
