package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// landingProgress lets Land pass over postponed transfers until they are due.
type landingProgress struct {
	tried   cursor
	cause   error // why the last postponed transfer could not land
	backoff retry.Backoff
	pause   time.Duration // between the last failure and retryAt
	retryAt time.Time
	// held has the ids of the transfers before tried that are held back, in their order, by what
	// they are behind. released has those of its keys that have ended since.
	held     map[string][]string
	released []string
}

// round is a batch of landings that share their syncs. No two have one name.
type round struct {
	transfers []*transfer
	names     map[string]bool
}

// Postponed says why a whole transfer is waiting to land, if one is. A later Land
// tries again.
func (a *Aggregator) Postponed() error { return a.landing.cause }

// Land syncs, then verifies and lands every transfer that is whole, including those that
// Options.Meanwhile completes.
func (a *Aggregator) Land(ctx context.Context) error {
	if a.isInTurn() {
		return errors.New("Land was called from Options.Meanwhile")
	}
	if err := a.Sync(); err != nil {
		return err
	}
	a.turns.last = time.Now()
	defer func() { a.room.forLanding = 0 }()
	if a.landing.cause == nil {
		a.landing.backoff.Reset()
	}
	a.landing.restartIfDue()
	for !a.isHeldUp() {
		isDone, err := a.landNext(ctx)
		if err != nil {
			return err
		}
		if isDone {
			break
		}
	}
	if a.landing.cause == nil && len(a.landing.held) == 0 {
		a.room.largestWhole = 0
	}
	a.removeWitness()
	return nil
}

// landNext lands some of the transfers that were released or not tried yet, unless there is none.
func (a *Aggregator) landNext(ctx context.Context) (isDone bool, err error) {
	if len(a.landing.released) > 0 {
		return false, a.landReleased(ctx)
	}
	ids, err := a.ledger.idsAfter(&a.landing.tried, complete, math.MaxInt64)
	if err != nil || len(ids) == 0 {
		return true, err
	}
	// An endless flow of new files must not keep a postponed one from its next try.
	if a.landing.restartIfDue() {
		return false, nil
	}
	a.stager.awaitDigests()
	return false, a.landPage(ctx, ids)
}

// restartIfDue has all whole transfers tried again, if it is time for a postponed one.
func (p *landingProgress) restartIfDue() bool {
	isDue := p.cause != nil && time.Now().After(p.retryAt)
	if isDue {
		*p = landingProgress{backoff: p.backoff}
	}
	return isDue
}

// isHeldUp keeps appended files in order.
func (a *Aggregator) isHeldUp() bool { return a.landing.cause != nil && a.options.IfExists == Append }

