package fixed

import (
	"math"
	"math/bits"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// block is the fast way to parse: column by column, for some records that need no decoding.
type block struct {
	// These say which of the chunk's records it takes.
	takesASCII, takesAll bool
	isMultibyte          bool // it takes all, and some characters have several bytes

	blanks    records.Marks
	followers records.Marks // the bytes of UTF-8 that start no character
	// These have a span for each record.
	fields []parse.Span // where the latest field is, if isMultibyte
	values []parse.Span // where its value is
}

func (p *parser) startChunk(c *records.Chunk) {
	l := p.layout
	b := &p.block
	b.takesASCII = !l.text.Charset.EBCDIC && !l.hasPacked
	if !b.takesASCII {
		return
	}
	b.isMultibyte = !c.IsASCII && l.cutter.isByteLF && l.unit == charset.UTF8 && records.IsValid(c.Data, l.text.IsLossy)
	b.takesAll = c.IsASCII || b.isMultibyte
	b.blanks.Find(c.Data, 0, ' ')
	if b.isMultibyte {
		b.followers.Find(c.Data, 0x80, 0x3F)
	}
}

func (b *block) takes(record []byte) bool {
	return b.takesAll || (b.takesASCII && charset.IsASCII(record))
}

func (p *parser) parseBlock(c *records.Chunk, batch *rows.Batch, first, end int) {
	if first == end {
		return
	}
	b := &p.block
	lines := c.Spans()[first:end]
	b.values = slices.Grow(b.values[:0], len(lines))[:len(lines)]
	b.fields = b.fields[:0]
	if b.isMultibyte {
		for _, line := range lines {
			b.fields = append(b.fields, parse.Span{End: line.Start})
		}
	}
	position := 0
	for i := range p.layout.fields {
		s := &p.layout.fields[i]
		if b.isMultibyte {
			b.nextFields(lines, uint32(s.start-position), uint32(s.end-s.start))
			b.findValues(s, c.Data, b.fields, 0, math.MaxUint32)
			position = s.end
		} else {
			b.findValues(s, c.Data, lines, uint32(s.start), uint32(s.end-s.start))
		}
		column := batch.Varying[i]
		s.bulk.AppendAll(column, c.Data, b.values, s.nullIf, func(at int) {
			value := b.values[at].In(c.Data)
			if err := s.parse(column, value); err != nil {
				column.AppendNull()
				batch.Fail(first+at, s.name, parse.Explain(value, err))
			}
		})
	}
}

// nextFields moves each line's field on, by characters.
func (b *block) nextFields(lines []parse.Span, gap, width uint32) {
	for i, line := range lines {
		start := b.fields[i].End
		if gap > 0 {
			start = b.followers.Skip(start, gap, line.End)
		}
		b.fields[i] = parse.Span{Start: start, End: b.followers.Skip(start, width, line.End)}
	}
}

// findValues takes up to width bytes at an offset in each of some spans, without their padding.
func (b *block) findValues(s *field, data []byte, within []parse.Span, offset, width uint32) {
	values := b.values[:len(within)]
	blanks := b.blanks
	hasPad := s.pad != ""
	for i, span := range within {
		start := min(span.Start+offset, span.End)
		size := min(width, span.End-start)
		filled := ^blanks.From(start) & (1<<(size&63) - 1)
		switch {
		case hasPad || size > records.MarksAtOnce:
			values[i] = parse.SpanOf(data, s.trim(data[start:start+size]))
		case filled == 0:
			values[i] = parse.Span{}
		default:
			values[i] = parse.Span{Start: start + uint32(bits.TrailingZeros64(filled)), End: start + uint32(bits.Len64(filled))}
		}
	}
}
