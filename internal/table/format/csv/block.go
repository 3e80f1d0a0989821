package csv

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// block is the fast way to parse. It notes where the fields of some rows are, and then reads
// them column by column. It leaves to parseRow each row that has anything unusual about it.
type block struct {
	delimiters records.Marks
	isText     bool // all of the chunk is valid
	most       int  // rows
	// spans has the first field of each row, then the second, and so on. A field in quotes is
	// noted without them, unless it is empty or has doubled ones: then it is withheld, with them.
	spans []parse.Span
}

func (p *parser) Parse(c *records.Chunk, batch *rows.Batch) {
	if delimiter := p.layout.dialect.delimiter; len(delimiter) > 1 || delimiter[0] >= utf8.RuneSelf {
		for row := range c.Len() {
			p.parseRow(batch, row, c.Record(row))
		}
		return
	}
	p.startChunk(c)
	isReserved := false
	for row := 0; row < c.Len(); {
		lines := c.Spans()[row:min(row+p.block.most, c.Len())]
		count := 0
		for count < len(lines) && p.locate(c.Data, lines[count], count) {
			count++
		}
		p.parseBlock(c.Data, batch, row, count)
		row += count
		if count < len(lines) {
			p.parseRow(batch, row, c.Record(row))
			row++
		}
		if !isReserved && row >= p.block.most {
			reserve(c, batch, row)
			isReserved = true
		}
	}
}

func (p *parser) startChunk(c *records.Chunk) {
	b := &p.block
	if b.spans == nil {
		b.most = records.BlockRows(max(p.layout.width, 1))
		b.spans = make([]parse.Span, b.most*p.layout.width)
	}
	b.delimiters.Find(c.Data, p.layout.dialect.delimiter[0], 0)
	b.isText = records.IsValid(c.Data, p.layout.isLossy)
}

// reserve makes room for the rest of a chunk, going by the rows that are done.
func reserve(c *records.Chunk, batch *rows.Batch, done int) {
	doneSize := int(c.Spans()[done-1].End)
	share := float64(len(c.Data)-doneSize) / float64(doneSize)
	for _, column := range batch.Varying {
		column.Reserve(c.Len()-done, int(1.125*share*float64(len(column.Bytes)))+rows.Slack)
	}
}

// locate notes the fields of one of the block's rows. It reports whether they are as many as needed, and well formed.
func (p *parser) locate(data []byte, line parse.Span, row int) bool {
	b := &p.block
	d := p.layout.dialect
	if !b.isText && !records.IsValid(line.In(data), p.layout.isLossy) {
		return false
	}
	if d.escapes && bytes.IndexByte(line.In(data), '\\') >= 0 {
		return false
	}
	data = data[:line.End]
	at := line.Start
	spans := b.spans
	delimiters := b.delimiters
	for place := row; place < len(spans); place += b.most {
		if at > line.End {
			return false
		}
		for d.isSpaced && at < line.End && data[at] == ' ' {
			at++
		}
		if at == line.End || data[at] != d.quote || d.quote == 0 {
			end := delimiters.Next(at, line.End)
			spans[place] = parse.Span{Start: at, End: end}
			at = end + 1
			continue
		}
		closing, hasDoubled := d.closingQuote(data, int(at)+1)
		end := uint32(closing) + 1
		if end > line.End || (end < line.End && data[end] != d.delimiter[0]) {
			return false
		}
		spans[place] = parse.Span{Start: at + 1, End: end - 1}
		if hasDoubled || end == at+2 {
			spans[place] = parse.Span{Start: at, End: end}.Flip()
		}
		at = end + 1
	}
	return at >= line.End || p.layout.mayEndIn(data[at:])
}

// mayEndIn reports whether the text after a row's last field is sure to be passed over.
func (l *layout) mayEndIn(rest []byte) bool {
	if l.schema.Filler {
		return l.dialect.nextQuote(rest, 0) == len(rest)
	}
	return bytes.Count(rest, l.dialect.delimiter) == len(rest)
}

// parseBlock reads the rows that were located.
func (p *parser) parseBlock(data []byte, batch *rows.Batch, first, count int) {
	if count == 0 {
		return
	}
	for i := range p.layout.fields {
		field := &p.layout.fields[i]
		column := batch.Varying[i]
		spans := p.block.spans[(field.column.FieldNumber-1)*p.block.most:][:count]
		nullIf := field.column.NullIf
		if column.Kind != rows.String && nullIf != strings.TrimSpace(nullIf) { // such values are trimmed first, so none matches
			nullIf = ""
		}
		field.bulk.AppendAll(column, data, spans, nullIf, func(at int) {
			p.addCell(batch, first+at, i, p.cellAt(data, spans[at]))
		})
	}
}

func (p *parser) cellAt(data []byte, span parse.Span) cell {
	if !span.IsWithheld() {
		return cell{text: span.In(data)}
	}
	quoted := span.Flip().In(data)
	p.cells.unescaped = p.cells.unescaped[:0]
	return cell{text: p.layout.dialect.unescape(quoted[1:len(quoted)-1], true, &p.cells), isQuoted: true}
}
