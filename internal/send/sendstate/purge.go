package sendstate

import (
	"context"
	"time"
)

// Retention is how long a transfer can be resumed or repaired.
const Retention = 30 * 24 * time.Hour

// Purge drops the transfers that were last touched before the retention. The latest
// of a series stays while its source exists, or it would be sent again. A source has
// to be missing at two purges, a retention apart: its mount may just be away.
func (s *State) Purge(ctx context.Context, isGone func(*Transfer) bool) error {
	before := time.Now().Add(-Retention)
	err := s.Do(ctx, func(tx Tx) error {
		err := tx.db.Exec(`DELETE FROM transfers AS old WHERE touched < ? AND gone != 3 AND
			EXISTS (SELECT 1 FROM transfers WHERE slot = old.slot AND sequence > old.sequence)`, before.UnixMilli())
		if err != nil {
			return err
		}
		return tx.db.Exec("DELETE FROM jobs WHERE purged BETWEEN 1 AND ? AND run NOT IN (SELECT run FROM transfers)", before.Unix())
	})
	for after := int64(0); err == nil; {
		var page []*Transfer
		err = s.Do(ctx, func(tx Tx) (err error) {
			page, err = tx.list("WHERE sequence > ? AND touched < ? ORDER BY sequence LIMIT ?", after, before.UnixMilli(), pageSize)
			return err
		})
		if err != nil || len(page) == 0 {
			break
		}
		after = page[len(page)-1].Sequence
		gone := make([]bool, len(page))
		for i, t := range page {
			gone[i] = isGone(t)
		}
		err = s.Do(ctx, func(tx Tx) error { return tx.noteMissing(page, gone) })
	}
	if err != nil {
		return err
	}
	return s.purgeDeltas(ctx)
}

// noteMissing drops the transfers whose source is missing for the second time, and marks the others.
func (tx Tx) noteMissing(page []*Transfer, gone []bool) error {
	for i, t := range page {
		if err := tx.db.Exec("DELETE FROM transfers WHERE sequence = ? AND gone AND ?", t.Sequence, gone[i]); err != nil {
			return err
		}
		if err := tx.db.Exec("UPDATE transfers SET gone = ?, touched = ? WHERE sequence = ?", gone[i], time.Now().UnixMilli(), t.Sequence); err != nil {
			return err
		}
	}
	return nil
}
