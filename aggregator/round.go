package aggregator

import (
	"context"
	"errors"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

// round is a batch of landings that share their syncs. No two have one name.
type round struct {
	transfers []*transfer
	names     map[string]bool
	// isFollowed says that another round is at hand, whose first commit can record this one's outcomes.
	isFollowed bool
}

// addToRound plans a transfer, where that is still to do, and adds it to the round.
func (a *Aggregator) addToRound(ctx context.Context, r *round, t *transfer) error {
	if err := a.checkSigned(t); err != nil {
		return a.refuseOrPostpone(ctx, t, err)
	}
	p := t.Plan
	if p == nil {
		landed, err := a.landedDelta(t)
		if err != nil {
			return a.refuseOrPostpone(ctx, t, err)
		}
		if landed != nil {
			return a.finishAsRepeat(t, landed)
		}
		if p, err = a.prepare(ctx, r, t); err != nil {
			return a.refuseOrPostpone(ctx, t, err)
		}
		if a.isHeldUp() { // a slow Prepare ends the round, in which an earlier file may have failed
			return nil
		}
	}
	if r.names[fold(p.Wanted)] {
		if err := a.finishRound(ctx, r); err != nil || a.isHeldUp() {
			return err
		}
	}
	a.change(t)
	// The operator may have changed the policy to get this very file through.
	hasNewPolicy := t.Waiting != "" && p.Policy != a.options.IfExists
	if hasNewPolicy && p.AppendAt == nil {
		p.unplace()
	}
	t.Plan = p
	t.Waiting = ""
	wasPlaced := p.Name != ""
	if err := a.ensurePlace(ctx, t); err != nil {
		return a.refuseOrPostpone(ctx, t, err)
	}
	if r.names[fold(p.Name)] && !wasPlaced { // its numbered name is another's wanted one
		p.unplace()
		if err := a.finishRound(ctx, r); err != nil {
			return err
		}
		return a.addToRound(ctx, r, t)
	}
	r.names[fold(p.Wanted)] = true
	r.names[fold(p.Name)] = true
	r.transfers = append(r.transfers, t)
	return nil
}

// finishRound records the plans, carries them out, and records that.
func (a *Aggregator) finishRound(ctx context.Context, r *round) error {
	planned := r.transfers
	r.transfers = nil
	isFollowed := r.isFollowed
	r.isFollowed = false
	if err := a.commitAfter(func() error { return a.setAttributes(planned) }); err != nil {
		return err
	}
	hasPartial, err := a.ledger.Get("SELECT 1 FROM transfers WHERE origin IS NOT NULL AND stage = 'incomplete' LIMIT 1", nil, new(int))
	if err != nil {
		return err
	}
	var overtaken []*transfer
	err = a.carryOut(ctx, planned, func(t *transfer, result error) error {
		switch {
		case result == nil:
			if err := a.finish(ctx, t); err != nil || !hasPartial {
				return err
			}
			return a.dropOlderVersions(t)
		case t.Plan.wasOvertaken(result):
			t.Plan.unplace()
			overtaken = append(overtaken, t)
			return nil
		}
		return a.refuseOrPostpone(ctx, t, result)
	})
	if err != nil || (isFollowed && len(overtaken) == 0) {
		return err // the names stay, since a file that wants one must find this landing on record
	}
	clear(r.names)
	if err := a.commit(); err != nil {
		return err
	}
	for _, t := range overtaken {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.addToRound(ctx, r, t); err != nil {
			return err
		}
		if err := a.finishRound(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// carryOut lands planned transfers, and gives each one's result to takeResult. A result that is
// nil is durable only once carryOut has returned, so takeResult must not commit it.
func (a *Aggregator) carryOut(ctx context.Context, planned []*transfer, takeResult func(*transfer, error) error) error {
	if a.options.Destination == nil {
		return a.moveIn(ctx, planned, takeResult)
	}
	for _, t := range planned {
		var result error
		if t.Plan.writes() {
			result = a.deliver(ctx, t)
		}
		if err := takeResult(t, result); err != nil {
			return err
		}
	}
	return nil
}

// wasOvertaken reports whether somebody else has used the name since the plan was made.
func (p *plan) wasOvertaken(result error) bool {
	if fault.Is(result) {
		return false // a file where a folder is needed stays in the way of any name
	}
	return errors.Is(result, errTargetChanged) || (p.Exclusive && errors.Is(result, fs.ErrExist))
}
