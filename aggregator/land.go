package aggregator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/durable"
)

const (
	firstRetry   = 200 * time.Millisecond
	longestRetry = 10 * time.Second
)

// landingProgress lets Land pass over postponed transfers until they are due.
type landingProgress struct {
	tried   cursor
	cause   error // why the last postponed transfer could not land
	pause   time.Duration
	retryAt time.Time
}

// round is a batch of landings that share their syncs. No two have one name.
type round struct {
	transfers []*transfer
	names     map[string]bool
}

// Postponed says why a whole transfer is waiting to land, if one is. A later Land
// tries again.
func (a *Aggregator) Postponed() error { return a.landing.cause }

// Land syncs, then verifies and lands every transfer that is whole.
func (a *Aggregator) Land(ctx context.Context) error {
	if err := a.Sync(); err != nil {
		return err
	}
	progress := &a.landing
	if progress.cause == nil {
		progress.pause = 0
	} else if time.Now().After(progress.retryAt) {
		progress.tried, progress.cause = cursor{}, nil
	}
	for !a.isHeldUp() {
		ids, err := a.ledger.idsAfter(&progress.tried, complete, math.MaxInt64)
		if err != nil || len(ids) == 0 {
			return err
		}
		a.stager.awaitDigests()
		if err := a.landPage(ctx, ids); err != nil {
			return err
		}
	}
	return nil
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
		if err == nil {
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
		if p, err = a.prepare(ctx, t); err != nil {
			return a.fail(ctx, t, err)
		}
	}
	if r.names[strings.ToLower(p.Wanted)] {
		if err := a.finishRound(ctx, r); err != nil || a.isHeldUp() {
			return err
		}
	}
	a.change(t)
	t.Plan, t.Waiting = p, ""
	if err := a.settlePlace(ctx, t); err != nil {
		return a.fail(ctx, t, err)
	}
	r.names[strings.ToLower(p.Wanted)], r.names[strings.ToLower(p.Name)] = true, true
	r.transfers = append(r.transfers, t)
	return nil
}

// fail sets a transfer aside if the error is its own fault, and else postpones it.
func (a *Aggregator) fail(ctx context.Context, t *transfer, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refused, is := errors.AsType[*refusal](cause); is {
		return a.setAside(t, t.outcome(refused.kind, refused.Error()))
	}
	a.change(t)
	t.Waiting = cause.Error()
	progress := &a.landing
	if progress.cause == nil {
		progress.pause = min(max(2*progress.pause, firstRetry), longestRetry)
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
	results, err := a.carryOut(ctx, planned)
	if err != nil {
		return err
	}
	var overtaken []*transfer
	for i, t := range planned {
		switch result := results[i]; {
		case result == nil:
			err = a.finish(t)
		case errors.Is(result, fs.ErrExist) && t.Plan.Exclusive || errors.Is(result, errTargetChanged):
			t.Plan.Name = ""
			overtaken = append(overtaken, t)
		default:
			err = a.fail(ctx, t, result)
		}
		if err != nil {
			return err
		}
	}
	if err := a.commit(); err != nil {
		return err
	}
	// Somebody else used the name between the plan and the deed.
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

// dress gives files their times and modes before they get their names, durably.
func (a *Aggregator) dress(planned []*transfer) error {
	var paths []string
	hasNewFiles := false
	for _, t := range planned {
		hasNewFiles = hasNewFiles || t.Plan.Rewritten
		if a.options.Destination != nil || t.Plan.Skipped || t.Plan.AppendAt != nil || t.Head.IsFolder() {
			continue
		}
		path := a.file(t).path()
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue // it landed just before a crash
		}
		_ = os.Chtimes(path, time.Time{}, t.Head.ModTime) // shares refuse times
		a.setAccess(t, func(owner, group int) error { return os.Chown(path, owner, group) },
			func(mode fs.FileMode) error { return os.Chmod(path, mode) })
		paths = append(paths, path)
	}
	// The content is synced already, so a mode that shuts us out costs little.
	if err := ignore(durable.SyncFiles(durable.Paths{}, paths), fs.ErrPermission); err != nil || !hasNewFiles {
		return err
	}
	return durable.SyncFolder(a.stagingFolder())
}

func (a *Aggregator) setAccess(t *transfer, chown func(owner, group int) error, chmod func(fs.FileMode) error) {
	warn := func(what string, err error) {
		if err != nil {
			a.options.Logger.Warn(fmt.Sprintf("%q lands without the %s asked for: %v", t.Plan.Name, what, err))
		}
	}
	id := func(given *int) int {
		if given == nil {
			return -1
		}
		return *given
	}
	if t.Plan.Mode != nil {
		warn("permissions", chmod(*t.Plan.Mode))
	}
	if t.Plan.Owner != nil || t.Plan.Group != nil {
		warn("owner and group", chown(id(t.Plan.Owner), id(t.Plan.Group)))
	}
}

// carryOut returns each transfer's own result. Those that are nil are durable.
func (a *Aggregator) carryOut(ctx context.Context, planned []*transfer) ([]error, error) {
	if a.options.Destination == nil {
		return a.moveIn(planned)
	}
	results := make([]error, len(planned))
	for i, t := range planned {
		if !t.Plan.Skipped {
			file := a.file(t)
			file.Details = map[string]string{}
			maps.Copy(file.Details, t.Plan.Details)
			if results[i] = a.options.Destination.Deliver(ctx, file, t.Plan.Exclusive); results[i] == nil {
				t.Plan.Details = file.Details
			}
		}
	}
	return results, nil
}

func (a *Aggregator) finish(t *transfer) error {
	a.change(t)
	t.stage, t.touched = finished, a.ledger.now()
	if t.KeyID != "" && t.Head.StartTime.After(time.Now()) {
		// Its pieces pass for fresh until Retain after their StartTime.
		t.touched = t.Head.StartTime.UnixNano()
	}
	if p := t.Plan; p.Rewritten || p.Skipped || p.AppendAt != nil || t.Head.IsFolder() || a.options.Destination != nil {
		a.release(t)
	}
	if err := a.ledger.dropPieces(t, rememberedPieces); err != nil {
		return err
	}
	return a.announce(t.finalOutcome())
}
