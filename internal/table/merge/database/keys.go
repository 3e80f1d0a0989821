package database

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// mostKeys bounds the memory of a keySet to about 20 MiB.
const mostKeys = 900_000

var keySeed = maphash.MakeSeed()

// keySet shows that no key of a file repeats, which spares the database a search for such keys.
type keySet struct {
	lock      sync.Mutex
	hashes    map[uint64]struct{}
	mayRepeat bool
}

// NoteKeys takes every batch that goes to the work table. Writers may call it side by side.
func (w *WorkTable) NoteKeys(batch *rows.Batch) {
	keys := &w.keys
	keys.lock.Lock()
	defer keys.lock.Unlock()
	if keys.mayRepeat || len(w.Key) == 0 {
		return
	}
	if keys.hashes == nil {
		keys.hashes = map[uint64]struct{}{}
	}
	before := len(keys.hashes)
	mayJoinKeys := slices.ContainsFunc(w.Key, func(at int) bool { return !w.Columns[at].keepsApart(w.Fields[at].Type.Kind) })
	if !mayJoinKeys && before < mostKeys {
		for row := range batch.Len() {
			keys.hashes[w.hashKey(batch, row)] = struct{}{}
		}
	}
	if len(keys.hashes) < before+batch.Len() {
		keys.mayRepeat = true
		keys.hashes = nil
	}
}

// HasDistinctKeys reports whether keys were noted, and it is certain that none came twice.
func (w *WorkTable) HasDistinctKeys() bool { return w.keys.hashes != nil }

func (w *WorkTable) hashKey(batch *rows.Batch, row int) (hash uint64) {
	for _, at := range w.Key {
		value := batch.Columns[at]
		var part uint64
		if value.Variable() {
			part = maphash.Bytes(keySeed, value.Text(value.Slot(row)))
		} else {
			part = uint64(value.Words[value.Slot(row)])
		}
		hash = maphash.Comparable(keySeed, [2]uint64{hash, part})
	}
	return hash
}

// keepsApart reports whether a column takes no two values of a kind for equal. One of numbers does so with "1" and "1.0".
func (c *Column) keepsApart(kind rows.Kind) bool {
	if c.Probe != "" { // only the server knows this type
		return false
	}
	switch kind {
	case rows.String:
		return c.Family == TextFamily && !c.IsPadded
	case rows.Integer, rows.Decimal, rows.Date, rows.Timestamp:
		return c.Family != BooleanFamily
	}
	return false
}
