package csv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

var (
	usualValues = []string{"", "7", "-12", "a", `"b"`, `"8"`, `""`, `"a,""b"""`, "NA", `"NA"`, "é", "\"x\ny\"", strings.Repeat("long", 20)}
	oddValues   = []string{" ", " 7 ", ` "c"`, `"d" `, `"d"e`, `5"`, `"`, ",", "\r", "\n", "\r\n", `\,`, `\N`, "\xff", "\ufffd", "\ufeff", "\x1a", "\x00", "\t"}
)

func drawLayout(t *rapid.T) *layout {
	rarely := func(label string) bool { return rapid.IntRange(0, 4).Draw(t, label) == 1 }
	s := &schema.Schema{Filler: rarely("filler")}
	if rarely("escapes") {
		s.Escape = schema.Backslash
	}
	if rarely("no quotes") {
		s.Quote = schema.NoQuote
	}
	l := &layout{schema: s, dialect: newDialect(",", s, rarely("CR")), isLossy: rarely("lossy"), width: 3}
	l.dialect.isSpaced = rarely("spaced")
	for _, column := range []schema.Column{{Name: "a", FieldNumber: 1}, {Name: "c", FieldNumber: 3}, {Name: "n", FieldNumber: 2, Type: "integer"}} {
		column.NullIf = rapid.SampledFrom([]string{"", "NA", " 7 "}).Draw(t, "null-if")
		column.EmptyIsNull = rarely("empty is null")
		l.fields = append(l.fields, l.newField(column))
	}
	return l
}

// drawLines returns rows of three values, with something odd here and there.
func drawLines(t *rapid.T) (text []byte) {
	for i := range 3 * rapid.IntRange(1, 30).Draw(t, "rows") {
		for rapid.IntRange(0, 15).Draw(t, "odd") == 9 {
			text = append(text, rapid.SampledFrom(oddValues).Draw(t, "oddity")...)
		}
		text = append(text, rapid.SampledFrom(usualValues).Draw(t, "value")...)
		if i%3 < 2 {
			text = append(text, ',')
		} else {
			text = append(text, rapid.SampledFrom([]string{"\n", "\n", "\r\n", ",\n"}).Draw(t, "end")...)
		}
	}
	return text
}

func TestBlocksGiveWhatSingleRowsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLayout(t)
		chunk := records.Chunk{Data: drawLines(t)}
		var row cells
		for at := 0; at < len(chunk.Data); {
			rest := chunk.Data[at:]
			size := l.dialect.split(rest, &row)
			if line := l.dialect.lineSize(rest); size > line && !l.dialect.mayContinue(rest[:line]) {
				t.Fatalf("%q goes on past its line", rest[:size])
			}
			chunk.Add(at, at+size, 0)
			at += size + 1
		}
		var fields rows.Fields
		for _, f := range l.fields {
			fields = append(fields, f.column.Field())
		}
		fast := rows.NewBatch(fields, nil)
		plain := rows.NewBatch(fields, nil)
		p := &parser{layout: l}
		p.Parse(&chunk, fast)
		for i := range chunk.Len() {
			p.parseRow(plain, i, chunk.Record(i))
			if got, want := fast.AppendJSON(nil, fields, i), plain.AppendJSON(nil, fields, i); !slices.Equal(got, want) {
				t.Fatalf("%q: got %s, want %s", chunk.Record(i), got, want)
			}
		}
		fast.SortFaults()
		plain.SortFaults()
		if fmt.Sprint(fast.Faults) != fmt.Sprint(plain.Faults) {
			t.Fatalf("got %v, want %v", fast.Faults, plain.Faults)
		}
	})
}

func TestPlainLinesAreCutLikeAnyOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fast := cutter{dialect: drawLayout(t).dialect, width: 3, header: []byte("a,7,NA"), note: func(*format.Hint) {}}
		plain := fast
		got := records.Chunk{Data: drawLines(t)}
		want := got
		atEOF := rapid.Bool().Draw(t, "at the end")
		most := rapid.IntRange(1, 40).Draw(t, "most")
		gotEnd, gotErr := fast.Cut(&got, 0, most, atEOF)
		var end int
		var err error
		for size := 1; size > 0 && end < len(want.Data) && want.Len() < most; end += size {
			size, err = plain.cutAny(&want, end, atEOF)
		}
		state := func(c *cutter, chunk *records.Chunk, end int, err error) string {
			return fmt.Sprint(chunk.Spans(), chunk.Lines, end, err, c.line, c.emptyRows, c.blanks, c.innerBlanks)
		}
		if got, want := state(&fast, &got, gotEnd, gotErr), state(&plain, &want, end, err); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}
