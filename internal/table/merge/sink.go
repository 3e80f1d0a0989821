package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// sink copies a file to the temporary table piecewise_changes, and then merges
// that. Its columns are c0, c1 and so on, then line and deleted.
type sink struct {
	*Table
	roles
	fields rows.Fields
	stored []int // the fields that the table has
	// hasDeleted says that an earlier file left keys in the table of deleted ones.
	hasDeleted bool
	// orderAsText says that the ordering column is meant as text. Other text must hold numbers or times.
	orderAsText bool
}

// NewSink makes the table if it is missing.
func (t *Table) NewSink(_ context.Context, _ string, fields rows.Fields, constants rows.Constants, typed bool) (_ rows.Sink, err error) {
	s := &sink{Table: t, fields: fields}
	if s.roles, err = t.settings.roles(t.database, fields); err != nil {
		return nil, err
	}
	for i, field := range fields {
		switch {
		case len(t.existing) == 0 || s.isAmong(t.existing, i):
			s.stored = append(s.stored, i)
		case i != s.marker:
			return nil, rows.Refusef("the table %q has no column %q; add it there, or leave it out of the schema (--filename-column '' leaves out the file's name)", t.settings.Table, field.Name)
		}
	}
	if s.order >= 0 {
		s.orderAsText = t.settings.OrderAsText || typed && constants[s.order] == nil
		remembered, err := t.tx.columns(t.deleted())
		if err != nil {
			return nil, err
		}
		s.hasDeleted = !slices.ContainsFunc(s.Required(), func(at int) bool { return !s.isAmong(remembered, at) })
	}
	all := make([]int, len(fields))
	for i := range all {
		all[i] = i
	}
	if len(t.existing) == 0 {
		if err := s.run(s.create(s.table(), all)); err != nil {
			return nil, err
		}
	}
	return s, s.run(`CREATE TEMPORARY TABLE piecewise_changes (` + s.list(all, "{c} {type}", ", ") + `, line BIGINT, deleted BOOLEAN)`)
}

func (s *sink) isAmong(columns []string, at int) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return s.database.sameName(name, s.fields[at].Name) })
}

// list joins a pattern's text for each of some fields.
func (s *sink) list(chosen []int, pattern, separator string) string {
	items := make([]string, len(chosen))
	for i, at := range chosen {
		field := s.fields[at]
		items[i] = strings.NewReplacer("{name}", quote(field.Name), "{c}", fmt.Sprint("c", at), "{type}", s.database.columnType(field.Type),
			"{ordering}", s.database.ordering(field.Type)).Replace(pattern)
	}
	return strings.Join(items, separator)
}

func (s *sink) create(table string, columns []int) string {
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (%s, PRIMARY KEY (%s))`, table, s.list(columns, "{name} {type}", ", "), s.list(s.key, "{name}", ", "))
}

func (s *sink) run(statements ...string) error {
	for _, statement := range statements {
		if err := s.tx.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) BatchSize() rows.Size { return rows.Size{Rows: 1<<17/len(s.fields) + 1, Bytes: 1 << 20} }

func (s *sink) Required() []int {
	if s.order < 0 {
		return s.key
	}
	return append(slices.Clone(s.key), s.order)
}

func (s *sink) NewWriter() rows.Writer { return s.database.newWriter(s) }

func (s *sink) Finish(context.Context) error {
	if err := s.database.narrow(s.tx, s.limit); err != nil {
		return err
	}
	newest := "line DESC"
	if s.order >= 0 {
		if err := s.checkOrder(); err != nil {
			return err
		}
		newest = s.rank(fmt.Sprint("c", s.order)) + " DESC, " + newest
	}
	statements := []string{
		fmt.Sprintf(`CREATE TEMPORARY TABLE piecewise_latest AS SELECT * FROM
			(SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s) AS place FROM piecewise_changes) AS ranked WHERE place = 1`,
			s.list(s.key, "{c}", ", "), newest),
		`ANALYZE piecewise_latest`,
	}
	if s.order >= 0 {
		statements = append(statements, s.dropOutdated()...)
	}
	statements = append(statements, s.apply()...)
	return s.run(append(statements, `DROP TABLE piecewise_latest`, `DROP TABLE piecewise_changes`)...)
}

func (s *sink) table() string { return s.database.qualify(s.settings.Table) }

// sameKey joins a row t to a change c.
func (s *sink) sameKey() string { return s.list(s.key, "t.{name} = c.{c}", " AND ") }

// dropOutdated leaves out changes that are older than their row, or than its deletion.
func (s *sink) dropOutdated() []string {
	olderThan := func(table string) string {
		return fmt.Sprintf(`DELETE FROM piecewise_latest AS c WHERE EXISTS (SELECT 1 FROM %s AS t WHERE %s AND %s > %s)`,
			table, s.sameKey(), s.rank(s.storedOrder()), s.rank(fmt.Sprint("c.c", s.order)))
	}
	if s.marker < 0 && !s.hasDeleted || slices.Contains(s.key, s.order) {
		return []string{olderThan(s.table())}
	}
	kept, deleted := s.Required(), s.deleted()
	keyNames := s.list(s.key, "{name}", ", ")
	return []string{
		s.create(deleted, kept),
		olderThan(s.table()),
		olderThan(deleted),
		fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM piecewise_latest)`, deleted, keyNames, s.list(s.key, "{c}", ", ")),
		fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s FROM piecewise_latest WHERE deleted`, deleted, s.list(kept, "{name}", ", "), s.list(kept, "{c}", ", ")),
	}
}

// apply needs no unique index, which a table made by others may lack.
func (s *sink) apply() []string {
	statements := []string{fmt.Sprintf(`DELETE FROM %s WHERE (%s) IN (SELECT %s FROM piecewise_latest WHERE deleted)`,
		s.table(), s.list(s.key, "{name}", ", "), s.list(s.key, "{c}", ", "))}
	if others := slices.DeleteFunc(slices.Clone(s.stored), func(at int) bool { return slices.Contains(s.key, at) }); len(others) > 0 {
		statements = append(statements, fmt.Sprintf(`UPDATE %s AS t SET %s FROM piecewise_latest AS c WHERE %s`,
			s.table(), s.list(others, "{name} = c.{c}", ", "), s.sameKey()))
	}
	return append(statements, fmt.Sprintf(
		`INSERT INTO %s (%s) SELECT %s FROM piecewise_latest AS c WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %[1]s AS t WHERE %[4]s)`,
		s.table(), s.list(s.stored, "{name}", ", "), s.list(s.stored, "c.{c}", ", "), s.sameKey()))
}
