// Package history keeps what agents did: a durable log of events that only grows, in one
// SQLite file beside their state. Several processes may use one history at once.
//
// Each entry's hash covers the one before it, so that a change can be found (chain.go).
// Searches go by a small copy of the fields that can be asked for (index.go).
package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// FileName is that of the history in its folder.
const FileName = "history.db"

// An event that is repeated has the same start time too. With that in front of the random id, new
// entries lie together in the index, and a commit writes a page of it in place of one for each entry.
var migrations = []string{`
CREATE TABLE entries (
	sequence INTEGER PRIMARY KEY, started INTEGER NOT NULL, id TEXT NOT NULL, added INTEGER NOT NULL, terms TEXT NOT NULL,
	entry TEXT NOT NULL, hash BLOB NOT NULL, UNIQUE (started, id));
CREATE TABLE chain (first INTEGER NOT NULL, hash_before BLOB NOT NULL, last INTEGER NOT NULL, last_hash BLOB NOT NULL);
INSERT INTO chain VALUES (1, zeroblob(32), 0, zeroblob(32));
CREATE TABLE search (block INTEGER NOT NULL, field TEXT NOT NULL, lines TEXT NOT NULL, PRIMARY KEY (block, field))`}

// Log is one history. It is safe for concurrent use.
type Log struct {
	path       string
	isReadOnly bool
	now        func() time.Time

	mu        sync.Mutex
	db        *sqlite.DB // nil until it is needed, and after a failure
	nextPurge time.Time
}

// Open returns the history in a folder. It touches the disk only when it is used, and then
// creates its file if need be. It never creates the folder, whose mount may be away.
func Open(folder string) *Log { return &Log{path: filepath.Join(folder, FileName), now: time.Now} }

// OpenToRead returns a history that changes nothing. While there is none in the folder,
// its methods fail with fs.ErrNotExist.
func OpenToRead(folder string) *Log {
	l := Open(folder)
	l.isReadOnly = true
	return l
}

// Exists reports whether a folder holds a history.
func Exists(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, FileName))
	return err == nil
}

// Begin creates a missing history as an agent starts, so that it is the agent's user's before an
// operator's command adds to it. It leaves a failure for the first Add to report.
func Begin(folder string) {
	if Exists(folder) {
		return
	}
	l := Open(folder)
	_ = l.connect()
	_ = l.Close()
}

// Path returns the history's file.
func (l *Log) Path() string { return l.path }

// Close releases the file. A later call of another method opens it again.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.disconnect()
}

func (l *Log) disconnect() error {
	db := l.db
	l.db = nil
	if db == nil {
		return nil
	}
	return db.Close()
}

func (l *Log) connect() (err error) {
	if l.db != nil && l.db.CheckInPlace() == nil {
		return nil
	}
	_ = l.disconnect() // its file has been removed
	if l.isReadOnly {
		l.db, err = sqlite.OpenToRead(l.path, len(migrations))
	} else {
		l.db, err = sqlite.Open(l.path, migrations...)
	}
	if err != nil {
		return err
	}
	return l.db.UseLittleMemory()
}

// use runs work on the database, and drops what that has not committed.
func (l *Log) use(ctx context.Context, work func(*sqlite.DB) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.connect(); err != nil {
		return err
	}
	err := work(l.db)
	l.db.Rollback()
	if err != nil {
		_ = l.disconnect() // on a full disk, this frees the room that the attempt has taken
	}
	return err
}

// Add appends entries, and returns nil once they are on stable storage. It passes over one whose
// ID the history has, with the same StartTime. It gives each its Sequence, and an ID and a Time if it has none.
func (l *Log) Add(ctx context.Context, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	rows := make([]row, len(entries))
	for i, entry := range entries {
		var err error
		if rows[i], err = newRow(entry, l.now()); err != nil {
			return err
		}
	}
	err := l.use(ctx, func(db *sqlite.DB) error {
		l.purgeIfDue(db)
		return appendRows(db, rows)
	})
	if err == nil || durable.IsFull(err) || errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("the history cannot be written (if it is damaged, move it away, and a new one is begun): %w", err)
}

func appendRows(db *sqlite.DB, rows []row) error {
	c, err := lockChain(db)
	if err != nil {
		return err
	}
	for _, r := range rows {
		r.sequence = c.last + 1
		hash := r.hashAfter(c.lastHash)
		isNew, err := db.Change("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (started, id) DO NOTHING",
			r.sequence, r.started, r.id, r.added, r.terms, r.text, hash)
		if err != nil {
			return err
		}
		if !isNew {
			continue
		}
		c.last = r.sequence
		c.lastHash = hash
		if endsBlock(r.sequence) {
			if err := storeBlock(db, blockOf(r.sequence)); err != nil {
				return err
			}
		}
	}
	if err := c.store(db); err != nil {
		return err
	}
	return db.Commit()
}

// Last returns the Sequence of the newest entry, which is 0 if there is none.
func (l *Log) Last(ctx context.Context) (sequence int64, err error) {
	err = l.read(ctx, func(_ *sqlite.DB, c chain) error {
		sequence = c.last
		return nil
	})
	return sequence, err
}

// After returns up to limit entries that were added after a Sequence, oldest first. A history
// that was removed begins again at 1, which a follower can tell by Last.
func (l *Log) After(ctx context.Context, sequence int64, limit int) (entries []Entry, err error) {
	err = l.use(ctx, func(db *sqlite.DB) error {
		var r row
		return db.Each("SELECT sequence, entry FROM entries WHERE sequence > ? ORDER BY sequence LIMIT ?", sqlite.Args{sequence, limit}, func() error {
			entry, err := r.decode()
			entries = append(entries, entry)
			return err
		}, &r.sequence, &r.text)
	})
	return entries, err
}
