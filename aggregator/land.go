package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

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
	a.removeMarker()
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

// isHeldUp reports whether a postponed file stops all after it, as it must under Append.
func (a *Aggregator) isHeldUp() bool { return a.landing.cause != nil && a.options.IfExists == Append }

func (a *Aggregator) landPage(ctx context.Context, ids []string) error {
	r := &round{names: map[string]bool{}}
	next := a.newLookout()
	defer next.advance(ctx, nil)
	for i, id := range ids {
		if a.isHeldUp() {
			break
		}
		next.advance(ctx, ids[i:])
		t, err := a.find(id)
		if err == nil && t != nil && t.stage == complete {
			err = a.addToRound(ctx, r, t)
		}
		// Each file of a Destination is recorded before the next is delivered, so a crash repeats at most one.
		if err == nil && a.options.Destination != nil {
			r.isFollowed = next.seesAnother()
			err = a.finishRound(ctx, r)
		}
		if a.options.Destination != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return cmp.Or(a.Sync(), err) // the last upload may be yet to record, and a stop must not repeat it
		}
		if err != nil {
			return err
		}
	}
	return a.finishRound(ctx, r)
}

// refuseOrPostpone sets a transfer aside if the error is its own fault, and else postpones it.
func (a *Aggregator) refuseOrPostpone(ctx context.Context, t *transfer, cause error) error {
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
		t.WaitingCode = cmp.Or(held.code, fault.HeldBack)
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

// finish records that a transfer has landed or was skipped.
func (a *Aggregator) finish(ctx context.Context, t *transfer) error {
	a.findLandedVersion(ctx, t)
	a.change(t)
	t.stage = finished
	t.touched = a.ledger.now()
	if t.KeyID != "" && t.Head.StartTime.After(time.Now()) {
		// The sender's clock is ahead. A replay would be taken until Retain after the
		// StartTime, so the id must be remembered for that long.
		t.touched = t.Head.StartTime.UnixNano()
	}
	if t.Plan.Rewritten || !a.isRenamed(t) {
		a.removeFiles(t)
	}
	if err := a.ledger.dropPieces(t, rememberedPieces); err != nil {
		return err
	}
	if err := a.recordLanding(t); err != nil {
		return err
	}
	if err := a.recordAppend(t); err != nil {
		return err
	}
	if err := a.stopAwaiting(t.Head.TransferID); err != nil {
		return err
	}
	a.releaseDeltasOf(t)
	if err := a.ledger.closeRefusalsOf(t); err != nil {
		return err
	}
	return a.addOutcome(a.finalOutcome(t))
}
