package mainframe

import (
	"bytes"
	"math/big"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// A place reads one field as text. It serves one goroutine.
type place struct {
	schema.Column
	source *source
	read   picture.Reader
	value  *rows.Vector
	text   []byte
}

func (t *source) newPlace(c schema.Column) *place {
	return &place{Column: c, source: t, read: t.machine.NewReader(c.Stored, picture.NoDoubt), value: rows.NewVector(c.Stored.Type())}
}

// in returns the field's bytes, if a record has them. A line has all, since it has only lost its last blanks.
func (p *place) in(record []byte) (raw []byte, isThere bool) {
	if p.source.hasLines() {
		record = p.source.padded(slices.Clip(record), p.End())
	}
	if len(record) < p.End() {
		return nil, false
	}
	return record[p.Start:p.End()], true
}

// padded appends blanks to a line that is short of a length.
func (t *source) padded(line []byte, length int) []byte {
	for len(line) < length {
		line = append(line, t.machine.Space)
	}
	return line
}

// spell returns a field's value, which is empty for null and valid until the next call.
func (p *place) spell(raw []byte) ([]byte, error) {
	p.value.Reset()
	if err := p.read(p.value, raw); err != nil || p.value.IsNull(0) {
		return nil, err
	}
	p.text = p.value.AppendText(p.text[:0], 0)
	return p.text, nil
}

// A matcher looks for some values in a field.
type matcher struct {
	*place
	raws  [][]byte
	texts map[string]bool
}

func (t *source) newMatcher(c schema.Column, values []string) *matcher {
	m := &matcher{place: t.newPlace(c), texts: map[string]bool{}}
	for _, value := range values {
		if raw := c.BytesOf(value); raw != nil {
			m.raws = append(m.raws, raw)
			continue
		}
		if c.Stored.IsExact() && value != "" { // 01 is 1
			number, _ := new(big.Rat).SetString(value) // the schema has checked it
			places, _ := number.FloatPrec()
			value = number.FloatString(max(places, c.Stored.Scale))
		}
		m.texts[strings.Trim(value, " ")] = true
	}
	return m
}

// matches fails if the bytes are none of the field's values.
func (m *matcher) matches(raw []byte) (bool, error) {
	if slices.ContainsFunc(m.raws, func(wanted []byte) bool { return bytes.Equal(wanted, raw) }) {
		return true, nil
	}
	text, err := m.spell(raw)
	return err == nil && m.texts[string(text)], err
}

// picks also reports whether the record has a value there at all.
func (m *matcher) picks(record []byte) (isPicked, isClear bool) {
	raw, isThere := m.in(record)
	if !isThere {
		return false, false
	}
	isPicked, err := m.matches(raw)
	return isPicked, err == nil
}

// What a record is, if it has none of the schema's types. Those count from 0.
const (
	notPicked = -1 // by the schema's own where
	unknown   = -2
)

// A sorter tells the types of records. It serves one goroutine.
type sorter struct {
	where *matcher   // nil if the schema has none
	types []*matcher // nil for a type that takes every record
}

func (t *source) newSorter() *sorter {
	matcherFor := func(c *schema.Condition) *matcher {
		if c == nil {
			return nil
		}
		return t.newMatcher(c.Place, c.Values)
	}
	s := &sorter{where: matcherFor(t.schema.Where)}
	for _, recordType := range t.types {
		s.types = append(s.types, matcherFor(recordType.Where))
	}
	return s
}

func (s *sorter) typeOf(record []byte) int {
	if s.where != nil {
		isPicked, isClear := s.where.picks(record)
		if !isClear {
			return unknown
		}
		if !isPicked {
			return notPicked
		}
	}
	for at, condition := range s.types {
		if condition == nil {
			return at
		}
		if isPicked, _ := condition.picks(record); isPicked {
			return at
		}
	}
	return unknown
}

// isRow reports whether a record of some type becomes a row, good or bad.
func (t *source) isRow(kind int) bool {
	return kind == unknown || (kind >= 0 && !t.types[kind].IsSkipped)
}

// isPickedAsRow reports whether a condition says that a record is a row.
func (t *source) isPickedAsRow(record []byte) bool {
	kind := t.sorter.typeOf(record)
	return kind >= 0 && t.isRow(kind) && (t.schema.Where != nil || t.types[kind].Where != nil)
}
