package aggregator

import (
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

// A sender withdraws a transfer that it was asked for and will not send again, mostly because it
// has only a newer version by now. Nothing is dropped for that, since the lost disk may yet turn up.

const withdrawnReason = "it is superseded: it was lost and its sender has withdrawn it, so later files are appended without it"

// takeWithdrawals ends the wait for the transfers that a tally names.
func (a *Aggregator) takeWithdrawals(in *pack.Unpacked, facts provenance.Facts) error {
	tally := &transfer{Head: &in.Piece, Origin: in.Origin}
	ids := strings.Fields(facts.Abandons)
	for _, id := range ids[:min(len(ids), provenance.MaxAbandons)] {
		t, err := a.find(id)
		switch {
		case err != nil:
		case len(id) > maxIDLength || !a.keys.MayUse(tally.Partner, id):
		case t == nil:
			err = a.appendWithout(id, tally)
		case t.sender() == tally.sender():
			err = a.withdrawDelta(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendWithout lets the appends go on that wait for a transfer of which no piece has come.
func (a *Aggregator) appendWithout(id string, tally *transfer) error {
	if !a.ordersAppends() {
		return nil
	}
	isAnothers, err := a.ledger.Get("SELECT 1 FROM appends_due WHERE id = ? AND host != ?", sqlite.Args{id, tally.sender()}, new(int))
	if isAnothers || err != nil {
		return err
	}
	head := &message.Piece{TransferID: id, SourceHost: tally.Head.SourceHost}
	provenance.Facts{Kept: true}.AddTo(head)
	return a.recordRefusal(a.withReason(newOutcome(Superseded, head, tally.Origin), fault.Superseded, withdrawnReason), 0, false)
}

// withdrawDelta sets aside a delta that lacks its base. Where versions replace each other, it goes once a newer one has landed.
func (a *Aggregator) withdrawDelta(t *transfer) error {
	if !t.lacksBase() || !a.isIdleDelta(t) || a.replacesVersions(t) {
		return nil
	}
	const reason = "it is superseded: it is a delta that lacks its base, and its sender has only a newer version by now"
	return a.setAside(t, a.withReason(t.outcome(Superseded), fault.Superseded, reason))
}

// checkNotWithdrawn refuses an old version that turns up late. Appending it would repeat what a newer one has brought.
func (a *Aggregator) checkNotWithdrawn(t *transfer) error {
	if !a.ordersAppends() || !t.source().Kept {
		return nil
	}
	isWithdrawn, err := a.ledger.Get("SELECT 1 FROM refusals WHERE id = ? AND kind = ? AND host = ? AND key_id = ?",
		sqlite.Args{t.Head.TransferID, string(Superseded), t.Head.SourceHost, t.KeyID}, new(int))
	if isWithdrawn {
		return fault.Errorf(fault.Superseded, "%s", withdrawnReason)
	}
	return err
}
