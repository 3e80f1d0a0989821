package transmit

import (
	"sync"
	"time"
)

// Watchdog calls Abort if one wait lasts longer than Limit. A nil Watchdog does nothing.
type Watchdog struct {
	Limit time.Duration
	Abort func()

	mu      sync.Mutex
	timer   *time.Timer // nil between waits
	excuses int
}

// Start begins a wait.
func (w *Watchdog) Start() (stop func()) {
	w.change(func() { w.timer = time.AfterFunc(w.Limit, w.Abort) })
	return func() {
		w.change(func() {
			w.timer.Stop()
			w.timer = nil
		})
	}
}

// Excuse holds the clock for work that is not the queue's doing. It then starts anew.
func (w *Watchdog) Excuse() (end func()) {
	w.change(func() { w.excuses++ })
	return func() { w.change(func() { w.excuses-- }) }
}

// change runs under the lock, and then sets the clock to match.
func (w *Watchdog) change(change func()) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	switch {
	case w.timer == nil:
	case w.excuses > 0:
		w.timer.Stop()
	default:
		w.timer.Reset(w.Limit)
	}
}
