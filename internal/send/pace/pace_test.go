package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func rates(t *testing.T, usual int64, periods ...string) Rates {
	r := Rates{Usual: usual}
	for _, text := range periods {
		p, err := ParsePeriod(text)
		if err != nil {
			t.Fatal(text, err)
		}
		r.Periods = append(r.Periods, p)
	}
	return r
}

func TestTheFirstPeriodThatHoldsGivesTheRate(t *testing.T) {
	r := rates(t, 9, "Mon-Fri 08:00-18:00 Europe/Oslo = 2", "fri, sat 22:00-6:00 UTC=unlimited", "sun 00:00-24:00 UTC=5/s")
	for at, want := range map[string]int64{
		"2026-01-05 06:59:59": 9, "2026-01-05 07:00:00": 2, "2026-01-05 17:00:00": 9, // a Monday
		"2026-07-06 06:00:00": 2,                                                     // in summer time
		"2026-01-09 05:00:00": 9, "2026-01-09 22:00:00": 0, "2026-01-10 05:59:59": 0, // from Friday on
		"2026-01-11 05:00:00": 0, "2026-01-11 23:59:59": 5, "2026-01-12 00:00:00": 9,
	} {
		instant, _ := time.Parse(time.DateTime, at)
		if got := r.At(instant); got != want {
			t.Errorf("at %s the rate is %d, want %d", at, got, want)
		}
	}
	if r.Lowest() != 2 || rates(t, 0, "8:00-9:00=7").Lowest() != 7 || rates(t, 0).Lowest() != 0 {
		t.Error("the lowest rate is wrong")
	}
}

func TestAWrongPeriodIsRefused(t *testing.T) {
	for _, text := range []string{"2MB", "8-18=2MB", "08:00-18:00", "08:00-18:00=0", "08:00-18:00=", "mo 08:00-18:00=2MB", "08:00-18:00 Oslo=2MB"} {
		if _, err := ParsePeriod(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

func TestTheRateChangesInTheMiddleOfAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts at midnight
		pacer := Pacer{Rates: rates(t, 1000, "00:00-00:01 UTC=100")}
		began := time.Now()
		err := pacer.Wait(t.Context(), 60*100+10*1000)
		if took := time.Since(began); err != nil || took.Round(time.Second) != 70*time.Second {
			t.Errorf("it took %v: %v", took, err)
		}
	})
}
