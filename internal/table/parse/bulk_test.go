package parse_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// drawText returns a value in a common form of a kind, or one byte away from that.
func drawText(t *rapid.T, kind rows.Kind) []byte {
	const date = `[012]\d{3}(-[01]\d-[0-3]\d|[01]\d[0-3]\d)`
	form := `-?\d{0,19}([.,]\d{0,9})?`
	switch kind {
	case rows.String:
		form = `[a-z ]{0,70}`
	case rows.Date:
		form = date
	case rows.Timestamp:
		form = date + `[ T][0-2]\d:[0-6]\d:[0-6]\d(\.\d{0,7})?Z?`
	}
	text := []byte(rapid.StringMatching(form).Draw(t, "text"))
	if len(text) > 0 && rapid.IntRange(0, 3).Draw(t, "is changed") == 0 {
		others := []byte("+-.,:/ 09eZ\x00\x7f")
		if kind != rows.String {
			others = append(others, 0x80, 0xB0, 0xBA, 0xFF)
		}
		text[rapid.IntRange(0, len(text)-1).Draw(t, "at")] = rapid.SampledFrom(others).Draw(t, "other")
	}
	return text
}

func TestBulkGivesWhatFuncDoes(t *testing.T) {
	for _, kind := range []rows.Kind{rows.String, rows.Integer, rows.Decimal, rows.Float, rows.Date, rows.Timestamp} {
		taken := 0
		rapid.Check(t, func(t *rapid.T) {
			column := rows.Type{Kind: kind}
			if kind == rows.Decimal {
				column.Precision = rapid.IntRange(1, rows.MaxPrecision).Draw(t, "precision")
				column.Scale = rapid.IntRange(0, column.Precision).Draw(t, "scale")
			}
			notation := parse.Notation{DecimalComma: rapid.Bool().Draw(t, "comma"), ImpliedPoint: rapid.Bool().Draw(t, "implied")}
			var text []byte
			spans := make([]parse.Span, 40)
			for i := range spans {
				start := len(text)
				text = append(text, drawText(t, kind)...)
				spans[i] = parse.Span{Start: uint32(start), End: uint32(len(text))}
			}
			one := func(into *rows.Vector, span parse.Span) {
				if span.Start == span.End || parse.For(kind, notation)(into, span.In(text)) != nil {
					into.AppendNull()
				}
			}
			got := rows.NewVector(column)
			want := rows.NewVector(column)
			for _, span := range spans {
				one(want, span)
				taken += int(min(span.End-span.Start, 1))
			}
			parse.BulkFor(column, notation).AppendAll(got, text, spans, "", func(at int) {
				one(got, spans[at])
				taken--
			})
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got  %v %v\nwant %v %v", got.Present, got.Words, want.Present, want.Words)
			}
		})
		if taken == 0 {
			t.Errorf("no %v was read in bulk", kind)
		}
	}
}
