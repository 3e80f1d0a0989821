package mend

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
)

// tidy frees what is no longer worth its room. It is for a queue that is drained, since until
// then that may hold what a group lacks.
func (m *Mender) tidy() error {
	if m.store == nil {
		return nil
	}
	if err := m.expire(); err != nil {
		return err
	}
	if _, curable := m.Aggregator.AwaitsRoom(); curable > 0 {
		return m.makeRoom()
	}
	return nil
}

func (m *Mender) expire() error {
	idle, err := m.store.keys("WHERE has_ended = 0 AND touched < ?", time.Now().Add(-m.Expire).UnixNano())
	if err != nil {
		return err
	}
	for _, key := range idle {
		g, err := m.store.load(key)
		if err != nil {
			return err
		}
		g.absent = notCompleted
		if err := m.store.end(g); err != nil {
			return err
		}
	}
	if err := m.store.sync(); err != nil {
		return err
	}
	const old = "FROM groups WHERE has_ended = 1 AND touched < ?"
	before := time.Now().Add(-m.Retain).UnixNano()
	if hasOld, err := m.store.Get("SELECT 1 "+old, sqlite.Args{before}, new(int)); !hasOld {
		return err
	}
	if err := m.store.Exec("DELETE "+old, before); err != nil {
		return err
	}
	return m.store.sync()
}

// makeRoom gives up the copies of members, so that they keep no file from landing. The parity stays.
func (m *Mender) makeRoom() error {
	keys, err := m.store.numbers("SELECT DISTINCT grp FROM shards WHERE slot >= 0 AND size > 0")
	if err != nil || len(keys) == 0 {
		return err
	}
	m.Log.Warn("a file has no room, so the copies that parity needs are dropped: if pieces are lost, use resend")
	for _, key := range keys {
		if err := m.dropCopies(key); err != nil {
			return err
		}
	}
	return m.store.sync()
}

func (m *Mender) dropCopies(key int64) error {
	var copies []parity.Extent
	var e parity.Extent
	err := m.store.Each("SELECT start, size FROM shards WHERE grp = ? AND slot >= 0 ORDER BY start", sqlite.Args{key}, func() error {
		if last := len(copies) - 1; last >= 0 && copies[last].Offset+copies[last].Size == e.Offset {
			copies[last].Size += e.Size
		} else if !e.IsAbsent() {
			copies = append(copies, e)
		}
		return nil
	}, &e.Offset, &e.Size)
	if err == nil {
		err = m.store.Exec("UPDATE shards SET size = 0 WHERE grp = ? AND slot >= 0", key)
	}
	if err == nil {
		err = m.store.sync()
	}
	if err != nil {
		return err
	}
	g, err := m.store.load(key)
	if err != nil {
		return err
	}
	for _, e := range copies {
		durable.Free(g.copies.File, e.Offset, e.Size)
	}
	m.noteChange(g)
	return nil
}
