package merge

import (
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// merge applies the newest change of each key.
func (s *sink) merge() error {
	newest := "line DESC"
	if s.order >= 0 {
		if err := s.checkOrder(); err != nil {
			return err
		}
		newest = s.rank(fmt.Sprint("c", s.order)) + " DESC, " + newest
	}
	err := s.run(
		fmt.Sprintf(`CREATE %s %s AS SELECT * FROM
			(SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s) AS place FROM %s) AS ranked WHERE place = 1`,
			s.kind, s.latest, s.list(s.key, "{c}", ", "), newest, s.changes),
		"ANALYZE "+s.latest,
	)
	if err != nil {
		return err
	}
	if s.order >= 0 {
		err = s.run(s.dropOutdated()...)
	} else {
		err = s.checkIsNewest()
	}
	if err != nil {
		return err
	}
	if err := s.database.closeWorkspace(s.tx); err != nil {
		return err
	}
	if err := s.apply(); err != nil {
		return err
	}
	return s.run("DROP TABLE " + s.latest)
}

// sameKey joins a row t to a change c.
func (s *sink) sameKey() string { return s.list(s.key, "t.{name} = c.{c}", " AND ") }

// dropOutdated leaves out changes that are older than their row, or than its deletion.
func (s *sink) dropOutdated() []string {
	olderThan := func(table string) string {
		return fmt.Sprintf(`DELETE FROM %s AS c WHERE EXISTS (SELECT 1 FROM %s AS t WHERE %s AND %s > %s)`,
			s.latest, table, s.sameKey(), s.rank(s.storedOrder()), s.rank(fmt.Sprint("c.c", s.order)))
	}
	if (s.marker < 0 && !s.hasDeleted) || slices.Contains(s.key, s.order) {
		return []string{olderThan(s.table())}
	}
	kept := s.required()
	deleted := s.deleted()
	return []string{
		s.create(deleted, kept),
		olderThan(s.table()),
		olderThan(deleted),
		fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s)`, deleted, s.list(s.key, "{name}", ", "), s.list(s.key, "{c}", ", "), s.latest),
		fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s FROM %s WHERE deleted`, deleted, s.list(kept, "{name}", ", "), s.list(kept, "{c}", ", "), s.latest),
	}
}

// apply needs no unique index, which a table made by others may lack.
func (s *sink) apply() (err error) {
	load := s.load
	if _, err := s.tx.Get(`SELECT count(*) FROM `+s.latest+` WHERE deleted`, nil, &load.Deleted); err != nil {
		return err
	}
	if load.Deleted > 0 {
		err := s.run(fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s WHERE deleted)`,
			s.table(), s.list(s.key, "{name}", ", "), s.list(s.key, "{c}", ", "), s.latest))
		if err != nil {
			return err
		}
	}
	var updated int64
	if others := slices.DeleteFunc(slices.Clone(s.stored), func(at int) bool { return slices.Contains(s.key, at) }); len(others) > 0 {
		updated, err = s.tx.change(fmt.Sprintf(`UPDATE %s AS t SET %s FROM %s AS c WHERE %s`, s.table(), s.list(others, "{name} = c.{c}", ", "), s.latest, s.sameKey()))
		if err != nil {
			return err
		}
	}
	load.Added, err = s.tx.change(fmt.Sprintf(`%s WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s)`, s.insert(s.latest), s.table(), s.sameKey()))
	if updated+load.Deleted > 0 {
		load.Added = ledger.Unknown
	}
	return err
}
