package datepattern

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

func compile(t rapid.TB, source string) *Pattern {
	pattern, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return pattern
}

func TestPatternsAreReadAsWritten(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ pattern, text, want string }{
		{"mm:HH dd/MM/yyyy", "05:10 03/02/2026", "2026-02-03T10:05:00+01:00"},
		{"HH MM/dd/yyyy", "10 02/03/2026", "2026-02-03T10:00:00+01:00"},
		{"%M:%H %d/%m/%Y", "05:10 03/02/2026", "2026-02-03T10:05:00+01:00"},
		{"hh:mm dd/mm/yyyy", "10:05 03/02/2026", "2026-02-03T10:05:00+01:00"},
		{"YYYYMMDDHHMMSSSS", "", `"YYYYMMDDHHMMSSSS" is not understood from "SSSS"`},
		{"YYYYMMDDHHMMSS.SS", "20260203100501.25", "2026-02-03T10:05:01.25+01:00"},
		{"yyyy/MM/dd/HH/MMdd", "2026/02/03/10/0203", "2026-02-03T10:00:00+01:00"},
		{"MMM  d yyyy", "Feb  3 2026", "2026-02-03T00:00:00+01:00"},
		{"Mddyyyy", "2032026", "2026-02-03T00:00:00+01:00"},
		{"ssSSSyyyy", "012502026", "2026-01-01T00:00:01.25+01:00"},
		{"2/1/2006", "3/2/2026", "2026-02-03T00:00:00+01:00"},
		{"yyyy/MM/yyyyMMdd", "2026/02/20260203", "2026-02-03T00:00:00+01:00"},
		{"yyyy/MM/yyyyMMdd", "2026/01/20260203", "does not fit"},
		{"EEE d MMM yyyy HH:mm z", "Sun 25 Oct 2026 02:30 CEST", "2026-10-25T02:30:00+02:00"},
		{"yyyy z", "2026 GMT", "2026-01-01T00:00:00Z"},
		{"yyyy z", "2026 CST", "has the zone CST"},
		{"dd/MM/yyyy", "30/02/2026", "is not in the calendar"},
		{"yyy", "", `"yyy" is not understood`},
		{"'text'", "", `"'text'" has no field`},
	} {
		var got time.Time
		pattern, err := Compile(c.pattern)
		if err == nil {
			got, err = pattern.Time(c.text, oslo)
		}
		outcome := got.Format(time.RFC3339Nano)
		if err != nil {
			outcome = err.Error()
		}
		if !strings.HasPrefix(outcome, c.want) {
			t.Errorf("%q under %s gives %s, want %s", c.text, c.pattern, outcome, c.want)
		}
	}
}

func TestFieldsInAnyOrderReadWhatTheyWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := []string{"yyyy", rapid.SampledFrom([]string{"MM", "M", "MMM", "MMMM"}).Draw(t, "month"), "dd", "EEE", "H", "mm", "ss", "SSSSSS", "XXX"}
		pattern := compile(t, strings.Join(rapid.Permutation(fields).Draw(t, "order"), "_"))
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 48).Draw(t, "zone"))
		want := time.UnixMicro(rapid.Int64Range(-6e16, 2e17).Draw(t, "time")).In(zone)
		got, err := pattern.Time(pattern.Format(want), time.UTC)
		if err != nil || !got.Equal(want) {
			t.Fatalf("%s under %s gives %s (%v)", want, pattern, got, err)
		}
	})
}
