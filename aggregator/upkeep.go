package aggregator

import (
	"fmt"
	"math"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

// eachAt visits the transfers at a stage that were last touched before a time.
func (a *Aggregator) eachAt(s stage, before int64, visit func(*transfer) error) error {
	if err := a.Sync(); err != nil {
		return err
	}
	for at := new(cursor); ; {
		ids, err := a.ledger.idsAfter(at, s, before)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := a.eachOf(ids, visit); err != nil {
			return err
		}
		if err := a.commit(); err != nil {
			return err
		}
	}
}

// eachOf visits the transfers with these ids, which must all be known.
func (a *Aggregator) eachOf(ids []string, visit func(*transfer) error) error {
	for _, id := range ids {
		t, err := a.find(id)
		if err != nil {
			return err
		}
		if err := visit(t); err != nil {
			return err
		}
	}
	return nil
}

// AskForGaps makes a Gaps outcome for each transfer whose sender wants receipts,
// that has been idle this long, and that got a piece since it was last asked for.
func (a *Aggregator) AskForGaps(idle time.Duration) error {
	if !a.mayHaveGaps {
		return nil
	}
	a.mayHaveGaps = false
	if err := a.askForWhole(idle); err != nil {
		return err
	}
	return a.eachAt(incomplete, math.MaxInt64, func(t *transfer) error {
		isActive := idle > 0 && time.Since(time.Unix(0, t.touched)) < idle
		if !t.hasUnreportedGaps || isActive {
			a.mayHaveGaps = a.mayHaveGaps || t.hasUnreportedGaps
			return nil
		}
		gaps, err := a.ledger.gaps(t)
		if err != nil {
			return err
		}
		a.change(t)
		t.hasUnreportedGaps = false
		outcome := t.outcome(Gaps)
		outcome.ReasonCode = string(fault.MissingPieces)
		outcome.Missing = gaps.String()
		return a.addOutcome(outcome)
	})
}

// Expire sets aside the transfers that have been idle for Options.Expire. Call it
// only while the queue is drained, so that an outage expires nothing.
func (a *Aggregator) Expire() error {
	before := time.Now().Add(-a.options.Expire)
	if err := a.expireAwaited(before); err != nil {
		return err
	}
	if err := a.expireDeltas(before); err != nil {
		return err
	}
	return a.eachAt(incomplete, before.UnixNano(), func(t *transfer) error {
		if a.room.isAwaitedBy(t.Head.TransferID) {
			return nil
		}
		return a.giveUp(t, fault.Expired, fmt.Sprintf("it expired: no piece came for %v", a.options.Expire))
	})
}

// giveUp sets an incomplete transfer aside.
func (a *Aggregator) giveUp(t *transfer, code fault.Code, why string) error {
	missing, err := a.ledger.missing(t)
	if err != nil {
		return err
	}
	outcome := a.withReason(t.outcome(Expired), code, fmt.Sprintf("%s, and pieces %.200s are missing", why, missing))
	outcome.Missing = missing.String()
	return a.setAside(t, outcome)
}

// Forget drops the finished ids that are older than Options.Retain. Of what was set
// aside before then, it drops what is known to be spare: the rest may be a last copy.
func (a *Aggregator) Forget() error {
	if err := a.Sync(); err != nil {
		return err
	}
	before := time.Now().Add(-a.options.Retain)
	if err := a.forgetRefusals(before); err != nil {
		return err
	}
	if err := a.forgetLandings(before); err != nil {
		return err
	}
	if err := a.ledger.forgetCounters(); err != nil {
		return err
	}
	const old = "FROM transfers WHERE stage IN ('finished', 'abandoned') AND touched < ?"
	for _, statement := range []string{
		"UPDATE forgotten SET up_to = max(up_to, coalesce((SELECT max(touched) " + old + "), 0))",
		"DELETE FROM pieces WHERE transfer IN (SELECT key " + old + ")",
		"DELETE " + old,
	} {
		if err := a.ledger.Exec(statement, before.UnixNano()); err != nil {
			return err
		}
	}
	if _, err := a.ledger.Get("SELECT up_to FROM forgotten", nil, &a.ledger.forgottenUpTo); err != nil {
		return err
	}
	return a.commit()
}
