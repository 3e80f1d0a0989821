package transmit

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchdogLeavesOutTheTimeThatIsExcused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var aborts atomic.Int64
		w := &Watchdog{Limit: time.Second, Abort: func() { aborts.Add(1) }}
		defer w.Start()()
		end := w.Excuse()
		time.Sleep(time.Minute)
		end()
		for _, want := range []int64{0, 1} {
			time.Sleep(w.Limit * 2 / 3)
			if aborts.Load() != want {
				t.Errorf("it has aborted %d times, want %d", aborts.Load(), want)
			}
		}
	})
}
