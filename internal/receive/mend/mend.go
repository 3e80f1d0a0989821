// Package mend rebuilds lost pieces from their parity.
//
// A Mender keeps a copy of each member of a group as it passes (take.go), since its file may have
// landed and gone before the parity comes. Between two batches it reviews the groups (review.go). One
// that is whole ends. One that can be rebuilt has its lost pieces put in a folder queue of their own,
// which is read beside the receiver's (consumer.go). For the others it plans what to resend (plan.go).
package mend

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
)

// Aggregator is what a mender asks of the one that gets its pieces.
type Aggregator interface {
	Lacks(transferID string, number int64) (bool, error)
	TakeRoom(size, leaving int64) bool
	AwaitsRoom() (all, curable int)
}

// Options are all required.
type Options struct {
	// State is the aggregator's state folder.
	State      string
	Aggregator Aggregator
	Keys       pack.Keys
	// Expire is how long a group may be idle, and Retain how long one that has ended is known.
	Expire, Retain time.Duration
	Log            *slog.Logger
}

// DiskError is a failure of the mender's own disk, as opposed to one of the queue.
type DiskError struct{ Err error }

func (e DiskError) Error() string { return e.Err.Error() }

func (e DiskError) Unwrap() error { return e.Err }

// Mender is for one goroutine at a time. After a DiskError, close it and acknowledge nothing.
type Mender struct {
	Options
	folder   string
	store    *store // nil until a piece of a group has come
	unpacker *pack.Unpacker
	shard    parity.Shard
	opened   int64

	// changed has the keys of the groups that are worth a review.
	changed                    map[int64]bool
	lastReview, lastFullReview time.Time
	// mayHaveLost says that some piece's coming again could complete a group.
	mayHaveLost bool
	// mayHaveRebuilt says that the queue of rebuilt pieces is worth a look.
	mayHaveRebuilt bool

	damage damageLog
}

// Open creates nothing until a piece with parity comes.
func Open(options Options) (*Mender, error) {
	m := &Mender{
		Options: options, folder: filepath.Join(options.State, folderName), opened: now(), changed: map[int64]bool{},
		unpacker: pack.NewUnpacker(options.Keys), damage: newDamageLog(),
	}
	if _, err := os.Stat(m.folder); errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	m.mayHaveRebuilt = true
	if err := m.openStore(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Mender) openStore() (err error) {
	if m.store != nil {
		return nil
	}
	if m.store, err = openStore(m.folder); err != nil {
		return err
	}
	return m.noteLost()
}

func (m *Mender) noteLost() (err error) {
	m.mayHaveLost, err = m.store.Get("SELECT 1 FROM lost LIMIT 1", nil, new(int))
	return err
}

func (m *Mender) sync() error {
	if m.store == nil {
		return nil
	}
	return m.store.sync()
}

// Close drops what came since the last acknowledgement.
func (m *Mender) Close() error {
	if m.store == nil {
		return nil
	}
	return m.store.close()
}