func (a *Aggregator) landPage(ctx context.Context, ids []string) error {
	r := &round{names: map[string]bool{}}
	for _, id := range ids {
		if a.isHeldUp() {
			break
		}
		t, err := a.find(id)
		if err == nil && t != nil && t.stage == complete {
			err = a.enter(ctx, r, t)
		}
		// A Destination is slow, so each of its files is recorded at once.
		if err == nil && a.options.Destination != nil {
			err = a.finishRound(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return a.finishRound(ctx, r)
}

// enter plans a transfer, where that is still to do, and adds it to the round.
func (a *Aggregator) enter(ctx context.Context, r *round, t *transfer) error {
	p := t.Plan
	if p == nil {
		var err error
		if p, err = a.prepare(ctx, r, t); err != nil {
			return a.fail(ctx, t, err)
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
	if t.Waiting != "" && p.Policy != a.options.IfExists && p.AppendAt == nil {
		p.unplace() // the operator has changed the policy, maybe to get this file through
	}
	t.Plan = p
	t.Waiting = ""
	wasPlaced := p.Name != ""
	if err := a.settlePlace(ctx, t); err != nil {
		return a.fail(ctx, t, err)
	}
	if r.names[fold(p.Name)] && !wasPlaced { // its numbered name is another's wanted one
		p.unplace()
		if err := a.finishRound(ctx, r); err != nil {
			return err
		}
		return a.enter(ctx, r, t)
	}
	r.names[fold(p.Wanted)] = true
	r.names[fold(p.Name)] = true
	r.transfers = append(r.transfers, t)
	return nil
}

// fail sets a transfer aside if the error is its own fault, and else postpones it.
func (a *Aggregator) fail(ctx context.Context, t *transfer, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, is := errors.AsType[turnError](cause); is {
		return failure.cause
	}
	if code := fault.CodeOf(cause); code != "" {
		return a.setAside(t, a.withReason(t.outcome(refusalKind(code)), code, cause.Error()))
	}
	if errors.Is(cause, errDataLost) && t.stage == complete {
		// The loss may be only that of a converted copy, which the next try makes anew.
		if err := a.audit(t); err != nil {
			return ignore(err, errDataLost)
		}
	}
	if t.stage != complete {
		return nil
	}
	a.change(t)
	t.Waiting = cause.Error()
	t.WaitingCode = fault.Postponed
	if t.Plan != nil {
		t.Plan.Version = t.contentVersion()
	}
	progress := &a.landing
	if held, is := errors.AsType[heldBack](cause); is {
		t.WaitingCode = fault.HeldBack
		progress.hold(held.behind, t.Head.TransferID)
		return nil
	}
	if progress.cause == nil {
		progress.pause = progress.backoff.Next()
	}
	progress.cause = fmt.Errorf("%q: %w", t.Head.TargetName, cause)
	progress.retryAt = time.Now().Add(progress.pause)
	return nil
}

// finishRound records the plans, carries them out, and records that.
func (a *Aggregator) finishRound(ctx context.Context, r *round) error {
	planned := r.transfers
	r.transfers = nil
	clear(r.names)
	if err := a.commitAfter(func() error { return a.dress(planned) }); err != nil {
		return err
	}
	hasPartial, err := a.ledger.Get("SELECT 1 FROM transfers WHERE origin IS NOT NULL AND stage = 'incomplete' LIMIT 1", nil, new(int))
	if err != nil {
		return err
	}
	var overtaken []*transfer
	err = a.carryOut(ctx, planned, func(t *transfer, result error) error {
		switch {
		case result == nil && hasPartial:
			return cmp.Or(a.finish(ctx, t), a.dropOlderVersions(t))
		case result == nil:
			return a.finish(ctx, t)
		case t.Plan.wasOvertaken(result):
			t.Plan.unplace()
			overtaken = append(overtaken, t)
			return nil
		}
		return a.fail(ctx, t, result)
	})
	if err != nil {
		return err
	}
	if err := a.commit(); err != nil {
		return err
	}
	for _, t := range overtaken {
		if err := errors.Join(ctx.Err(), a.enter(ctx, r, t)); err != nil {
			return err
		}
		if err := a.finishRound(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// carryOut gives each transfer's own result to settle, which must commit nothing. Once
// it has returned, the results that were nil are durable.
func (a *Aggregator) carryOut(ctx context.Context, planned []*transfer, settle func(*transfer, error) error) error {
	if a.options.Destination == nil {
		return a.moveIn(ctx, planned, settle)
	}
	for _, t := range planned {
		var result error
		if t.Plan.writes() {
			result = a.deliver(ctx, t)
		}
		if err := settle(t, result); err != nil {
			return err
		}
	}
	return nil
}

func (a *Aggregator) deliver(ctx context.Context, t *transfer) error {
	if _, err := a.checkContent(t); err != nil {
		return err
	}
	if err := a.checkReplaceable(ctx, t); err != nil {
		return err
	}
	file := a.file(t)
	file.KeyID = t.KeyID
	file.IsKept = t.source().Kept
	file.Limit = t.limit()
	file.FolderLimits = t.folderLimits()
	file.Details = map[string]string{}
	maps.Copy(file.Details, t.Plan.Details)
	exclusive := t.Plan.Exclusive
	err := a.callDestination(ctx, t, func() error { return a.options.Destination.Deliver(ctx, file, exclusive) })
	// A file that was removed meanwhile was read to its end. One that was altered was not.
	if err != nil || versionOf(file.path()) != "" {
		_, lost := a.checkContent(t)
		err = cmp.Or(lost, err)
	}
	if err == nil {
		t.Plan.Details = file.Details
		t.Plan.Shortfall = file.Shortfall
	}
	return err
}

func (a *Aggregator) finish(ctx context.Context, t *transfer) error {
	a.findLandedVersion(ctx, t)
	a.change(t)
	t.stage = finished
	t.touched = a.ledger.now()
	if t.KeyID != "" && t.Head.StartTime.After(time.Now()) {
		// Its pieces pass for fresh until Retain after their StartTime.
		t.touched = t.Head.StartTime.UnixNano()
	}
	if t.Plan.Rewritten || !a.isRenamed(t) {
		a.release(t)
	}
	return cmp.Or(
		a.ledger.dropPieces(t, rememberedPieces), a.recordLanding(t), a.recordAppend(t),
		a.stopAwaiting(t.Head.TransferID), a.ledger.closeRefusalsOf(t), a.announce(a.finalOutcome(t)),
	)
}

// wasOvertaken reports whether somebody else has used the name between the plan and the deed.
func (p *plan) wasOvertaken(result error) bool {
	if fault.Is(result) {
		return false // a file where a folder is needed stays in the way of any name
	}
	return errors.Is(result, errTargetChanged) || (p.Exclusive && errors.Is(result, fs.ErrExist))
}
