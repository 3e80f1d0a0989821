package aggregator

import (
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

// dropAbandoned drops the partial transfers that a new one's sender says it will never
// finish. They must have its host and key, so that no sender can drop another's.
func (a *Aggregator) dropAbandoned(newer *transfer) error {
	ids := strings.Fields(newer.source().Abandons)
	for _, id := range ids[:min(len(ids), provenance.MaxAbandons)] {
		older, err := a.find(id)
		switch {
		case err != nil:
			return err
		case id == newer.Head.TransferID || len(id) > maxIDLength || !a.keys.MayUse(newer.Partner, id):
		case older == nil:
			a.rememberAbandoned(id, newer)
			err = a.stopAwaiting(id)
		case (older.stage == incomplete || a.isUselessDelta(older, newer)) && older.sender() == newer.sender():
			err = a.abandon(older)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rememberAbandoned marks an abandoned transfer of which no piece has come, in case some do.
func (a *Aggregator) rememberAbandoned(id string, newer *transfer) {
	head := &message.Piece{TransferID: id, TargetName: newer.Head.TargetName, SourceName: newer.Head.SourceName, SourceHost: newer.Head.SourceHost}
	t := a.newStandIn(head, newer.Origin)
	t.stage = abandoned
	t.touched = a.ledger.now()
	a.change(t)
	a.room.forget(id)
}

// dropOlderVersions drops the partial transfers of earlier versions of a file that has just
// landed. If they were completed, they would only be refused as superseded.
func (a *Aggregator) dropOlderVersions(newer *transfer) error {
	wasRenamed := newer.Plan.Wanted != newer.sentName()
	if !a.replacesVersions(newer) || wasRenamed {
		return nil
	}
	var ids []string
	err := a.ledger.each("WHERE origin = ? AND stage = 'incomplete'", sqlite.Args{newer.origin(newer.sentName())}, func(t *transfer) error {
		if t.Started < newer.Started {
			ids = append(ids, t.Head.TransferID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.eachOf(ids, a.abandon)
}

// replacesVersions reports whether only the newest version of a transfer's file is wanted.
func (a *Aggregator) replacesVersions(t *transfer) bool {
	policy := a.options.IfExists
	return (policy == Update || policy == Replace) && t.source().Kept
}

// abandon drops a partial transfer's pieces, and keeps its id so that later ones are dropped too.
func (a *Aggregator) abandon(t *transfer) error {
	a.change(t)
	t.stage = abandoned
	t.touched = a.ledger.now()
	t.hasUnreportedGaps = false
	a.removeFiles(t)
	a.releaseDeltasOf(t)
	a.room.forget(t.Head.TransferID)
	if err := a.ledger.dropPieces(t, 0); err != nil {
		return err
	}
	if err := a.stopAwaiting(t.Head.TransferID); err != nil {
		return err
	}
	return a.addOutcome(a.finalOutcome(t))
}
