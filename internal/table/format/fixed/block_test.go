package fixed_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

// Text in UTF-8 is read column by column, and text in EBCDIC value by value.
func TestUTF8GivesTheRowsThatEBCDICDoes(t *testing.T) {
	values := rapid.SampledFrom([]string{"", "7", "-12", "3.5", "1250", "20240229", "a b", "NA", "*x*", "\x007\x00", "é", "åø ß"})
	rapid.Check(t, func(t *rapid.T) {
		schema := "filler: true\nheader-rows: 0\nunits: characters\nrecord-separator: '\\n'\ncolumns:\n"
		widths := rapid.SliceOfN(rapid.SampledFrom([]int{8, 9, 17, 56, 57, 70}), 1, 4).Draw(t, "widths")
		gap := rapid.IntRange(0, 1).Draw(t, "gap")
		start := 0
		for i, width := range widths {
			kind := rapid.SampledFrom([]string{"string", "string, pad: '*'", "string, null-if: NA", "integer", "decimal, scale: 2", "float, null-if: NA", "date"})
			schema += fmt.Sprintf("  - {name: c%d, start: %d, width: %d, type: %s}\n", i, start+gap, width-gap, kind.Draw(t, "type"))
			start += width
		}
		var lines strings.Builder
		for range rapid.IntRange(1, 12).Draw(t, "lines") {
			line := ""
			for _, width := range widths {
				value := values.Draw(t, "value")
				line += fmt.Sprintf("%-*s", width, strings.Repeat(" ", rapid.IntRange(0, width-len(value)).Draw(t, "indent"))+value)
			}
			if rapid.Bool().Draw(t, "is trimmed") {
				line = strings.TrimRight(line, " ")
			}
			lines.WriteString(line + rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\n\n", "\n  \r\n", "\n\r"}).Draw(t, "end"))
		}
		text := strings.Repeat(lines.String(), rapid.SampledFrom([]int{2, 130}).Draw(t, "times"))
		ebcdic, err := charmap.CodePage037.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		got := formattest.Convert(t, "a.txt", schema, text)
		latin, err := charmap.ISO8859_1.NewEncoder().String(text) // only its lines of ASCII go column by column
		if err != nil {
			t.Fatal(err)
		}
		if inLatin := formattest.Convert(t, "a.txt", "encoding: ISO-8859-1\n"+schema, latin); !reflect.DeepEqual(got, inLatin) {
			t.Fatalf("got %.500q\nbut %.500q in Latin-1", fmt.Sprint(got), fmt.Sprint(inLatin))
		}
		want := formattest.Convert(t, "a.txt", "encoding: IBM037\n"+schema, ebcdic)
		if got.Refusal != "" || !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %.500q\nwant %.500q", fmt.Sprint(got), fmt.Sprint(want))
		}
	})
}

func TestALineOfSpacesAndTabsIsBlankInEveryEncoding(t *testing.T) {
	const schema = "header-rows: 0\nrecord-separator: '\\n'\ncolumns:\n  - {name: c, start: 0, width: 4, type: string}\n"
	want := formattest.Convert(t, "a.txt", schema, "abcd\nefgh\n")
	for name, page := range map[string]*charmap.Charmap{"ISO-8859-1": charmap.ISO8859_1, "IBM037": charmap.CodePage037} {
		text, err := page.NewEncoder().String("abcd\n \t \nefgh\n")
		if err != nil {
			t.Fatal(err)
		}
		if got := formattest.Convert(t, "a.txt", "encoding: "+name+"\n"+schema, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
