package aggregator

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
)

// landingProgress lets Land pass over postponed transfers until they are due.
type landingProgress struct {
	tried   cursor // the last whole transfer that was tried
	cause   error  // why the last postponed transfer could not land
	backoff retry.Backoff
	pause   time.Duration // between the last failure and retryAt
	retryAt time.Time
	// held has the ids of the tried transfers that are held back, in order. Its keys are what
	// they wait for: see heldBack. released lists the keys that have ended since.
	held     map[string][]string
	released []string
}

// restartIfDue has all whole transfers tried again, if it is time for a postponed one.
func (p *landingProgress) restartIfDue() bool {
	isDue := p.cause != nil && time.Now().After(p.retryAt)
	if isDue {
		*p = landingProgress{backoff: p.backoff}
	}
	return isDue
}

// hold notes that transfers must wait for a name to be read, or for a transfer to land.
func (p *landingProgress) hold(behind string, ids ...string) {
	if p.held == nil {
		p.held = map[string][]string{}
	}
	p.held[behind] = append(p.held[behind], ids...)
}

// release has the transfers that wait for something tried again.
func (p *landingProgress) release(behind string) {
	if len(p.held[behind]) > 0 {
		p.released = append(p.released, behind)
	}
}

// landReleased tries, in order, the transfers that waited for one thing which has ended. If one
// has to wait for the same thing again, the rest wait behind it without a try.
func (a *Aggregator) landReleased(ctx context.Context) error {
	progress := &a.landing
	behind := progress.released[0]
	progress.released = progress.released[1:]
	ids := progress.held[behind]
	delete(progress.held, behind)
	a.stager.awaitDigests()
	for i := range ids {
		if err := a.landPage(ctx, ids[i:i+1]); err != nil {
			return err
		}
		if len(progress.held[behind]) > 0 {
			progress.hold(behind, ids[i+1:]...)
			return nil
		}
	}
	return nil
}
