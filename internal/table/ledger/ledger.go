// Package ledger records which sources a table holds. It lives in a database
// that commits it together with the rows, or with the promise to publish them.
package ledger

import (
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/sqlite"
)

// Version is that of the ledger's rows.
const Version = 1

// Create makes the ledger, in SQLite and in PostgreSQL. A released statement never changes.
const Create = `CREATE TABLE IF NOT EXISTS piecewise_loads (
	target TEXT NOT NULL, id TEXT NOT NULL, file_name TEXT NOT NULL, turn BIGINT NOT NULL, state TEXT NOT NULL,
	stamp TEXT NOT NULL, digest TEXT NOT NULL, size BIGINT NOT NULL, modified BIGINT NOT NULL,
	good_rows BIGINT NOT NULL, bad_rows BIGINT NOT NULL, rejects TEXT NOT NULL, loaded_at TEXT NOT NULL,
	version INTEGER NOT NULL, PRIMARY KEY (target, id));
CREATE INDEX IF NOT EXISTS piecewise_loads_by_name ON piecewise_loads (target, file_name, turn)`

// Upgrade follows Create.
const Upgrade = `CREATE TABLE IF NOT EXISTS piecewise_events (
	target TEXT NOT NULL, id TEXT NOT NULL, sink TEXT NOT NULL, source TEXT NOT NULL, position BIGINT NOT NULL,
	body TEXT NOT NULL, PRIMARY KEY (target, id))`

// State says what became of a source after its rows were loaded.
type State string

// The states.
const (
	// Kept is a file that stays in its place, where it may change.
	Kept State = "kept"
	// Leaving is a file that is about to be archived or deleted, or just was.
	Leaving State = "leaving"
	// Gone is a file whose name now belongs to the next one.
	Gone State = "gone"
	// Replaced is a file whose rows have made way for its later content.
	Replaced State = "replaced"
	// Received is a transfer, which is known by its id alone.
	Received State = "received"
	// Alias is no load. It says that its path has led to the file that its Stamp names.
	Alias State = "alias"
)

// Entry is one load of one source.
type Entry struct {
	ID       string
	FileName string
	Turn     int64 // counts the loads of a name from 1; 0 for a transfer or an alias
	State    State
	Stamp    string // the store's version of the file
	Digest   string
	Size     int64
	Modified int64 // nanoseconds from 1970
	Good     int64
	Bad      int64
	Rejects  string // the path of the rejects file, if there is one
}

// DB is an open transaction.
type DB interface {
	Exec(query string, args ...any) error
	Get(query string, args sqlite.Args, targets ...any) (found bool, err error)
	Each(query string, args sqlite.Args, visit func() error, targets ...any) error
}

// Ledger is the part of a ledger that belongs to one table.
type Ledger struct {
	DB     DB
	Target string
}

func (l Ledger) get(condition, value string) (e Entry, found bool, err error) {
	var version int
	found, err = l.DB.Get(`SELECT id, file_name, turn, state, stamp, digest, size, modified, good_rows, bad_rows, rejects, version
		FROM piecewise_loads WHERE target = $1 AND `+condition, sqlite.Args{l.Target, value},
		&e.ID, &e.FileName, &e.Turn, &e.State, &e.Stamp, &e.Digest, &e.Size, &e.Modified, &e.Good, &e.Bad, &e.Rejects, &version)
	if version > Version {
		err = fmt.Errorf("piecewise_loads has version %d: %w", version, sqlite.ErrNewer)
	}
	return e, found, err
}

// ByID finds a load.
func (l Ledger) ByID(id string) (Entry, bool, error) { return l.get("id = $2", id) }

// Latest finds the last load of a file that was not received.
func (l Ledger) Latest(fileName string) (Entry, bool, error) {
	return l.get("file_name = $2 AND turn > 0 ORDER BY turn DESC LIMIT 1", fileName)
}

// Put adds an entry, or renews what it says of the file.
func (l Ledger) Put(e Entry) error {
	return l.DB.Exec(`INSERT INTO piecewise_loads VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (target, id) DO UPDATE SET state = excluded.state, stamp = excluded.stamp, modified = excluded.modified`,
		l.Target, e.ID, e.FileName, e.Turn, string(e.State), e.Stamp, e.Digest, e.Size, e.Modified, e.Good, e.Bad, e.Rejects,
		time.Now().UTC().Format(time.RFC3339), Version)
}

// InPlace selects the loads of the file that now has the name $2.
const InPlace = `target = $1 AND file_name = $2 AND state IN ('kept', 'leaving')`

// Mark sets the state of all loads of the file that now has a name.
func (l Ledger) Mark(fileName string, state State) error {
	return l.DB.Exec(`UPDATE piecewise_loads SET state = $3 WHERE `+InPlace, l.Target, fileName, string(state))
}

// Forget removes one load.
func (l Ledger) Forget(id string) error {
	return l.DB.Exec(`DELETE FROM piecewise_loads WHERE target = $1 AND id = $2`, l.Target, id)
}

// Clear forgets every source.
func (l Ledger) Clear() error {
	return l.DB.Exec(`DELETE FROM piecewise_loads WHERE target = $1`, l.Target)
}
