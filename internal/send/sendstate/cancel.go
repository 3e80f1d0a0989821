package sendstate

import "github.com/piecewise-mft/piecewise/internal/disk/sqlite"

// Cancelled is the stage of a transfer that an operator has stopped, at either end. Its version
// of the file is not sent again until somebody asks for that.
const Cancelled Stage = "cancelled"

// Cancel marks a transfer as cancelled, unless it has landed.
func (tx Tx) Cancel(id string) error {
	return tx.db.Exec("UPDATE transfers SET stage = 'cancelled' WHERE id = ? AND stage != 'landed'", id)
}

// IsRunOpen reports whether a run belongs to a job that is running, or may go on.
func (tx Tx) IsRunOpen(run string) (bool, error) {
	return tx.db.Get("SELECT 1 FROM jobs WHERE run = ?", sqlite.Args{run}, new(int))
}
