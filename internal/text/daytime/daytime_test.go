package daytime

import (
	"fmt"
	"testing"
	"time"
)

func TestDays(t *testing.T) {
	for text, want := range map[string]string{"Mon": "[Monday]", "fri-mon": "[Friday Saturday Sunday Monday]", " tues - wed": "[Tuesday Wednesday]", "m": "[]", "mon-": "[]"} {
		days, err := ParseDays(text)
		if fmt.Sprint(days) != want || (err == nil) != (want != "[]") {
			t.Errorf("%q gives %v and %v", text, days, err)
		}
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]time.Duration{"6:00": 6 * time.Hour, "23:59:59": Day - time.Second, "25:00": 0, "6": 0} {
		if got, err := ParseTime(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q gives %v and %v", text, got, err)
		}
	}
}
