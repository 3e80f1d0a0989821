package aggregator

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// A delta without its base waits until that lands, or until its file comes whole in a
// transfer that abandons the delta.

// allPieces is what a delta without its base is said to lack.
const allPieces = "1-"

// lacksBase reports whether a transfer is a delta that waits for its base.
func (t *transfer) lacksBase() bool {
	return t.stage == complete && t.Plan == nil && t.Waiting != "" && t.WaitingCode == fault.BaseMissing
}

// isIdleDelta reports whether a transfer is a whole delta that is not built, nor being built.
func (a *Aggregator) isIdleDelta(t *transfer) bool {
	return t.stage == complete && t.isDelta() && t.Plan == nil && !a.isBusyWith(t.Head.TransferID)
}

// isUselessDelta reports whether a transfer that a newer one abandons is a delta which is to go although it is whole.
func (a *Aggregator) isUselessDelta(older, newer *transfer) bool {
	return a.isIdleDelta(older) && (older.lacksBase() || older.Head.StartTime.Equal(newer.Head.StartTime))
}

// awaitBase returns why a delta waits. It drops one that a newer version has made useless.
func (a *Aggregator) awaitBase(t *transfer, wanted delta.Base) error {
	if err := a.checkNotWithdrawn(t); err != nil {
		return err
	}
	landings, err := a.ownLandings(t)
	if err != nil {
		return err
	}
	for _, row := range landings {
		if row.started > t.Started && a.replacesVersions(t) {
			return errors.Join(a.abandon(t), errOtherBase)
		}
	}
	if !t.lacksBase() {
		a.wantWhole(t)
		a.releaseDeltasOf(t) // those that build on it lack their base too
	}
	return heldBack{error: a.whyNoBase(t, wanted), behind: t.series(), code: fault.BaseMissing}
}

func (a *Aggregator) whyNoBase(t *transfer, wanted delta.Base) error {
	const cure = "take status --json to its sender and use resend, which sends the file whole"
	base, _ := a.ownBase(t, wanted) // placesOfBase has just read it
	if !a.keepsBases() || (base != nil && base.stage == finished && !a.isBase(base)) {
		return fmt.Errorf("it is a delta, but files do not land here as they were sent, so there is no version to build on: %s, and from now on send it without %s",
			cure, optionname.Of("delta"))
	}
	return fmt.Errorf("it is a delta, and the version that it builds on (TransferId %.100s) has not landed here, or was changed or moved: %s", wanted.TransferID, cure)
}

// releaseDeltasOf has the deltas that wait in a transfer's series tried again, each by itself.
func (a *Aggregator) releaseDeltasOf(t *transfer) {
	progress := &a.landing
	if len(progress.held) == 0 {
		return
	}
	series := t.series()
	for _, id := range progress.held[series] {
		progress.hold(series+id, id)
		progress.release(series + id)
	}
	delete(progress.held, series)
}

// wantWhole has askForWhole tell a delta's sender, if that takes receipts.
func (a *Aggregator) wantWhole(t *transfer) {
	a.change(t)
	t.hasUnreportedGaps = t.Head.ReplyTo != ""
	a.mayHaveGaps = true
}

// askForWhole makes a Gaps outcome for each delta that lacks its base, once neither has had a piece for a time.
func (a *Aggregator) askForWhole(idle time.Duration) error {
	return a.eachAt(complete, math.MaxInt64, func(t *transfer) error {
		if !t.hasUnreportedGaps || !t.lacksBase() {
			return nil
		}
		wanted, _ := delta.ParseBase(t.Head.Delta) // it would not wait otherwise
		base, err := a.ownBase(t, wanted)
		if err != nil {
			return err
		}
		touched := t.touched
		if base != nil && base.isOpen() {
			touched = max(touched, base.touched)
		}
		if time.Since(instant(touched)) < idle || !a.isIdleDelta(t) {
			a.mayHaveGaps = true
			return nil
		}
		a.change(t)
		t.hasUnreportedGaps = false
		outcome := a.withReason(t.outcome(Gaps), fault.BaseMissing, t.Waiting)
		outcome.Missing = allPieces
		return a.addOutcome(outcome)
	})
}

// expireDeltas sets aside the deltas that have lacked their base since before a time.
func (a *Aggregator) expireDeltas(before time.Time) error {
	return a.eachAt(complete, before.UnixNano(), func(t *transfer) error {
		if !t.lacksBase() || !a.isIdleDelta(t) {
			return nil
		}
		reason := fmt.Sprintf("it expired: it is a delta, and its base has not come for %v", a.options.Expire)
		return a.setAside(t, a.withReason(t.outcome(Expired), fault.Expired, reason))
	})
}

// landedDelta returns the delta that a whole transfer was sent in place of, if its base came after all and
// it has landed. It fails with heldBack if that is about to.
func (a *Aggregator) landedDelta(t *transfer) (*transfer, error) {
	id := t.source().Abandons
	if id == "" {
		return nil, nil
	}
	other, err := a.find(id)
	if other == nil || !other.isDelta() || other.Plan == nil {
		return nil, err
	}
	isSameVersion := other.Head.StartTime.Equal(t.Head.StartTime) && other.Plan.Checksum == t.Head.Checksum
	switch {
	case !isSameVersion || other.series() != t.series():
	case other.stage == complete:
		return nil, heldBack{error: fmt.Errorf("the same file has come as the delta %.100s, which has yet to land", id), behind: t.series()}
	case other.stage == finished:
		return other, nil
	}
	return nil, nil
}

// finishAsRepeat ends a transfer whose file has landed from a delta. It gets its receipt, and does not land again.
func (a *Aggregator) finishAsRepeat(t, landed *transfer) error {
	a.change(t)
	t.Plan = landed.Plan
	if err := a.ledger.save(t); err != nil { // a finished transfer's plan is not saved any more
		return err
	}
	t.stage = finished
	t.touched = max(a.ledger.now(), landed.touched)
	a.removeFiles(t)
	a.releaseDeltasOf(t)
	if err := errors.Join(a.ledger.dropPieces(t, 0), a.stopAwaiting(t.Head.TransferID)); err != nil {
		return err
	}
	outcome := a.finalOutcome(t)
	outcome.Repeat = true
	return a.addOutcome(outcome)
}
