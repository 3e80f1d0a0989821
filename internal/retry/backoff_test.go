package retry_test

import (
	"math"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
)

func TestBackoffDoublesUpToTheLongest(t *testing.T) {
	backoff := retry.Backoff{First: time.Second, Longest: 5 * time.Second}
	for range 2 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			if got := backoff.Next(); got != seconds*time.Second {
				t.Errorf("got %v, want %v", got, seconds*time.Second)
			}
		}
		backoff.Reset()
	}
	if got := backoff.After(math.MaxInt); got != backoff.Longest {
		t.Errorf("after very many failures the pause is %v", got)
	}
}

func TestJitterTakesAtMostHalf(t *testing.T) {
	backoff := retry.Backoff{First: time.Second, Longest: time.Minute, Jitter: true}
	seen := map[time.Duration]bool{}
	for range 100 {
		pause := backoff.After(3)
		seen[pause] = true
		if pause < 2*time.Second || pause > 4*time.Second {
			t.Fatalf("the pause is %v", pause)
		}
	}
	if len(seen) == 1 {
		t.Error("the pauses are all alike")
	}
}
