// Package sendstate remembers what senders have sent: enough to resume a run, to
// repair a transfer, and to send no file twice. All jobs share one database.
package sendstate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

const databaseName = "sender.db"

var migrations = []string{`
CREATE TABLE jobs (key TEXT PRIMARY KEY, run TEXT NOT NULL, token TEXT NOT NULL, purged INTEGER NOT NULL);
CREATE TABLE transfers (
	sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, slot TEXT NOT NULL, run TEXT NOT NULL, stage TEXT NOT NULL,
	touched INTEGER NOT NULL, total INTEGER NOT NULL DEFAULT 0, confirmed INTEGER NOT NULL DEFAULT 0, checkpoint BLOB,
	checksum TEXT NOT NULL DEFAULT '', missing TEXT NOT NULL DEFAULT '', probes INTEGER NOT NULL DEFAULT 0,
	gone INTEGER NOT NULL DEFAULT 0, record BLOB NOT NULL);
CREATE INDEX transfers_by_slot ON transfers (slot);
CREATE INDEX transfers_awaiting ON transfers (run) WHERE stage = 'awaiting';
CREATE INDEX transfers_with_gaps ON transfers (run) WHERE stage = 'awaiting' AND missing != ''`, `
ALTER TABLE transfers ADD COLUMN due INTEGER NOT NULL DEFAULT 0;
UPDATE transfers SET due = touched + 60000 WHERE stage = 'awaiting';
CREATE INDEX transfers_abandoned ON transfers (slot) WHERE stage = 'abandoned';
CREATE INDEX transfers_leaving ON transfers (sequence) WHERE gone = 3;
CREATE TABLE last_sent (queue TEXT PRIMARY KEY, id TEXT NOT NULL, name TEXT NOT NULL, started INTEGER NOT NULL)`, `
CREATE TABLE counters (key TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, last INTEGER NOT NULL, sent TEXT NOT NULL)`}

// ErrBusy says that the same job is running already.
var ErrBusy = errors.New("another sender is running this job: the same sources to the same queue")

// State is safe for concurrent use.
type State struct {
	folder string
	mu     sync.Mutex
	db     *sqlite.DB
	waiter retry.Waiter
}

// Open opens or creates the state in a folder. A full disk makes it, and every
// change later, wait.
func Open(ctx context.Context, folder string, log *slog.Logger) (*State, error) {
	s := &State{folder: folder, waiter: retry.Waiter{Log: log, For: "room for the state in " + folder}}
	err := s.whenThereIsRoom(ctx, func() (err error) {
		if err := durable.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		s.db, err = sqlite.Open(filepath.Join(folder, databaseName), migrations...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the sender's state (see %s): %w", optionname.Of("state"), err)
	}
	return s, nil
}

// Exists reports whether a folder holds a state.
func Exists(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, databaseName))
	return err == nil
}

// OpenToRead opens a state as it is, while senders use it or not.
func OpenToRead(folder string) (*State, error) {
	db, err := sqlite.OpenToRead(filepath.Join(folder, databaseName), len(migrations))
	return &State{folder: folder, db: db}, err
}

func (s *State) whenThereIsRoom(ctx context.Context, try func() error) error {
	return s.waiter.While(ctx, durable.IsFull, try)
}

// Tx reads and changes the state.
type Tx struct{ db *sqlite.DB }

// Do makes all of work's changes durably, or none. It may call work again.
func (s *State) Do(ctx context.Context, work func(Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.whenThereIsRoom(ctx, func() error {
		defer s.db.Rollback()
		if err := work(Tx{s.db}); err != nil {
			return err
		}
		return s.db.Commit()
	})
}

// Close closes the database.
func (s *State) Close() error { return s.db.Close() }

// NewToken returns 32 random hex digits.
func NewToken() string { return checksum.Key(rand.Text()) }

// Lock takes a job for this process, or fails with ErrBusy.
func (s *State) Lock(ctx context.Context, key string) (unlock func(), err error) {
	path := filepath.Join(s.folder, "job-"+key+".lock")
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.whenThereIsRoom(ctx, func() error {
		for {
			if locked, err := lock.TryLock(); err != nil {
				return err
			} else if !locked {
				return ErrBusy
			}
			// Its last holder may have removed the file that was just locked.
			held, _ := lock.Stat()
			if named, err := os.Stat(path); err == nil && held != nil && os.SameFile(held, named) {
				return nil
			}
			if err := lock.Unlock(); err != nil {
				return err
			}
		}
	})
	return func() {
		_ = os.Remove(path) // one that stays is harmless
		_ = lock.Close()
	}, err
}

// Job is a sender's command, across the times that it is run.
type Job struct {
	Key string
	// Run stays the same until a run has completed.
	Run string
	// Token names the job's reply queue.
	Token  string
	Purged time.Time
}

// Job returns the job with a key, which it creates if need be.
func (tx Tx) Job(key string) (Job, error) {
	job := Job{Key: key, Run: rand.Text()[:13], Token: NewToken(), Purged: time.Unix(0, 0)}
	var purged int64
	found, err := tx.db.Get("SELECT run, token, purged FROM jobs WHERE key = ?", sqlite.Args{key}, &job.Run, &job.Token, &purged)
	job.Purged = time.Unix(purged, 0)
	if err != nil || found {
		return job, err
	}
	return job, tx.SaveJob(job)
}

// SaveJob stores a job as it is.
func (tx Tx) SaveJob(job Job) error {
	return tx.db.Exec("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?)", job.Key, job.Run, job.Token, job.Purged.Unix())
}

// EndJob forgets a job whose run has completed, so that the next is a new one.
func (tx Tx) EndJob(job Job) error { return tx.db.Exec("DELETE FROM jobs WHERE key = ?", job.Key) }

// Get returns what one query reads.
func Get[T any](ctx context.Context, s *State, query func(Tx) (T, error)) (result T, err error) {
	err = s.Do(ctx, func(tx Tx) (err error) {
		result, err = query(tx)
		return err
	})
	return result, err
}
