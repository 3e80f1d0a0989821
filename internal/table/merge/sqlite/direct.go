package sqlite

import (
	"database/sql/driver"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	// stagedBits is the size of the set of keys that have a row in the work table.
	stagedBits = 1 << 24
	// mostAdded bounds the keys that are remembered as added. Past it, rows go to the work table.
	mostAdded = 900_000
)

// directMerge upserts rows as they come. A delete goes to the work table instead, since a later row of its key
// must find the old one still there. So does a row that breaks a constraint, which a later one may put right.
type directMerge struct {
	work           *database.WorkTable
	insert, upsert insert
	keyPlaces      []int // among the stored fields
	seed           maphash.Seed

	stagedKeys []uint64 // a bit for each hash; keys that share one are all staged, which is slower but as right
	staged     []change // the rows of one batch that are left for the work table

	merged database.Merged
	// added has the hashes of the keys that the file has added, until it overwrites another. It is nil if the table was empty.
	added map[uint64]struct{}
}

// isPlain holds for a table that shows nobody in which order its rows came, and tells keys apart as the work table does.
const isPlain = `SELECT 1 FROM sqlite_schema
	WHERE name = $1 COLLATE NOCASE AND type = 'table' AND sql NOT LIKE '%COLLATE%' AND sql NOT LIKE 'CREATE VIRTUAL%'
		AND NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = $1 COLLATE NOCASE)
		AND NOT EXISTS (SELECT 1 FROM pragma_index_list($1) WHERE "unique" AND origin <> 'pk')`

// suitsDirectMerge reports whether a table is plain, and its primary key is that of the merge.
func suitsDirectMerge(work *database.WorkTable, table string) (bool, error) {
	if found, err := work.Tx.Get(isPlain, []any{table}, new(int)); !found {
		return false, err
	}
	var name string
	var primary, key []string
	collect := func() error {
		primary = append(primary, name)
		return nil
	}
	err := work.Tx.Each(`SELECT name FROM pragma_table_info($1) WHERE pk > 0`, []any{table}, collect, &name)
	for _, at := range work.Key {
		key = append(key, work.Columns[at].Name)
	}
	slices.Sort(primary)
	slices.Sort(key)
	return err == nil && slices.Equal(primary, key), err
}

func (file) MergeDirectly(work *database.WorkTable, table string) (database.DirectMerge, error) {
	if suits, err := suitsDirectMerge(work, table); !suits {
		return nil, err
	}
	d := &directMerge{work: work, seed: maphash.MakeSeed()}
	hasRows, err := work.Tx.Get("SELECT 1 FROM "+database.Quote(table)+" LIMIT 1", nil, new(int))
	if err != nil {
		return nil, err
	}
	if hasRows {
		d.added = map[uint64]struct{}{}
	} else {
		d.merged.Revisited = math.MaxInt64
	}
	var names, updates []string
	for place, at := range work.Stored {
		name := database.Quote(work.Columns[at].Name)
		names = append(names, name)
		if slices.Contains(work.Key, at) {
			d.keyPlaces = append(d.keyPlaces, place)
		} else {
			updates = append(updates, name+" = excluded."+name)
		}
	}
	// OR ABORT overrules a table's own ON CONFLICT, and the alias serves one that is named "excluded".
	start := fmt.Sprintf("INSERT OR ABORT INTO %s AS t (%s)", database.Quote(table), strings.Join(names, ", "))
	d.insert = insert{start: start, end: "ON CONFLICT DO NOTHING", width: len(names)}
	d.upsert = d.insert
	if len(updates) > 0 {
		d.upsert.end = "ON CONFLICT DO UPDATE SET " + strings.Join(updates, ", ")
	}
	return d, work.Tx.Exec(directCache)
}

func (d *directMerge) NewWriter() rows.Writer { return &writer{work: d.work, direct: d} }

func (d *directMerge) Finish() (database.Merged, error) {
	return d.merged, d.work.Tx.Exec(workCache)
}

