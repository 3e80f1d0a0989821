package aggregator

import "github.com/piecewise-mft/piecewise/internal/disk/sqlite"

// What a receiver asks as it rebuilds lost pieces.

// Lacks reports whether a piece is still wanted: it has not come, and its transfer has neither ended nor been set aside.
func (a *Aggregator) Lacks(transferID string, number int64) (bool, error) {
	t, err := a.find(transferID)
	if err != nil {
		return false, err
	}
	if t == nil {
		wasSetAside, err := a.ledger.Get("SELECT 1 FROM refusals WHERE id = ? AND kind != ?", sqlite.Args{transferID, string(Damaged)}, new(int))
		return !wasSetAside, err
	}
	if t.stage != incomplete {
		return false, nil
	}
	hash, err := a.ledger.hashOf(t, number)
	return hash == "", err
}

// TakeRoom reports whether the caller may write some bytes to the root's disk. It may if that leaves
// room for the transfers under way, and some more.
func (a *Aggregator) TakeRoom(size, leaving int64) bool {
	r := &a.room
	a.measureRoom()
	if r.total > 0 && !r.holds(shortage{needed: size + leaving}) {
		return false
	}
	r.free -= size
	return true
}
