package aggregator

import (
	"cmp"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

// The pieces of a transfer that are refused for one reason make one outcome, and
// another after this long.
const refusalsMerge = time.Minute

type refusalKey struct{ id, reason string }

// What a refusal's column at_source says of the file's source.
const (
	sourceUnknown = iota
	sourceAwaitsReceipt
	sourceKept
)

func atSourceOf(head *message.Piece) int {
	switch {
	case provenance.Of(head).Kept:
		return sourceKept
	case head.ReplyTo != "":
		return sourceAwaitsReceipt
	}
	return sourceUnknown
}

// recordRefusal counts refused pieces in the ledger, and makes an outcome. A repeat within
// refusalsMerge makes none, unless its sender may be asking for the receipt again.
func (a *Aggregator) recordRefusal(outcome Outcome, pieces int64, mayBeAsking bool) error {
	key := refusalKey{outcome.Properties.TransferID, outcome.Reason}
	head := outcome.Properties
	isKept := provenance.Of(head).Kept
	// An open refusal is a problem. Damage is not, since the gap that it leaves is one already.
	// Nor is an old version of a source that its sender keeps.
	isOpen := outcome.Kind != Damaged && (outcome.Kind != Superseded || !isKept)
	a.ledger.hasOpenRefusals = a.ledger.hasOpenRefusals || isOpen
	err := a.ledger.Exec(`INSERT INTO refusals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', 0)
		ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces, touched = excluded.touched, open = excluded.open`,
		key.id, key.reason, string(outcome.Kind), inFolderOf(outcome.Partner, head.TargetName), pieces, a.ledger.now(), head.SourceHost, outcome.KeyID, atSourceOf(head), isOpen,
		sourceVersion(head))
	if err == nil && a.endsTransfer(outcome.Kind, outcome.Partner, key.id) {
		err = a.stopAwaiting(key.id)
	}
	if err != nil {
		return err
	}
	outcome.Repeat = time.Since(a.refused[key]) < refusalsMerge
	if !outcome.Repeat {
		if len(a.refused) >= cacheSize {
			clear(a.refused)
		}
		a.refused[key] = time.Now()
	} else if !mayBeAsking {
		return nil
	}
	return a.addOutcome(outcome)
}

// sourceVersion tells apart the files that come under one name, even if their pieces cannot be opened.
func sourceVersion(head *message.Piece) string {
	return fmt.Sprint(head.SourceName, " ", *cmp.Or(head.FileSize, new(int64)), " ", head.ModTime.UnixNano())
}

// closeRefusalsOf ends the problem of the refused transfers whose sender has sent the same
// file again, or a newer version of a kept one. A verified copy of what has landed is spare.
func (l *ledger) closeRefusalsOf(landed *transfer) error {
	if !l.hasOpenRefusals || landed.Plan.Skipped {
		return nil
	}
	head := landed.Head
	return l.Exec(`UPDATE refusals SET open = 0, spare = checksum = ? WHERE open AND name = ? AND host = ?
		AND (at_source = ? OR (at_source = ? AND source_version = ?))`,
		landed.Plan.Checksum, landed.sentName(), head.SourceHost, sourceKept, sourceAwaitsReceipt, sourceVersion(head))
}

// forgetRefusals purges the old pieces that are spare: damaged ones of a transfer that has
// landed, second copies, and older versions of a kept source. It forgets a refusal once its pieces are gone.
func (a *Aggregator) forgetRefusals(before time.Time) error {
	if !a.exportAt.IsZero() {
		return nil // a copy is spare only once the newer one is exported
	}
	const isSpare = `spare OR (kind = 'superseded' AND at_source = ?2) OR
		(kind = 'damaged' AND EXISTS (SELECT 1 FROM transfers WHERE id = refusals.id AND stage = 'finished'))`
	spare := map[string]bool{}
	var oldIDs []string
	var id, name string
	var areAllSpare bool
	err := a.ledger.Each("SELECT id, name, min("+isSpare+") FROM refusals GROUP BY id HAVING max(touched) < ?1", sqlite.Args{before.UnixNano(), sourceKept}, func() error {
		oldIDs = append(oldIDs, id)
		if areAllSpare {
			spare[tagOf(id)] = true
			a.options.Logger.Info(fmt.Sprintf("purging what was set aside of %.300q (TransferId %.100s): another copy or a newer version is here", name, id))
		}
		return nil
	}, &id, &name, &areAllSpare)
	if err != nil {
		return err
	}
	if err := a.rejected.sweep(spare); err != nil || len(oldIDs) == 0 {
		return err
	}
	present, err := tagsIn(a.rejected.folder)
	for _, id := range oldIDs {
		if err == nil && !present[tagOf(id)] {
			err = a.ledger.Exec("DELETE FROM refusals WHERE id = ?", id)
		}
	}
	return err
}
