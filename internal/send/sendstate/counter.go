package sendstate

import (
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
)

// Counter numbers the transfers that go to one receiver: see package serial.
type Counter struct {
	ID   serial.Counter
	Last int64
	// Sent has the latest numbers of which the queue has confirmed a piece.
	Sent ranges.Set
}

// Counter returns the counter with a key, or a new one that is not stored yet.
func (tx Tx) Counter(key string) (c Counter, err error) {
	var sent string
	found, err := tx.db.Get("SELECT id, last, sent FROM counters WHERE key = ?", sqlite.Args{key}, &c.ID, &c.Last, &sent)
	if !found {
		return Counter{ID: serial.NewCounter()}, err
	}
	c.Sent, err = ranges.Parse(sent)
	return c, err
}

// TakeNumbers reserves some numbers after the Last of the counter that it returns.
func (tx Tx) TakeNumbers(key string, count int64) (Counter, error) {
	// Writing comes first, so that no other process takes the same numbers.
	const add = "INSERT INTO counters VALUES (?, ?, ?, '') ON CONFLICT (key) DO UPDATE SET last = last + excluded.last"
	if err := tx.db.Exec(add, key, string(serial.NewCounter()), count); err != nil {
		return Counter{}, err
	}
	c, err := tx.Counter(key)
	c.Last -= count
	return c, err
}

// AddSent records numbers as sent. Call it after another change, so that no other process writes between.
func (tx Tx) AddSent(id serial.Counter, numbers ranges.Set) error {
	var stored string
	if found, err := tx.db.Get("SELECT sent FROM counters WHERE id = ?", sqlite.Args{string(id)}, &stored); !found {
		return err
	}
	sent, err := ranges.Parse(stored)
	if err != nil {
		return err
	}
	return tx.db.Exec("UPDATE counters SET sent = ? WHERE id = ?", ranges.Union(sent, numbers).Latest(serial.MaxInTally).String(), string(id))
}

// HasCounter reports whether a counter is this state's.
func (tx Tx) HasCounter(id serial.Counter) (bool, error) {
	return tx.db.Get("SELECT 1 FROM counters WHERE id = ?", sqlite.Args{string(id)}, new(int))
}

// OfCounter returns a page of the transfers after a Sequence whose record mentions a counter.
func (tx Tx) OfCounter(id serial.Counter, after int64) ([]*Transfer, error) {
	return tx.list("WHERE sequence > ? AND instr(record, ?) ORDER BY sequence LIMIT ?", after, []byte(id), pageSize)
}
