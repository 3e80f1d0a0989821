package moment

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestWhatPeopleType(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 30, 9, 30, 0, 0, oslo) // the clocks went forward the day before
	for text, want := range map[string]string{
		"now": "03-30 07:30", "12h": "03-29 19:30", "-90m": "03-30 06:00", "1d12h": "03-28 19:30", " 2 Days ago": "03-28 07:30", "1.5h": "03-30 06:00", "1w": "03-23 07:30",
		"06:00": "03-30 04:00", "22:00": "03-29 20:00", "6pm": "03-29 16:00", "6:00 UTC": "03-30 06:00", "yesterday 18:00": "03-29 16:00",
		"today": "03-29 22:00 to 03-30 22:00", "yesterday": "03-28 23:00 to 03-29 22:00", "2026-1-31": "01-30 23:00 to 01-31 23:00", "2026-02": "01-31 23:00 to 02-28 23:00",
		"2026-01-31 18:00": "01-31 17:00", "2026-01-31T18:00:00.12Z": "01-31 18:00", "2026-01-31 18:00:00 -05:00": "01-31 23:00", "2026-01-31t18:00+0200": "01-31 16:00",
		"": "", "12": "", "5ms": "", "01/02/2026": "", "2026-02-30": "", "25:00": "", "2026-01-31 18:00 CET": "", "last night": "",
	} {
		got := ""
		if span, err := Parse(text, now); err == nil {
			got = span.Start.UTC().Format("01-02 15:04")
			if !span.End.Equal(span.Start) {
				got += " to " + span.End.UTC().Format("01-02 15:04")
			}
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
