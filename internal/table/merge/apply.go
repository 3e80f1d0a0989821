package merge

import (
	"fmt"
	"math"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// merge applies the newest change of each key.
func (s *sink) merge() (err error) {
	var direct database.Merged
	if s.direct != nil {
		if direct, err = s.direct.Finish(); err != nil {
			return err
		}
	}
	if err := s.keepNewest(); err != nil {
		return err
	}
	err = s.run(s.database.Analyze(s.Changes, s.list(s.Key, "{c}", ", ")+", deleted"))
	if err != nil {
		return err
	}
	if s.Order >= 0 {
		err = s.run(s.dropOutdated()...)
	} else {
		err = s.checkIsNewest()
	}
	if err != nil {
		return err
	}
	if err := s.database.CloseWorkspace(s.tx); err != nil {
		return err
	}
	return s.apply(direct)
}

// keepNewest leaves one change of each key in the work table.
func (s *sink) keepNewest() error {
	newest := "line DESC"
	if s.Order >= 0 {
		if err := s.checkOrder(); err != nil {
			return err
		}
		newest = s.rank(fmt.Sprint("c", s.Order)) + " DESC, " + newest
	}
	if s.HasDistinctKeys() {
		return nil
	}
	all := s.Changes
	s.Changes = s.Spare
	return s.run(
		fmt.Sprintf(`CREATE %s %s AS SELECT * FROM
			(SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s) AS place FROM %s) AS ranked WHERE place = 1`,
			s.Kind, s.Changes, s.list(s.Key, "{c}", ", "), newest, all),
		"DROP TABLE "+all,
	)
}

// sameKey joins a row t to a change c.
func (s *sink) sameKey() string { return s.list(s.Key, "t.{name} = c.{c}", " AND ") }

// dropOutdated leaves out changes that are older than their row, or than its deletion.
func (s *sink) dropOutdated() []string {
	olderThan := func(table string) string {
		return fmt.Sprintf(`DELETE FROM %s AS c WHERE EXISTS (SELECT 1 FROM %s AS t WHERE %s AND %s > %s)`,
			s.Changes, table, s.sameKey(), s.rank(s.storedOrder()), s.rank(fmt.Sprint("c.c", s.Order)))
	}
	if (s.Marker < 0 && !s.hasDeleted) || slices.Contains(s.Key, s.Order) {
		return []string{olderThan(s.table())}
	}
	kept := s.Required()
	deleted := s.deleted()
	return []string{
		s.create(deleted, kept),
		olderThan(s.table()),
		olderThan(deleted),
		fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s)`, deleted, s.list(s.Key, "{name}", ", "), s.list(s.Key, "{c}", ", "), s.Changes),
		fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s FROM %s WHERE deleted`, deleted, s.list(kept, "{name}", ", "), s.list(kept, "{c}", ", "), s.Changes),
	}
}

// apply deletes, updates and inserts rows. It needs no unique index, which a table made by others may lack.
func (s *sink) apply(direct database.Merged) error {
	load := s.load
	var changes int64
	if _, err := s.tx.Get("SELECT count(*), count(*) FILTER (WHERE deleted) FROM "+s.Changes, nil, &changes, &load.Deleted); err != nil {
		return err
	}
	if err := s.deleteMarked(); err != nil {
		return err
	}
	updated, err := s.updateExisting()
	if err != nil {
		return err
	}
	added, err := s.insertMissing()
	if err != nil {
		return err
	}
	if err := s.checkApplied(updated+added, changes-load.Deleted); err != nil {
		return err
	}
	load.Added = direct.Added + added
	if direct.HasOverwritten || updated > direct.Revisited || load.Deleted > 0 {
		load.Added = ledger.Unknown
	}
	return nil
}

// insertMissing adds rows in the order of their keys. The limit keeps the search for them apart from the sorting,
// so that it ends before the first row is added: PostgreSQL would else read a table that was empty anew for each row.
func (s *sink) insertMissing() (int64, error) {
	missing := fmt.Sprintf(`(SELECT * FROM %s AS c WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s) LIMIT %d)`,
		s.Changes, s.table(), s.sameKey(), int64(math.MaxInt64))
	return s.tx.Change(s.insert(missing) + " ORDER BY " + s.list(s.Key, "c.{c}", ", "))
}

func (s *sink) deleteMarked() error {
	if s.load.Deleted == 0 {
		return nil
	}
	return s.run(fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s WHERE deleted)`,
		s.table(), s.list(s.Key, "{name}", ", "), s.list(s.Key, "{c}", ", "), s.Changes))
}

// outsideKey lists the stored fields that are no part of the key.
func (s *sink) outsideKey() []int {
	return slices.DeleteFunc(slices.Clone(s.Stored), func(at int) bool { return slices.Contains(s.Key, at) })
}

func (s *sink) updateExisting() (updated int64, err error) {
	others := s.outsideKey()
	if len(others) == 0 {
		return 0, nil
	}
	return s.tx.Change(fmt.Sprintf(`UPDATE %s AS t SET %s FROM %s AS c WHERE %s`,
		s.table(), s.list(others, "{name} = c.{c}", ", "), s.Changes, s.sameKey()))
}

// checkApplied refuses the file if fewer rows were written than it has changes, and the table lacks one of those.
// The count alone proves nothing, since a trigger may write a row itself, or skip an update that changes nothing.
func (s *sink) checkApplied(written, wanted int64) error {
	if written >= wanted {
		return nil
	}
	isApplied := s.sameKey()
	if others := s.outsideKey(); len(others) > 0 {
		isApplied += fmt.Sprintf(" AND (%s) IS NOT DISTINCT FROM (%s)",
			s.list(others, database.AsText("t.{name}"), ", "), s.list(others, database.AsText("c.{c}"), ", "))
	}
	var line int64
	query := fmt.Sprintf(`SELECT c.line FROM %s AS c WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s) ORDER BY c.line LIMIT 1`,
		s.Changes, s.table(), isApplied)
	if isMissing, err := s.tx.Get(query, nil, &line); !isMissing {
		return err
	}
	return rows.Refusef("the table %q did not take the row on line %d, %s", s.settings.Table, line, droppedRows)
}
