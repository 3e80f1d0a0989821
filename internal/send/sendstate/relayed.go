package sendstate

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// Relayed is a transfer that has passed a relay, and whose sender wants a receipt.
type Relayed struct{ Token, ID string }

// AddRelayed notes that a receipt is to come back along a route.
func (tx Tx) AddRelayed(route string, r Relayed) error {
	return tx.db.Exec("INSERT OR REPLACE INTO relayed VALUES (?, ?, ?, ?)", route, r.Token, r.ID, time.Now().UnixMilli())
}

// RemoveRelayed notes that a receipt has gone back, unless a piece has passed since a time.
func (tx Tx) RemoveRelayed(route string, r Relayed, since time.Time) error {
	return tx.db.Exec("DELETE FROM relayed WHERE route = ? AND token = ? AND id = ? AND touched <= ?", route, r.Token, r.ID, since.UnixMilli())
}

// RelayedTokens returns the tokens that receipts are to come for, and when a piece of each last passed.
func (tx Tx) RelayedTokens(route string) (map[string]time.Time, error) {
	tokens := map[string]time.Time{}
	var token string
	var touched int64
	oldest := time.Now().Add(-Retention).UnixMilli()
	return tokens, tx.db.Each("SELECT token, max(touched) FROM relayed WHERE route = ? AND touched > ? GROUP BY token", sqlite.Args{route, oldest}, func() error {
		tokens[token] = time.UnixMilli(touched)
		return nil
	}, &token, &touched)
}

// PurgeRelayed forgets the transfers whose receipts would have expired.
func (tx Tx) PurgeRelayed() error {
	return tx.db.Exec("DELETE FROM relayed WHERE touched < ?", time.Now().Add(-Retention).UnixMilli())
}
