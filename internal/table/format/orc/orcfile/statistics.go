package orcfile

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Statistics describe a column's values in a stripe or a file. Readers skip rows by
// them, so no value may lie outside the bounds. Those mean nothing if Count is 0.
type Statistics struct {
	Kind    Kind
	Scale   int    // of a Decimal
	Count   uint64 // of the values that are not null
	HasNull bool

	Integers Bounds[int64] // of a Long, of a Date, and in milliseconds of a Timestamp
	Decimals Bounds[*big.Int]
	Texts    Bounds[[]byte]
	Floats   Bounds[float64]
	// Total counts the bytes of a String or a Binary, or the true values of a Boolean.
	Total int64
	// Sum is that of a Double. Readers look for NaN there.
	Sum float64
}

// Bounds are the least and the greatest of some values.
type Bounds[Value any] struct{ Least, Most Value }

func (b *Bounds[Value]) widen(other Bounds[Value], compare func(Value, Value) int) {
	if compare(other.Least, b.Least) < 0 {
		b.Least = other.Least
	}
	if compare(other.Most, b.Most) > 0 {
		b.Most = other.Most
	}
}

// compareFloats has the order of Hive and Spark, in which NaN is the greatest.
func compareFloats(x, y float64) int {
	if math.IsNaN(x) || math.IsNaN(y) {
		return cmp.Compare(y, x) // here NaN is the least
	}
	return cmp.Compare(x, y)
}

func (s *Statistics) merge(other Statistics) {
	hasNull := s.HasNull || other.HasNull
	switch {
	case s.Count == 0:
		*s = other
	case other.Count > 0:
		s.Count += other.Count
		s.Total += other.Total
		s.Sum += other.Sum
		s.Integers.widen(other.Integers, cmp.Compare)
		s.Texts.widen(other.Texts, bytes.Compare)
		s.Floats.widen(other.Floats, compareFloats)
		if s.Kind == Decimal {
			s.Decimals.widen(other.Decimals, (*big.Int).Cmp)
		}
	}
	s.HasNull = hasNull
}

// longestBound keeps long texts out of the tail.
const longestBound = 1024

// TextBounds returns copies of the least and the greatest text, or for long ones shorter texts around them.
func TextBounds(least, most []byte) Bounds[[]byte] {
	bounds := Bounds[[]byte]{Least: bytes.Clone(shorten(least)), Most: bytes.Clone(shorten(most))}
	if len(bounds.Most) == len(most) {
		return bounds
	}
	for rest := bounds.Most; len(rest) > 0; {
		last, size := utf8.DecodeLastRune(rest)
		rest = rest[:len(rest)-size]
		if utf8.ValidRune(last+1) && utf16.RuneLen(last+1) == utf16.RuneLen(last) { // Java compares in UTF-16
			bounds.Most = utf8.AppendRune(rest, last+1)
			return bounds
		}
	}
	bounds.Most = bytes.Clone(most)
	return bounds
}

func shorten(text []byte) []byte {
	if len(text) <= longestBound {
		return text
	}
	end := longestBound
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// The fields of statistics, and of the part for their kind.
const (
	statisticsCount   = 1
	statisticsHasNull = 10

	partLeast      = 1
	partMost       = 2
	partSum        = 3
	partLeastInUTC = 3
	partMostInUTC  = 4
	partOnlyTotal  = 1
)

// parts has the field for each kind.
var parts = map[Kind]protowire.Number{Long: 2, Double: 3, String: 4, Boolean: 5, Decimal: 6, Date: 7, Binary: 8, Timestamp: 9}

func (s Statistics) encode() (m message) {
	m.number(statisticsCount, s.Count)
	if tag, hasPart := parts[s.Kind]; hasPart { // the Java reader needs it even if it is empty
		m.bytes(tag, s.encodePart())
	}
	m.number(statisticsHasNull, protowire.EncodeBool(s.HasNull))
	return m
}

func (s Statistics) encodePart() (m message) {
	switch {
	case s.Kind == Boolean:
		m.packed(partOnlyTotal, uint64(s.Total))
	case s.Kind == Binary:
		m.signed(partOnlyTotal, s.Total)
	case s.Count == 0:
	case s.Kind == Long, s.Kind == Date:
		m.signed(partLeast, s.Integers.Least)
		m.signed(partMost, s.Integers.Most)
	case s.Kind == Timestamp:
		m.signed(partLeastInUTC, s.Integers.Least)
		m.signed(partMostInUTC, s.Integers.Most)
	case s.Kind == Double:
		m.fixed(partLeast, math.Float64bits(s.Floats.Least))
		m.fixed(partMost, math.Float64bits(s.Floats.Most))
		m.fixed(partSum, math.Float64bits(s.Sum))
	case s.Kind == Decimal:
		m.bytes(partLeast, []byte(rows.DecimalText(s.Decimals.Least, s.Scale)))
		m.bytes(partMost, []byte(rows.DecimalText(s.Decimals.Most, s.Scale)))
	case s.Kind == String:
		m.bytes(partLeast, s.Texts.Least)
		m.bytes(partMost, s.Texts.Most)
		m.signed(partSum, s.Total)
	}
	return m
}

// parseStatistics reads what encode wrote.
func (p *parser) parseStatistics(encoded []byte, t Type) Statistics {
	s := Statistics{Kind: t.Kind, Scale: int(t.Scale)}
	var part [partMostInUTC + 1]field
	for f := range p.fields(encoded) {
		switch f.tag {
		case statisticsCount:
			s.Count = f.number
		case statisticsHasNull:
			s.HasNull = f.number != 0
		case parts[t.Kind]:
			for inner := range p.fields(f.bytes) {
				if int(inner.tag) < len(part) {
					part[inner.tag] = inner
				}
			}
		}
	}
	if s.Count > 0 {
		p.parsePart(&s, part[:])
	}
	return s
}

// parsePart takes the fields by their tags.
func (p *parser) parsePart(s *Statistics, part []field) {
	switch s.Kind {
	case Boolean:
		for count := range p.numbers(part[partOnlyTotal]) {
			s.Total = int64(count)
		}
	case Binary:
		s.Total = part[partOnlyTotal].signed()
	case Long, Date:
		s.Integers = Bounds[int64]{part[partLeast].signed(), part[partMost].signed()}
	case Timestamp:
		s.Integers = Bounds[int64]{part[partLeastInUTC].signed(), part[partMostInUTC].signed()}
	case Double:
		s.Floats = Bounds[float64]{math.Float64frombits(part[partLeast].number), math.Float64frombits(part[partMost].number)}
		s.Sum = math.Float64frombits(part[partSum].number)
	case Decimal:
		s.Decimals = Bounds[*big.Int]{p.parseUnscaled(part[partLeast].bytes), p.parseUnscaled(part[partMost].bytes)}
	case String:
		s.Texts = Bounds[[]byte]{part[partLeast].bytes, part[partMost].bytes}
		s.Total = part[partSum].signed()
	}
}

// parseUnscaled reads a decimal that has all the digits of its scale.
func (p *parser) parseUnscaled(text []byte) *big.Int {
	unscaled, isNumber := new(big.Int).SetString(strings.Replace(string(text), ".", "", 1), 10)
	if !isNumber {
		p.fail(streams.Damagedf("its statistics have %.40q for a decimal", text))
	}
	return unscaled
}