// hashKey gives the same hash for keys that SQLite takes for equal.
func (d *directMerge) hashKey(values []any) (hash uint64) {
	for _, place := range d.keyPlaces {
		var part uint64
		switch value := values[place].(type) {
		case int64:
			part = uint64(value)
		case float64:
			part = maphash.Comparable(d.seed, value)
			if whole := int64(value); float64(whole) == value {
				part = uint64(whole)
			}
		case string:
			part = maphash.String(d.seed, value)
		case []byte:
			part = maphash.Bytes(d.seed, value)
		}
		hash = maphash.Comparable(d.seed, [2]uint64{hash, part})
	}
	return hash
}

// write merges the rows of a batch, and returns those that are to go to the work table.
func (d *directMerge) write(conn driver.Conn, changes []change) ([]change, error) {
	for _, statement := range []*insert{&d.insert, &d.upsert} {
		statement.conn = conn
		defer statement.close()
	}
	d.staged = d.staged[:0]
	size := d.groupSize(changes)
	group := make([]change, 0, size)
	for i, c := range changes {
		if c.isDeleted || d.isStaged(c) || d.isFull() {
			d.stage(c)
		} else {
			group = append(group, c)
		}
		isLast := i == len(changes)-1
		if len(group) == size || (isLast && len(group) > 0) {
			if err := d.mergeOrStage(group); err != nil {
				return nil, err
			}
			group = group[:0]
		}
	}
	d.countRevisited()
	return d.staged, nil
}

// isFull reports whether one more key could not be told from those of earlier loads, while that still matters.
func (d *directMerge) isFull() bool {
	return d.added != nil && d.merged.Added >= mostAdded && !d.merged.HasOverwritten
}

// countRevisited counts, once each, the staged keys that the file itself has added.
func (d *directMerge) countRevisited() {
	for _, c := range d.staged {
		if _, isOwn := d.added[c.key]; isOwn {
			delete(d.added, c.key)
			d.merged.Revisited++
		}
	}
}

// groupSize is 1 for keys in no order. A statement of several rows copies each page that it
// changes to a journal of its own, which pays only if its rows share their pages.
func (d *directMerge) groupSize(changes []change) int {
	const step = groupRows
	falls := 0
	for i := step; i < len(changes); i += step {
		if isLess(changes[i].values[d.keyPlaces[0]], changes[i-step].values[d.keyPlaces[0]]) {
			falls++
		}
	}
	if falls > len(changes)/step/8 {
		return 1
	}
	return groupRows
}

// isLess compares integers and texts, which nearly all keys are.
func isLess(a, b any) bool {
	if text, isText := a.(string); isText {
		other, _ := b.(string)
		return text < other
	}
	number, _ := a.(int64)
	other, _ := b.(int64)
	return number < other
}

func (d *directMerge) isStaged(c change) bool {
	return d.stagedKeys != nil && d.stagedKeys[c.key%stagedBits/64]&(1<<(c.key%64)) != 0
}

func (d *directMerge) stage(c change) {
	if d.stagedKeys == nil {
		d.stagedKeys = make([]uint64, stagedBits/64)
	}
	d.stagedKeys[c.key%stagedBits/64] |= 1 << (c.key % 64)
	d.staged = append(d.staged, c)
}

// mergeOrStage stages all of a group if one of its rows breaks a constraint.
func (d *directMerge) mergeOrStage(group []change) error {
	err := d.merge(group)
	if !d.work.Tx.Database.BlamesData(err) {
		return err
	}
	for _, c := range group {
		d.stage(c)
	}
	return nil
}

// merge counts the rows that it adds, until one overwrites a row of an earlier load. Then the load can no longer be taken out.
func (d *directMerge) merge(group []change) error {
	if d.merged.HasOverwritten {
		_, err := d.upsert.run(group)
		return err
	}
	added, err := d.insert.run(group)
	if err != nil {
		return err
	}
	d.merged.Added += added
	wereAllNew := d.added == nil || d.remember(group) == added
	if added == int64(len(group)) {
		return nil
	}
	updated, err := d.upsert.run(group)
	isWritten := updated > 0 || err != nil // after a failure, by the work table
	d.merged.HasOverwritten = isWritten && !wereAllNew
	return err
}

// remember counts the keys that the file has not had before.
func (d *directMerge) remember(group []change) int64 {
	before := len(d.added)
	for _, c := range group {
		d.added[c.key] = struct{}{}
	}
	return int64(len(d.added) - before)
}
