// Package ledger records which sources a table holds. It lives in a database
// that commits it together with the rows, or with the promise to publish them.
package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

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
	// Received is a transfer whose sender does not keep the file.
	Received State = "received"
	// Replaced is a file whose rows have made way for its later content.
	Replaced State = "replaced"
	// Undone is a load that was backed out.
	Undone State = "undone"
	// Alias is no load. It says that its path has led to the file that its Stamp names,
	// or gives the Size and the UnpackedDigest of what one version of its file holds.
	Alias State = "alias"
)

// IsHeld reports whether the table still has the rows of a load in this state.
func (s State) IsHeld() bool { return s != Replaced && s != Undone && s != Alias }

// The conditions for loads that IsHeld, and for those of the file that now has a name.
const (
	held    = `state NOT IN ('replaced', 'undone', 'alias')`
	inPlace = `file_name = $2 AND host = $3 AND key_id = $4 AND state IN ('kept', 'leaving')`
)

// File names a source. Host and KeyID are those of its sender. They are empty for a file that
// was not received, and in the entries of version 1.
type File struct{ FileName, Host, KeyID string }

// Unknown stands for a count of rows that was not taken.
const Unknown = -1

// Entry is one load of one source. Its times are nanoseconds from 1970.
type Entry struct {
	ID     string
	Number int64 // counts the table's loads from 1
	File
	GivenName string // as the rows have it, with any symlinks
	Turn      int64  // orders the loads of a name
	State     State
	LoadedAt  string

	Stamp    string // the store's version of the file
	Digest   string
	Size     int64
	Modified int64 // the file's time when it was last seen
	Written  int64 // its time when it was loaded
	Sent     int64
	// A compressed file also has the name and the digest that it would have if it were not.
	UnpackedName, UnpackedDigest string

	Good, Bad int64
	Rejects   string // the path of the rejects file, if there is one
	Guarded   int64  // values that a spreadsheet would have run
	// Added counts the rows that a load put in a database, if it changed no other, and else is
	// Unknown. Deleted counts the keys that it marked as deleted.
	Added, Deleted int64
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
	// Home is the quoted name of the ledger's schema and a dot, or empty.
	Home string
}

const columns = `id, number, file_name, host, key_id, given_name, turn, state, loaded_at, stamp, digest, size, modified, written, sent,
	good_rows, bad_rows, rejects, guarded_values, added_rows, deleted_rows, unpacked_name, unpacked_digest, version`

// list takes a condition whose parameters start at $2.
func (l Ledger) list(condition string, args ...any) (entries []Entry, err error) {
	var e Entry
	var version int
	collect := func() error {
		if version > Version {
			return fmt.Errorf("piecewise_loads has version %d: %w", version, sqlite.ErrNewer)
		}
		entries = append(entries, e)
		return nil
	}
	err = l.DB.Each(l.sql(`SELECT `+columns+` FROM {home}piecewise_loads WHERE target = $1 AND `+condition), append(sqlite.Args{l.Target}, args...), collect,
		&e.ID, &e.Number, &e.FileName, &e.Host, &e.KeyID, &e.GivenName, &e.Turn, &e.State, &e.LoadedAt, &e.Stamp, &e.Digest, &e.Size,
		&e.Modified, &e.Written, &e.Sent, &e.Good, &e.Bad, &e.Rejects, &e.Guarded, &e.Added, &e.Deleted, &e.UnpackedName, &e.UnpackedDigest, &version)
	return entries, err
}

func (l Ledger) first(condition string, args ...any) (Entry, bool, error) {
	entries, err := l.list(condition+" LIMIT 1", args...)
	if len(entries) == 0 {
		return Entry{}, false, err
	}
	return entries[0], true, err
}

// ByID finds a load or an alias.
func (l Ledger) ByID(id string) (Entry, bool, error) { return l.first("id = $2", id) }

// ByNumber finds a load.
func (l Ledger) ByNumber(number int64) (Entry, bool, error) {
	return l.first("number = $2 AND state <> 'alias'", number)
}

// From returns the loads from a number on.
func (l Ledger) From(number int64) ([]Entry, error) {
	return l.list("number >= $2 AND state <> 'alias' ORDER BY number", number)
}

// InPlace returns the loads of the file that now has a name, the oldest first.
func (l Ledger) InPlace(f File) ([]Entry, error) {
	loads, err := l.list(inPlace, f.FileName, f.Host, f.KeyID)
	slices.SortFunc(loads, byTurn)
	return loads, err
}

// These select the loads that have rows in the table and may be from the host $3: all of them,
// those of the name $2, and the compressed forms of that name.
const (
	fromHost = `(host = $3 OR host = '' OR $3 = '') AND good_rows > 0 AND ` + held
	withRows = `file_name = $2 AND ` + fromHost
	packed   = `unpacked_name = $2 AND unpacked_name <> '' AND ` + fromHost
)

