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

// Text in ASCII is read column by column, and text in EBCDIC value by value.
func TestASCIIGivesTheRowsThatEBCDICDoes(t *testing.T) {
	values := rapid.SampledFrom([]string{"", "7", "-12", "3.5", "1250", "20240229", "a b", "NA", "*x*", "\x007\x00", "é"})
	rapid.Check(t, func(t *rapid.T) {
		schema := "header-rows: 0\nunits: characters\nrecord-separator: '\\n'\ncolumns:\n"
		widths := rapid.SliceOfN(rapid.SampledFrom([]int{8, 9, 17, 56, 57, 70}), 1, 4).Draw(t, "widths")
		start := 0
		for i, width := range widths {
			kind := rapid.SampledFrom([]string{"string", "string, pad: '*'", "string, null-if: NA", "integer", "decimal, scale: 2", "float, null-if: NA", "date"})
			schema += fmt.Sprintf("  - {name: c%d, start: %d, width: %d, type: %s}\n", i, start, width, kind.Draw(t, "type"))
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
			lines.WriteString(line + "\n")
		}
		text := strings.Repeat(lines.String(), rapid.SampledFrom([]int{2, 260}).Draw(t, "times"))
		ebcdic, err := charmap.CodePage037.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		got := formattest.Convert(t, "a.txt", schema, text)
		want := formattest.Convert(t, "a.txt", "encoding: IBM037\n"+schema, ebcdic)
		if got.Refusal != "" || !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %.500q\nwant %.500q", fmt.Sprint(got), fmt.Sprint(want))
		}
	})
}
