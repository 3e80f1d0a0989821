package parse

import "github.com/piecewise-mft/piecewise/internal/table/rows"

// Span is where a value is in a text. An empty one is null.
type Span struct{ Start, End uint32 }

// SpanOf returns where a slice of a text is in that.
func SpanOf(text, part []byte) Span {
	if len(part) == 0 {
		return Span{}
	}
	start := cap(text) - cap(part)
	return Span{Start: uint32(start), End: uint32(start + len(part))}
}

// In returns the span's part of a text.
func (s Span) In(text []byte) []byte { return text[s.Start:s.End] }

// Flip swaps the ends of a span that is not empty. That withholds it from a Bulk, or gives it back.
func (s Span) Flip() Span { return Span{Start: s.End, End: s.Start} }

// IsWithheld reports whether the span was flipped.
func (s Span) IsWithheld() bool { return s.Start > s.End }

// Bulk appends values for as long as they are null or have the commonest form of their type, and
// counts them. It gives what the column's Func would. The text must be valid UTF-8.
type Bulk func(column *rows.Vector, text []byte, spans []Span) int

// BulkFor returns the Bulk for a type.
func BulkFor(t rows.Type, n Notation) Bulk {
	switch {
	case t.Kind == rows.String:
		return texts
	case n.Zoned || n.Pattern != nil:
	case t.Kind == rows.Integer:
		return words(quickInteger)
	case t.Kind == rows.Decimal:
		return words(n.quickDecimal(t))
	case t.Kind == rows.Float:
		return words(n.quickFloat())
	case t.Kind == rows.Date:
		return words(quickDate)
	case t.Kind == rows.Timestamp:
		return words(quickTimestamp)
	}
	return nulls
}

// AppendAll adds a value for each span, and a null for the text nullIf. It calls
// other with the index of each span that the Bulk does not take, to add that.
func (b Bulk) AppendAll(column *rows.Vector, text []byte, spans []Span, nullIf string, other func(at int)) {
	if nullIf != "" {
		for i, span := range spans {
			if !span.IsWithheld() && string(span.In(text)) == nullIf {
				spans[i] = Span{}
			}
		}
	}
	for at := 0; at < len(spans); at++ {
		at += b(column, text, spans[at:])
		if at < len(spans) {
			other(at)
		}
	}
}

func nulls(column *rows.Vector, _ []byte, spans []Span) int {
	for i, span := range spans {
		if span.Start != span.End {
			return i
		}
		column.AppendNull()
	}
	return len(spans)
}

func texts(column *rows.Vector, text []byte, spans []Span) int {
	total := 0
	for i, span := range spans {
		if span.IsWithheld() {
			spans = spans[:i]
			break
		}
		total += int(span.End - span.Start)
	}
	at := len(column.Bytes)
	present, ends, all := column.SpareTexts(len(spans), total)
	for i, span := range spans {
		size := int(span.End - span.Start)
		rows.CopyText(all[at:], text[span.Start:], size)
		at += size
		ends[i] = uint32(at)
		present[i] = byte(min(size, 1))
	}
	column.KeepTexts(len(spans))
	return len(spans)
}

func words(read quickReader) Bulk {
	return func(column *rows.Vector, text []byte, spans []Span) int {
		present, values := column.SpareWords(len(spans))
		for i, span := range spans {
			if span.Start == span.End {
				present[i] = 0
				values[i] = 0
				continue
			}
			isRead := false
			if span.Start < span.End && span.Start >= lookBehind {
				values[i], isRead = read(text, int(span.Start), int(span.End))
			}
			if !isRead {
				column.KeepWords(i)
				return i
			}
			present[i] = 1
		}
		column.KeepWords(len(spans))
		return len(spans)
	}
}
