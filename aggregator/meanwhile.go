package aggregator

import (
	"context"
	"slices"
	"time"
)

const (
	// Options.Meanwhile gets a turn once a call has taken this long.
	slowCall = 20 * time.Millisecond
	// A row of quick calls to a Destination gives it a turn this often.
	turnEvery = 100 * time.Millisecond
)

// turns is what Land knows of the turns that it gives to Options.Meanwhile.
type turns struct {
	// busy is the transfer that a call is working on. It is nil outside a turn.
	busy *transfer
	last time.Time
}

// turnError is the failure of a turn. It hides its cause, which says nothing about the
// call or its file: fs.ErrNotExist, for one, would pass for a free name.
type turnError struct{ cause error }

func (e turnError) Error() string { return e.cause.Error() }

// callDestination runs a call that looks at or writes to the place where files land. The
// call must not use the aggregator.
func (a *Aggregator) callDestination(ctx context.Context, t *transfer, call func() error) error {
	if a.options.Destination == nil {
		return call()
	}
	return a.callWithTurn(ctx, t, min(slowCall, turnEvery-time.Since(a.turns.last)), a.commit, call)
}

// callWithTurn runs a call for a transfer. If that takes longer than the patience, a second
// goroutine runs saveWork and then Options.Meanwhile. The aggregator belongs to that
// goroutine until both it and the call have ended.
func (a *Aggregator) callWithTurn(ctx context.Context, t *transfer, patience time.Duration, saveWork, call func() error) (err error) {
	if a.options.Meanwhile == nil {
		return call()
	}
	during, endCall := context.WithCancel(ctx)
	turnResult := make(chan error, 1)
	timer := time.AfterFunc(patience, func() { turnResult <- a.giveTurn(during, t, saveWork) })
	defer func() {
		hasBegun := !timer.Stop()
		endCall()
		if !hasBegun {
			return
		}
		if failure := <-turnResult; failure != nil {
			err = turnError{failure}
		}
	}()
	return call()
}

func (a *Aggregator) giveTurn(during context.Context, t *transfer, saveWork func() error) error {
	a.markBusy(t)
	defer a.unmarkBusy()
	if err := saveWork(); err != nil {
		return err
	}
	a.reserveForLanding()
	if err := a.options.Meanwhile(during); err != nil {
		return a.ledger.Spoil(err)
	}
	// Land relies on everything being synced and hashed.
	err := a.Sync()
	a.stager.awaitDigests()
	return err
}

// markBusy keeps a transfer in memory and out of every commit, since its plan may be half
// made. It counts as changed, so that neither change nor evict touches it.
func (a *Aggregator) markBusy(t *transfer) {
	a.change(t)
	a.changed = slices.DeleteFunc(a.changed, func(other *transfer) bool { return other == t })
	a.turns.busy = t
}

func (a *Aggregator) unmarkBusy() {
	a.changed = append(a.changed, a.turns.busy)
	a.turns = turns{last: time.Now()}
}

// isInTurn reports whether the caller is Options.Meanwhile.
func (a *Aggregator) isInTurn() bool { return a.turns.busy != nil }

func (a *Aggregator) isBusyWith(id string) bool {
	return a.isInTurn() && a.turns.busy.Head.TransferID == id
}
