package orc

import (
	"cmp"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// nested reads values that hold others. It reads all of a bad one too, so that the streams stay in step.
type nested interface {
	open(stripe)
	appendJSON(dst []byte) ([]byte, error)
}

// asJSON makes text of nested values, as the reader of Parquet does.
type asJSON struct{ nested }

func (j asJSON) appendNext(vector *rows.Vector) error {
	start := len(vector.Bytes)
	text, err := j.appendJSON(vector.Bytes)
	vector.Bytes = text[:start]
	switch {
	case err != nil:
		return err
	case string(text[start:]) == "null": // a union that holds one
		vector.AppendNull()
	default:
		vector.AppendBytes(text[start:]) // they are in their place already
	}
	return nil
}

// appendJSON appends the column's next value.
func (c *column) appendJSON(dst []byte) ([]byte, error) {
	if c.nextIsNull() {
		return append(dst, "null"...), nil
	}
	if holder, isNested := c.values.(asJSON); isNested {
		return holder.appendJSON(dst)
	}
	if c.scratch == nil {
		c.scratch = rows.NewVector(c.Type)
	}
	c.scratch.Reset()
	if err := c.values.appendNext(c.scratch); err != nil {
		return append(dst, "null"...), err
	}
	return c.scratch.AppendJSON(dst, 0), nil
}

// canGoOn ends a value whose text has grown too large, or whose streams have failed.
func canGoOn(file *streams.File, text []byte, start int) bool {
	if len(text)-start > largestRow {
		file.Fail(errLargeRow)
	}
	return file.Err() == nil
}

// lists also reads maps, whose elements are structs of a key and a value.
type lists struct {
	file    *streams.File
	lengths streams.Integers
	element *column
}

func (l *lists) open(s stripe) { s.openIntegers(&l.lengths, orcfile.Length, streams.Unsigned) }

func (l *lists) appendJSON(dst []byte) (_ []byte, firstErr error) {
	start := len(dst)
	dst = append(dst, '[')
	length := uint64(l.lengths.Next())
	if length > largestRow {
		l.file.Fail(errLargeRow)
	}
	for i := uint64(0); i < length && canGoOn(l.file, dst, start); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		dst, err = l.element.appendJSON(dst)
		firstErr = cmp.Or(firstErr, err)
	}
	return append(dst, ']'), firstErr
}

type structs struct {
	file   *streams.File
	keys   [][]byte // each field's name, as JSON has it before the value
	fields []*column
}

func newStructs(file *streams.File, names []string, fields []*column) *structs {
	s := &structs{file: file, fields: fields}
	before := byte('{')
	for _, name := range names {
		key := rows.AppendJSONString([]byte{before}, []byte(strings.ToValidUTF8(name, "\uFFFD")))
		s.keys = append(s.keys, append(key, ':'))
		before = ','
	}
	return s
}

func (*structs) open(stripe) {}

func (s *structs) appendJSON(dst []byte) (_ []byte, firstErr error) {
	start := len(dst)
	for i := 0; i < len(s.fields) && canGoOn(s.file, dst, start); i++ {
		var err error
		dst, err = s.fields[i].appendJSON(append(dst, s.keys[i]...))
		firstErr = cmp.Or(firstErr, err)
	}
	return append(dst, '}'), firstErr
}

// unions are read as what they hold, like those of Avro.
type unions struct {
	file     *streams.File
	tags     streams.Bytes
	branches []*column
}

func (u *unions) open(s stripe) { u.tags.Open(s.file, s.Streams[orcfile.Data]) }

func (u *unions) appendJSON(dst []byte) ([]byte, error) {
	tag := int(u.tags.Next())
	if tag >= len(u.branches) {
		u.file.Fail(streams.Damagedf("a union has no type number %d", tag))
		return dst, nil
	}
	return u.branches[tag].appendJSON(dst)
}
