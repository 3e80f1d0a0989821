package sendstate

import (
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
)

// LastSent returns the facts that say that a transfer follows the last one in a queue.
func (tx Tx) LastSent(queue string) (last provenance.Facts, err error) {
	_, err = tx.db.Get("SELECT id, name, started FROM last_sent WHERE queue = ?", sqlite.Args{queue}, &last.Follows, &last.FollowsName, &last.FollowsTime)
	return last, err
}

// SetLastSent stores what LastSent returns.
func (tx Tx) SetLastSent(queue string, last provenance.Facts) error {
	return tx.db.Exec("INSERT OR REPLACE INTO last_sent VALUES (?, ?, ?, ?)", queue, last.Follows, last.FollowsName, last.FollowsTime)
}
