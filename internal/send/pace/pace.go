// Package pace holds a sender to its rate, which may vary by the time of day.
package pace

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// BurstsPerSecond bounds a sender with a rate: after a pause it may catch up for this share of a second.
const BurstsPerSecond = 20

// Pacer is for one goroutine. Its zero value sets no limit.
type Pacer struct {
	Rates Rates

	current int64
	limiter *rate.Limiter
}

// Wait returns once the rate allows some more bytes.
func (p *Pacer) Wait(ctx context.Context, bytes int) error {
	for left := bytes; left > 0 && p.isLimited(); left -= p.limiter.Burst() {
		if err := p.limiter.WaitN(ctx, min(left, p.limiter.Burst())); err != nil {
			<-ctx.Done() // it fails only because the context is about to end
			return ctx.Err()
		}
	}
	return nil
}

// isLimited reports whether a rate holds now, and makes the limiter for it.
func (p *Pacer) isLimited() bool {
	now := time.Now()
	if wanted := p.Rates.At(now); wanted != p.current {
		p.current = wanted
		p.limiter = rate.NewLimiter(rate.Limit(wanted), int(max(wanted/BurstsPerSecond, 1)))
		p.limiter.AllowN(now, p.limiter.Burst()) // no burst at the start
	}
	return p.current > 0
}
