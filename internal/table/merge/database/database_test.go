package database

import (
	"strings"
	"testing"
)

func TestNumberFitsOnlyIfItStaysAsItIs(t *testing.T) {
	for _, c := range []struct {
		column       Column
		fits, breaks string
	}{
		{Column{Family: IntegerFamily, Bits: 16}, "0 -32768 12.00 1.5e1", "32768 1.5 007 1e99999999"},
		{Column{Family: DecimalFamily, WholeDigits: 2, FractionDigits: 1}, "-99.9 1.50 0.0 .5", "100 1.55 01.5"},
		{Column{Family: FloatFamily, Bits: 32}, "0.1 16777216", "16777217 1e40"},
		{Column{Family: FloatFamily, Bits: 64}, "0.30000000000000004 1e300", "9007199254740993"},
	} {
		for texts, wantsFit := range map[string]bool{c.fits: true, c.breaks: false} {
			for text := range strings.FieldsSeq(texts) {
				n, isNumber := ParseNumber(text)
				if err := c.column.FitNumber(n, []byte(text)); !isNumber || (err == nil) != wantsFit {
					t.Errorf("%s in %+v: got %v, %v", text, c.column, isNumber, err)
				}
			}
		}
	}
	for _, text := range []string{"", ".", "1,5", "1e", "--1", "0x10", "NaN"} {
		if _, isNumber := ParseNumber(text); isNumber {
			t.Errorf("%q passes for a number", text)
		}
	}
}

func TestRanksSortAsTheirValues(t *testing.T) {
	for kind, rising := range map[string][]string{
		"number": {"-10", "-9.5", "0", "009", " 10", "99999999999999999998", "99999999999999999999"},
		"time":   {"1969-12-31", "2004-10-31T02:30:00+02:00", "2004-10-31T02:10:00+0100", "2004/10/31 02:00", "2004-10-31 02:00:00.5Z"},
	} {
		previous := OrderRank("")
		for _, text := range rising {
			if OrderKind(text) != kind || OrderRank(text) <= previous {
				t.Errorf("%q is a %q of the rank %s, after %s", text, OrderKind(text), OrderRank(text), previous)
			}
			previous = OrderRank(text)
		}
	}
	for _, text := range []string{"12/31/2004", "2004-02-30", "v2", "1e3"} {
		if kind := OrderKind(text); kind != "" {
			t.Errorf("%q passes for a %s", text, kind)
		}
	}
}
