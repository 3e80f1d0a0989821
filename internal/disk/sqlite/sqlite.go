// Package sqlite opens the databases that hold Piecewise's own state: durable
// on every commit, readable while in use, and with a schema version.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

const busyTimeout = time.Minute

// ErrNewer says that a later release wrote the database.
var ErrNewer = errors.New("a newer Piecewise wrote it: upgrade this one")

// DB is one connection, for one goroutine at a time. Exec opens a transaction
// if none is open, and Commit ends it.
type DB struct {
	path       string
	pool       *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	writing    bool
	// failure keeps the rest of a transaction from being read or committed once a part has failed.
	failure error
	// Version is that of the schema. It is below the newest only after OpenToRead.
	Version int
	// files are the database and its log, as they were opened.
	files map[string]fs.FileInfo
}

// Open opens or creates a database, which others cannot read. migrations[i] takes the
// schema from version i to i+1, so a released entry never changes.
func Open(path string, migrations ...string) (*DB, error) {
	if err := syncLeftLog(path); err != nil {
		return nil, err
	}
	if err := makePrivate(path); err != nil {
		return nil, err
	}
	db, err := connect(path, "rwc")
	if err != nil {
		return nil, err
	}
	if err := db.setUp(migrations); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.Version = len(migrations)
	db.files = map[string]fs.FileInfo{}
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			db.files[name] = info
		}
	}
	return db, nil
}

// makePrivate creates a missing database as an empty file, since SQLite would let
// everybody read it. Its log gets the same mode.
func makePrivate(path string) error {
	mode := durable.PrivateMode(filepath.Dir(path))
	if _, err := os.Stat(path); err == nil {
		_ = durable.Narrow(path, 0o770) // shares refuse it
		return nil
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// UseLittleMemory is for a database that is mostly added to at its end. A cached page takes twice its size.
func (db *DB) UseLittleMemory() error { return db.script("PRAGMA cache_size=-1024") }

// CheckInPlace fails with fs.ErrNotExist if somebody has removed or replaced the
// database. SQLite would go on writing to files that no restart can find.
func (db *DB) CheckInPlace() error {
	for name, opened := range db.files {
		now, err := os.Stat(name)
		if err != nil {
			return err
		}
		if !os.SameFile(now, opened) {
			return fmt.Errorf("%s was replaced: %w", name, fs.ErrNotExist)
		}
	}
	return nil
}

// syncLeftLog syncs the log of a process that may have been killed between writing a commit
// and syncing it. SQLite shows such a commit like any other, and a power loss would undo it.
func syncLeftLog(path string) error {
	err := durable.SyncFiles(durable.Paths{}, []string{path + "-wal"})
	if err == nil {
		return durable.SyncFolder(filepath.Dir(path))
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// OpenToRead opens an existing database whose schema is at most version. If its
// writer has not made the schema yet, the error is fs.ErrNotExist too.
func OpenToRead(path string, version int) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	db, err := connect(path, "ro")
	if err != nil {
		return nil, err
	}
	db.Version, err = db.version(version)
	if err == nil && db.Version == 0 {
		err = os.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func connect(path, mode string) (*DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: fmt.Sprintf("mode=%s&_pragma=busy_timeout(%d)", mode, busyTimeout.Milliseconds()),
	}
	db := &DB{path: path, statements: map[string]*sql.Stmt{}}
	db.pool, err = sql.Open("sqlite", address.String())
	if err != nil {
		return nil, db.explain(err)
	}
	db.conn, err = db.pool.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(db.explain(err), db.pool.Close())
	}
	return db, nil
}

func (db *DB) setUp(migrations []string) error {
	// Large pages take a batch of rows in fewer writes. The log is reused from half
	// of its limit on, since one that grows is slower to sync.
	const settings = "PRAGMA page_size=16384; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA journal_mode=WAL; " +
		"PRAGMA wal_autocheckpoint=256; PRAGMA journal_size_limit=8388608; PRAGMA cache_size=-4096; PRAGMA temp_store=MEMORY"
	// Switching to the write-ahead log ignores the busy timeout.
	err := db.script(settings)
	for deadline := time.Now().Add(busyTimeout); code(err) == codes.SQLITE_BUSY && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		err = db.script(settings)
	}
	if err != nil {
		return err
	}
	if found, err := db.version(len(migrations)); err != nil || found == len(migrations) {
		return err
	}
	return db.migrate(migrations)
}

func (db *DB) migrate(migrations []string) error {
	if err := db.begin(); err != nil {
		return err
	}
	found, err := db.version(len(migrations)) // another process may have been first
	if err != nil {
		return err
	}
	steps := strings.Join(migrations[found:], ";\n")
	if err := db.script(fmt.Sprintf("%s;\nPRAGMA user_version=%d", steps, len(migrations))); err != nil {
		return err
	}
	if err := db.Commit(); err != nil {
		return err
	}
	return durable.SyncFolder(filepath.Dir(db.path))
}

func (db *DB) version(newest int) (found int, err error) {
	if _, err := db.Get("PRAGMA user_version", nil, &found); err != nil {
		return 0, err
	}
	if found > newest {
		return 0, fmt.Errorf("%s has schema version %d, above %d: %w", db.path, found, newest, ErrNewer)
	}
	return found, nil
}

func (db *DB) script(statements string) error {
	_, err := db.conn.ExecContext(context.Background(), statements)
	return db.explain(err)
}

// Close drops what was not committed.
func (db *DB) Close() error {
	db.Rollback()
	for _, statement := range db.statements {
		_ = statement.Close() // nothing is left to lose
	}
	return errors.Join(db.conn.Close(), db.pool.Close())
}

// explain names the file, and lets durable.IsFull see a full disk.
func (db *DB) explain(err error) error {
	if err == nil {
		return nil
	}
	switch code(err) {
	case codes.SQLITE_FULL:
		err = syscall.ENOSPC
	case codes.SQLITE_IOERR, codes.SQLITE_CANTOPEN:
		if db.diskIsFull() {
			err = syscall.ENOSPC
		}
	}
	return fmt.Errorf("%s: %w", db.path, err)
}

// diskIsFull finds out by a write, since SQLite may report a full disk as a plain I/O error.
func (db *DB) diskIsFull() bool {
	probe := db.path + "-probe"
	defer os.Remove(probe)
	return durable.IsFull(os.WriteFile(probe, make([]byte, 64<<10), 0o600))
}

func code(err error) int {
	if failure, found := errors.AsType[*driver.Error](err); found {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}
