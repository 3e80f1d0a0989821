package history

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

const (
	// Retention is how long an entry is kept after it was added.
	Retention = 400 * 24 * time.Hour

	purgeEvery = time.Hour
	// A purge removes at most this many entries, so that it holds up no agent.
	purgedAtOnce = 10_000
)

// chain has the two ends of the entries that are kept.
type chain struct {
	first, last int64
	// hashBefore is that of the entry before the first, or zeros.
	hashBefore, lastHash []byte
}

const selectChain = "SELECT first, hash_before, last, last_hash FROM chain"

var errNoChain = fmt.Errorf("%w: the record of its first and last entry has been removed", ErrAltered)

// lockChain begins a transaction, so that no other process appends meanwhile.
func lockChain(db *sqlite.DB) (c chain, err error) {
	if err := db.Exec("UPDATE chain SET last = last"); err != nil {
		return c, err
	}
	found, err := db.Get(selectChain, nil, &c.first, &c.hashBefore, &c.last, &c.lastHash)
	if err == nil && !found {
		err = errNoChain
	}
	return c, err
}

func (c chain) store(db *sqlite.DB) error {
	return db.Exec("UPDATE chain SET first = ?, hash_before = ?, last = ?, last_hash = ?", c.first, c.hashBefore, c.last, c.lastHash)
}

// read runs work on the history as it is at one moment, which the open query holds.
func (l *Log) read(ctx context.Context, work func(*sqlite.DB, chain) error) error {
	return l.use(ctx, func(db *sqlite.DB) error {
		var c chain
		found := false
		err := db.Each(selectChain+" LIMIT 1", nil, func() error {
			found = true
			return work(db, c)
		}, &c.first, &c.hashBefore, &c.last, &c.lastHash)
		if err == nil && !found {
			return errNoChain
		}
		return err
	})
}

// hashAfter returns the row's hash, given that of the row before it.
func (r *row) hashAfter(previous []byte) []byte {
	covered := make([]byte, 0, len(previous)+16+len(r.text))
	covered = append(covered, previous...)
	covered = binary.BigEndian.AppendUint64(covered, uint64(r.sequence))
	covered = binary.BigEndian.AppendUint64(covered, uint64(r.added))
	hash := sha256.Sum256(append(covered, r.text...))
	return hash[:]
}

// purgeIfDue leaves a failure to the next purge, since new entries matter more.
func (l *Log) purgeIfDue(db *sqlite.DB) {
	now := l.now()
	if now.Before(l.nextPurge) {
		return
	}
	defer db.Rollback()
	count, err := purge(db, now.Add(-Retention))
	if err != nil || count < purgedAtOnce {
		l.nextPurge = now.Add(purgeEvery)
	}
}

// purge removes the oldest entries, as far as they were added before a time. The newest
// of those stays: its age shows that those before it did not go early.
func purge(db *sqlite.DB, before time.Time) (count int64, err error) {
	c, err := lockChain(db)
	if err != nil {
		return 0, err
	}
	for count < purgedAtOnce {
		var hash []byte
		const ifNextIsOld = "SELECT hash FROM entries WHERE sequence = ?1 AND (SELECT added FROM entries WHERE sequence = ?1 + 1) < ?2"
		mayGo, err := db.Get(ifNextIsOld, sqlite.Args{c.first, before.UnixMilli()}, &hash)
		if err != nil {
			return 0, err
		}
		if !mayGo {
			break
		}
		c.first++
		c.hashBefore = hash
		count++
	}
	if count == 0 {
		return 0, nil
	}
	if err := db.Exec("DELETE FROM entries WHERE sequence < ?", c.first); err != nil {
		return 0, err
	}
	if err := db.Exec("DELETE FROM search WHERE block < ?", blockOf(c.first)); err != nil {
		return 0, err
	}
	if err := c.store(db); err != nil {
		return 0, err
	}
	return count, db.Commit()
}
