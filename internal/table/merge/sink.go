package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// sink copies a file to a work table, and then adds or merges that. Its columns are c0, c1
// and so on, with the types of the table's own, then line and deleted.
type sink struct {
	*Table
	roles
	workspace
	load    *ledger.Entry
	fields  rows.Fields
	columns []column // by field
	stored  []int    // the fields that the table has
	// hasDeleted says that an earlier file left keys in the table of deleted ones.
	hasDeleted bool
	// orderAsText says that the ordering column is meant as text. Other text must hold numbers or times.
	orderAsText bool
	// connection is held by the writer that uses it.
	connection sync.Mutex
}

// workspace has the tables that last for one file.
type workspace struct {
	kind            string // what follows CREATE
	changes, latest string
}

var temporary = workspace{kind: "TEMPORARY TABLE", changes: "piecewise_changes", latest: "piecewise_latest"}

// NewSink makes the table if it is missing.
func (t *Table) NewSink(_ context.Context, load *ledger.Entry, fields rows.Fields, constants rows.Constants, typed bool) (_ rows.Sink, err error) {
	s := &sink{Table: t, load: load, fields: fields}
	if s.roles, err = t.settings.roles(t.database, fields); err != nil {
		return nil, err
	}
	if len(t.existing) == 0 {
		if err := s.makeTable(); err != nil {
			return nil, err
		}
	}
	if err := s.matchColumns(); err != nil {
		return nil, err
	}
	if s.order >= 0 {
		s.orderAsText = t.settings.OrderAsText || (typed && constants[s.order] == nil)
		remembered, err := t.database.columns(t.tx, t.book.Home, t.deletedName())
		if err != nil {
			return nil, err
		}
		s.hasDeleted = !slices.ContainsFunc(s.required(), func(at int) bool { return t.find(remembered, fields[at].Name) < 0 })
	}
	if s.workspace, err = t.database.openWorkspace(t.tx, t.book.Home+"piecewise_work_"+t.hash()); err != nil {
		return nil, err
	}
	return s, s.run(fmt.Sprintf(`CREATE %s %s (%s, line BIGINT, deleted BOOLEAN)`, s.kind, s.changes, s.list(s.stored, "{c} {type}", ", ")))
}

func (s *sink) makeTable() (err error) {
	s.columns = nil
	var all []int
	for at, field := range s.fields {
		all = append(all, at)
		s.columns = append(s.columns, column{name: field.Name, staged: s.database.columnType(field.Type)})
	}
	if err := s.run(s.create(s.table(), all)); err != nil {
		return err
	}
	return s.readColumns()
}

// matchColumns finds each field in the table, which need not have the marker or the file's name.
func (s *sink) matchColumns() error {
	s.columns = make([]column, len(s.fields))
	for at, field := range s.fields {
		isOptional := at == s.marker || (field.Name == s.settings.FilenameColumn && s.settings.FilenameIsOptional)
		if found := s.find(s.existing, field.Name); found >= 0 {
			s.columns[at] = s.existing[found]
			s.stored = append(s.stored, at)
		} else if !isOptional || slices.Contains(s.required(), at) {
			return rows.Refusef("the table %q has no column %q; add it there, or leave it out of the schema", s.settings.Table, field.Name)
		}
	}
	return nil
}

// list joins a pattern's text for each of some fields.
func (s *sink) list(chosen []int, pattern, separator string) string {
	items := make([]string, len(chosen))
	for i, at := range chosen {
		c := s.columns[at]
		items[i] = strings.NewReplacer("{name}", quote(c.name), "{c}", fmt.Sprint("c", at), "{type}", c.staged).Replace(pattern)
	}
	return strings.Join(items, separator)
}

func (s *sink) create(table string, columns []int) string {
	definition := s.list(columns, "{name} {type}", ", ")
	if len(s.key) > 0 {
		definition += ", PRIMARY KEY (" + s.list(s.key, "{name}", ", ") + ")"
	}
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (%s)`, table, definition)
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

// required lists the fields that a change cannot do without.
func (s *sink) required() []int {
	if s.order < 0 || slices.Contains(s.key, s.order) {
		return s.key
	}
	return append(slices.Clone(s.key), s.order)
}

var errRequired = errors.New("it is blank, but a merge needs a value here")

func (s *sink) checkRequired(batch *rows.Batch) {
	for _, at := range s.required() {
		value := batch.Columns[at]
		for row := range batch.Len() {
			slot := value.Slot(row)
			if s.columns[at].isBlank(value, slot) || (value.Variable() && len(value.Text(slot)) == 0) {
				batch.Fail(row, s.fields[at].Name, errRequired)
			}
		}
	}
}

// hasValue is false for a null, and for what a row that is marked as deleted does not need.
func (s *sink) hasValue(batch *rows.Batch, at, row int) bool {
	value := batch.Columns[at]
	if s.columns[at].isBlank(value, value.Slot(row)) {
		return false
	}
	return at == s.order || slices.Contains(s.key, at) || !s.deletes(batch, row)
}

func (s *sink) NewWriter() rows.Writer { return s.database.newWriter(s) }

func (s *sink) Finish(context.Context) error {
	if err := s.database.narrow(s.tx, s.limit); err != nil {
		return err
	}
	finish := s.merge
	if len(s.key) == 0 {
		finish = s.addAll
	}
	if err := finish(); err != nil {
		return err
	}
	return s.run("DROP TABLE " + s.changes)
}

func (s *sink) addAll() (err error) {
	if err := s.database.closeWorkspace(s.tx); err != nil {
		return err
	}
	s.load.Added, err = s.tx.change(s.insert(s.changes) + " ORDER BY line")
	return err
}

// insert starts the statement that adds the rows c of a work table.
func (s *sink) insert(from string) string {
	return fmt.Sprintf(`INSERT INTO %s (%s)%s SELECT %s FROM %s AS c`,
		s.table(), s.list(s.stored, "{name}", ", "), s.database.overriding(), s.list(s.stored, "c.{c}", ", "), from)
}
