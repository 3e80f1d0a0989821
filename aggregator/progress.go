package aggregator

import "context"

func (p *landingProgress) hold(behind string, ids ...string) {
	if p.held == nil {
		p.held = map[string][]string{}
	}
	p.held[behind] = append(p.held[behind], ids...)
}

func (p *landingProgress) release(behind string) {
	if len(p.held[behind]) > 0 {
		p.released = append(p.released, behind)
	}
}

// landReleased tries the transfers behind one thing that has ended. Once one is held
// back there again, those after it would be too.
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