// Latest finds the last load of a name that has rows in the table.
func (l Ledger) Latest(f File) (Entry, bool, error) {
	return l.first(withRows+" ORDER BY turn DESC, number DESC", f.FileName, f.Host)
}

// HasSize reports whether WithDigest can find a file of a size.
func (l Ledger) HasSize(f File, size int64) (bool, error) {
	_, found, err := l.first(withRows+" AND size = $4", f.FileName, f.Host, size)
	return found, err
}

// WithDigest is Latest among the loads with some content.
func (l Ledger) WithDigest(f File, size int64, digest string) (Entry, bool, error) {
	return last(l.list(withRows+" AND size = $4 AND digest = $5", f.FileName, f.Host, size, digest))
}

// HasPacked reports whether the table has rows from a compressed form of a name.
func (l Ledger) HasPacked(f File) (bool, error) {
	_, found, err := l.first(packed, f.FileName, f.Host)
	return found, err
}

// PackedWithDigest finds the last load of a compressed form of a name and a content.
func (l Ledger) PackedWithDigest(f File, digest string) (Entry, bool, error) {
	return last(l.list(packed+" AND unpacked_digest = $4", f.FileName, f.Host, digest))
}

// last picks the latest of a few loads. Asked to sort them, SQLite would read all of a name's loads in their order.
func last(loads []Entry, err error) (Entry, bool, error) {
	if len(loads) == 0 {
		return Entry{}, false, err
	}
	return slices.MaxFunc(loads, byTurn), true, err
}

func byTurn(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Turn, b.Turn), cmp.Compare(a.Number, b.Number))
}

// WithoutHost finds a load of a name that may still be in its place, on a host that is not known.
func (l Ledger) WithoutHost(fileName string) (Entry, bool, error) {
	return l.first("file_name = $2 AND host = '' AND good_rows > 0 AND state IN ('kept', 'received') ORDER BY turn DESC", fileName)
}

// Named returns the loads whose rows are in the table under a name.
func (l Ledger) Named(givenName string) ([]Entry, error) {
	return l.list("given_name = $2 AND good_rows > 0 AND "+held, givenName)
}

// NextTurn returns a turn that no load of a name has had.
func (l Ledger) NextTurn(fileName string) (turn int64, err error) {
	_, err = l.DB.Get(l.sql(`SELECT coalesce(max(turn), 0) + 1 FROM {home}piecewise_loads WHERE target = $1 AND file_name = $2`),
		sqlite.Args{l.Target, fileName}, &turn)
	return turn, err
}

// Add records a load, and gives it its number.
func (l Ledger) Add(e *Entry) error {
	_, err := l.DB.Get(l.sql(`SELECT coalesce(max(number), 0) + 1 FROM {home}piecewise_loads WHERE target = $1`), sqlite.Args{l.Target}, &e.Number)
	if err != nil {
		return err
	}
	return l.Put(*e)
}

// Put adds an entry, or renews what it says of the file.
func (l Ledger) Put(e Entry) error {
	return l.DB.Exec(l.sql(`INSERT INTO {home}piecewise_loads (target, `+columns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25)
		ON CONFLICT (target, id) DO UPDATE SET state = excluded.state, stamp = excluded.stamp, modified = excluded.modified,
			turn = excluded.turn, host = excluded.host, key_id = excluded.key_id, sent = excluded.sent`),
		l.Target, e.ID, e.Number, e.FileName, e.Host, e.KeyID, e.GivenName, e.Turn, string(e.State), time.Now().UTC().Format(time.RFC3339),
		e.Stamp, e.Digest, e.Size, e.Modified, e.Written, e.Sent, e.Good, e.Bad, e.Rejects, e.Guarded, e.Added, e.Deleted,
		e.UnpackedName, e.UnpackedDigest, Version)
}

// Mark sets the state of all loads of the file that now has a name.
func (l Ledger) Mark(f File, state State) error {
	return l.DB.Exec(l.sql(`UPDATE {home}piecewise_loads SET state = $5 WHERE target = $1 AND `+inPlace), l.Target, f.FileName, f.Host, f.KeyID, string(state))
}

// Forget removes one load.
func (l Ledger) Forget(id string) error {
	return l.DB.Exec(l.sql(`DELETE FROM {home}piecewise_loads WHERE target = $1 AND id = $2`), l.Target, id)
}

// Clear forgets every source.
func (l Ledger) Clear() error {
	return l.DB.Exec(l.sql(`DELETE FROM {home}piecewise_loads WHERE target = $1`), l.Target)
}
