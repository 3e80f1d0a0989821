// Package files keeps a table as data files in a folder, on a disk or in a store.
//
// A source's files are first written to a stage and synced. One transaction then
// records the source and the steps that publish them. The steps can be repeated,
// and whoever takes the lock next finishes them. So after a crash a source has
// all of its rows or none, once.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// firstSchema never changes. A part is the span of a file that came from one
// load. A step moves a staged file to its path, or removes the path if staged is empty.
var firstSchema = ledger.Ledger{}.Create() + `;
CREATE TABLE shape (settings TEXT NOT NULL, columns TEXT NOT NULL);
CREATE TABLE parts (path TEXT, load TEXT, start INTEGER NOT NULL, end INTEGER NOT NULL, file_size INTEGER NOT NULL,
	PRIMARY KEY (path, load)) WITHOUT ROWID;
CREATE INDEX parts_by_load ON parts (load);
CREATE TABLE partitions (folded TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE steps (path TEXT PRIMARY KEY, staged TEXT NOT NULL) WITHOUT ROWID`

// secondSchema gives a step the widest mode that its file may have, and lets a table
// have the column of its partitions only in the names of their folders.
var secondSchema = ledger.Ledger{}.Upgrade() + `;
ALTER TABLE shape ADD COLUMN only_in_names INTEGER NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN mode_limit INTEGER NOT NULL DEFAULT 511`

// The names of the database and of the stage in a table's bookkeeping folder.
const (
	LedgerName = "ledger"
	StageName  = "stage"
)

// Table is a folder of data files. One goroutine uses it at a time.
type Table struct {
	requested Settings
	location  locate.Location
	store     store.Store
	home      string
	lock      *flock.Flock
	db        *sqlite.DB

	// Of the open transaction:
	shape
	limit   fs.FileMode
	staged  []string
	shrunk  map[string]bool // paths that lose a part
	cleanUp []func() error
}

// Open opens a table whose bookkeeping is in home, which must have its stage.
// For a table on a disk, home must be on the same disk.
func Open(ctx context.Context, location locate.Location, home string, settings Settings) (_ *Table, err error) {
	lock := flock.New(filepath.Join(home, "lock"), flock.SetPermissions(durable.PrivateMode(home)))
	t := &Table{requested: settings, location: location, home: home, lock: lock}
	if t.store, err = location.Open(ctx); err != nil {
		return nil, err
	}
	if t.db, err = sqlite.Open(filepath.Join(home, LedgerName), firstSchema, secondSchema); err != nil {
		return nil, errors.Join(err, t.store.Close())
	}
	if err := t.readShape(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Close releases the table.
func (t *Table) Close() error { return errors.Join(t.db.Close(), t.store.Close()) }

// stage returns the path of a staged file. None has a data file's extension, which a glob would find.
func (t *Table) stage(name string) string { return filepath.Join(t.home, StageName, name) }

// Begin waits for the table, finishes what an earlier run left, and opens a transaction.
func (t *Table) Begin(ctx context.Context, limit fs.FileMode) (ledger.Ledger, error) {
	if _, err := t.lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return ledger.Ledger{}, fmt.Errorf("locking the table: %w", err)
	}
	t.limit = limit
	t.staged = nil
	t.shrunk = map[string]bool{}
	err := t.readShape()
	if err == nil {
		err = t.publish(ctx)
	}
	if err != nil {
		t.End()
		return ledger.Ledger{}, err
	}
	return ledger.Ledger{DB: t.db}, nil
}

// Commit makes the transaction last, and publishes its files.
func (t *Table) Commit(ctx context.Context) error {
	if err := t.rewriteShrunk(ctx); err != nil {
		return err
	}
	if len(t.staged) > 0 {
		if err := errors.Join(durable.SyncFiles(durable.Paths{}, t.staged), durable.SyncFolder(t.stage(""))); err != nil {
			return err
		}
	}
	// A commit that fails may still have reached the disk, so only publish may clear the stage now.
	t.staged = nil
	if err := t.db.Commit(); err != nil {
		return err
	}
	return t.publish(ctx)
}

// End drops what was not committed, and lets others have the table.
func (t *Table) End() {
	t.db.Rollback()
	for _, cleanUp := range t.cleanUp {
		_ = cleanUp() // the next Begin empties the stage
	}
	for _, path := range t.staged {
		_ = os.Remove(path) // likewise
	}
	t.cleanUp = nil
	t.staged = nil
	_ = t.lock.Unlock() // it ends with the process at the latest
}

// Drop removes the rows of some loads.
func (t *Table) Drop(loads []ledger.Entry) error {
	for _, load := range loads {
		if err := t.dropParts(`load = ?`, load.ID); err != nil {
			return err
		}
	}
	return nil
}

// Clear removes the data files that the table wrote, and no others.
func (t *Table) Clear(context.Context) error {
	return errors.Join(t.dropParts("true"), t.db.Exec(`DELETE FROM partitions`))
}

func (t *Table) dropParts(condition string, args ...any) error {
	var path string
	note := func() error {
		t.shrunk[path] = true
		return nil
	}
	if err := t.db.Each(`SELECT path FROM parts WHERE `+condition, args, note, &path); err != nil {
		return err
	}
	return t.db.Exec(`DELETE FROM parts WHERE `+condition, args...)
}
