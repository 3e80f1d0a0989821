package records_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format/records"
)

func TestMarksFindWhatALoopDoes(t *testing.T) {
	var marks records.Marks // its memory is used again, as in a parser
	rapid.Check(t, func(t *rapid.T) {
		text := make([]byte, 0, 400)
		for _, b := range rapid.SliceOfN(rapid.SampledFrom([]byte("\x00\x01 !,-a\x80\xa0\xac\xff")), 0, 30).Draw(t, "bytes") {
			for range rapid.SampledFrom([]int{1, 1, 2, 7, 70}).Draw(t, "times") {
				text = append(text, b)
			}
		}
		wanted := rapid.SampledFrom([]byte{0, ','}).Draw(t, "wanted")
		ignored := rapid.SampledFrom([]byte{0, ' '}).Draw(t, "ignored")
		marks.Find(text, wanted, ignored)
		end := rapid.IntRange(0, len(text)).Draw(t, "end")
		next := end
		for at := end; at >= 0; at-- {
			if at < end && text[at]|ignored == wanted|ignored {
				next = at
			}
			if got := marks.Next(uint32(at), uint32(end)); int(got) != next {
				t.Fatalf("from %d: got %d, want %d", at, got, next)
			}
		}
	})
}
