package retry

import (
	"cmp"
	"math/rand/v2"
	"time"
)

const (
	defaultFirst   = 50 * time.Millisecond
	defaultLongest = 2 * time.Second
)

// Backoff gives pauses that double from First up to Longest. Its zero value
// goes from 50 milliseconds to 2 seconds.
type Backoff struct {
	First   time.Duration
	Longest time.Duration
	// Jitter shortens each pause by up to half, at random, so that agents that
	// failed together do not try again together.
	Jitter bool

	failures int
}

// After returns the pause after a number of failures in a row, which is First
// after one. It serves callers that keep the count themselves.
func (b Backoff) After(failures int) time.Duration {
	longest := cmp.Or(b.Longest, defaultLongest)
	pause := cmp.Or(b.First, defaultFirst)
	for ; failures > 1 && pause < longest; failures-- {
		pause *= 2
	}
	pause = min(pause, longest)
	if b.Jitter {
		pause -= rand.N(pause/2 + 1)
	}
	return pause
}

// Next counts a failure, and returns the pause after it.
func (b *Backoff) Next() time.Duration {
	b.failures++
	return b.After(b.failures)
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.failures = 0 }
