package orcfile

import (
	"bytes"
	"io"
	"math"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestBoundsOfLongTextsHoldThem(t *testing.T) {
	letters := rapid.RuneFrom([]rune{'a', 0x7F, 'é', 0xD7FF, 0xFFFF, utf8.MaxRune})
	rapid.Check(t, func(t *rapid.T) {
		start := strings.Repeat(string(letters.Draw(t, "start")), rapid.SampledFrom([]int{0, 255, 341, 1023, 2000}).Draw(t, "length"))
		text := []byte(start + rapid.StringOf(letters).Draw(t, "end"))
		bounds := TextBounds(text, text)
		if bytes.Compare(bounds.Least, text) > 0 || bytes.Compare(bounds.Most, text) < 0 || !utf8.Valid(bounds.Least) || !utf8.Valid(bounds.Most) {
			t.Fatalf("the bounds are %q", bounds)
		}
		if strings.HasPrefix(start, "a") && len(bounds.Most) > longestBound+1 {
			t.Fatalf("the upper bound has %d bytes", len(bounds.Most))
		}
	})
}

func TestAFileHasTheStatisticsOfAllItsStripes(t *testing.T) {
	floats := func(least, most float64) Bounds[float64] { return Bounds[float64]{least, most} }
	decimals := func(least, most int64) Bounds[*big.Int] { return Bounds[*big.Int]{big.NewInt(least), big.NewInt(most)} }
	texts := func(least, most string) Bounds[[]byte] { return TextBounds([]byte(least), []byte(most)) }
	for kind, c := range map[Kind]struct{ first, second, want Statistics }{
		Long:      {Statistics{Integers: Bounds[int64]{3, 9}}, Statistics{Integers: Bounds[int64]{1, 4}}, Statistics{Integers: Bounds[int64]{1, 9}}},
		Timestamp: {Statistics{Integers: Bounds[int64]{-9, -8}}, Statistics{Integers: Bounds[int64]{-4, -2}}, Statistics{Integers: Bounds[int64]{-9, -2}}},
		Double:    {Statistics{Floats: floats(math.NaN(), math.NaN())}, Statistics{Floats: floats(1, 2), Sum: 3}, Statistics{Floats: floats(1, math.NaN()), Sum: 3}},
		Decimal:   {Statistics{Decimals: decimals(-5, 900)}, Statistics{Decimals: decimals(7, 1000)}, Statistics{Decimals: decimals(-5, 1000)}},
		String:    {Statistics{Texts: texts("", "b"), Total: 1}, Statistics{Texts: texts("c", "é"), Total: 3}, Statistics{Texts: texts("", "é"), Total: 4}},
		Boolean:   {Statistics{Total: 1}, Statistics{Total: 2}, Statistics{Total: 3}},
		Binary:    {Statistics{Total: 1}, Statistics{Total: 2}, Statistics{Total: 3}},
	} {
		complete := func(s Statistics, count uint64, hasNull bool) Statistics {
			s.Kind, s.Count, s.HasNull = kind, count, hasNull
			if kind == Decimal {
				s.Scale = 2
			}
			return s
		}
		types := []Type{{Kind: kind, Scale: 2}}
		written := NewTailWriter(types)
		nulls := complete(Statistics{}, 0, true)
		stripes := []Statistics{nulls, complete(c.first, 2, false), nulls, complete(c.second, 2, false)}
		for i, statistics := range stripes {
			written.Add(Summary{Stripe{Offset: uint64(len(Magic) + i), FooterSize: 1, Rows: 2}, []Statistics{statistics}})
		}
		file := Magic + "1234" + string(written.Encode())
		tail, err := ReadTail(io.NewSectionReader(strings.NewReader(file), 0, int64(len(file))))
		if err != nil {
			t.Fatal(err)
		}
		summaries, err := tail.ReadSummaries()
		if err != nil {
			t.Fatal(err)
		}
		adopted := NewTailWriter(types)
		for _, summary := range summaries {
			adopted.Add(summary)
		}
		if !bytes.Equal(adopted.totals[0].encode(), complete(c.want, 4, true).encode()) || !bytes.Equal(adopted.Encode(), written.Encode()) {
			t.Errorf("kind %d: got %+v", kind, adopted.totals[0])
		}
	}
}
