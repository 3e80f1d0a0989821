package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// sink copies a file to a work table, and then adds or merges that.
type sink struct {
	*Table
	database.WorkTable
	load *ledger.Entry
	// hasDeleted says that an earlier file left keys in the table of deleted ones.
	hasDeleted bool
	// orderAsText says that the ordering column is meant as text. Other text must hold numbers or times.
	orderAsText bool
	// direct is set if most rows can do without the work table.
	direct database.DirectMerge
}

// NewSink makes the table if it is missing.
func (t *Table) NewSink(_ context.Context, load *ledger.Entry, fields rows.Fields, constants rows.Constants, typed bool) (_ rows.Sink, err error) {
	s := &sink{Table: t, load: load, WorkTable: database.WorkTable{Tx: t.tx, Fields: fields}}
	if s.Roles, err = t.settings.roles(t.database, fields); err != nil {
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
	if s.Order >= 0 {
		s.orderAsText = t.settings.OrderAsText || (typed && constants[s.Order] == nil)
		remembered, err := t.database.Columns(t.tx, t.ledger.Home, t.deletedName())
		if err != nil {
			return nil, err
		}
		s.hasDeleted = !slices.ContainsFunc(s.Required(), func(at int) bool { return t.find(remembered, fields[at].Name) < 0 })
	}
	if s.Workspace, err = t.database.OpenWorkspace(t.tx, t.ledger.Home+"piecewise_work_"+t.hash()); err != nil {
		return nil, err
	}
	if err := s.run(fmt.Sprintf(`CREATE %s %s (%s, line BIGINT, deleted BOOLEAN)`, s.Kind, s.Changes, s.list(s.Stored, "{c} {type}", ", "))); err != nil {
		return nil, err
	}
	return s, s.offerDirectMerge()
}

// offerDirectMerge lets the database pass the work table by, if each of the file's rows is newer than all that came before.
func (s *sink) offerDirectMerge() (err error) {
	merger, canMerge := s.database.(database.DirectMerger)
	if !canMerge || len(s.Key) == 0 || s.Order >= 0 {
		return nil
	}
	if followsAll, err := s.followsAll(); !followsAll || err != nil {
		return err
	}
	s.direct, err = merger.MergeDirectly(&s.WorkTable, s.settings.Table)
	if s.direct == nil || err != nil {
		return err
	}
	return s.database.LimitReaders(s.tx, s.limit) // rows will reach the table's file before Finish
}

func (s *sink) makeTable() (err error) {
	s.Columns = nil
	var all []int
	for at, field := range s.Fields {
		all = append(all, at)
		s.Columns = append(s.Columns, database.Column{Name: field.Name, Staged: s.database.ColumnType(field.Type)})
	}
	if err := s.run(s.create(s.table(), all)); err != nil {
		return err
	}
	return s.readColumns()
}

// matchColumns finds each field in the table, which need not have the marker or the file's name.
func (s *sink) matchColumns() error {
	s.Columns = make([]database.Column, len(s.Fields))
	for at, field := range s.Fields {
		isOptional := at == s.Marker || (field.Name == s.settings.FilenameColumn && s.settings.FilenameIsOptional)
		if found := s.find(s.existing, field.Name); found >= 0 {
			s.Columns[at] = s.existing[found]
			s.Stored = append(s.Stored, at)
		} else if !isOptional || slices.Contains(s.Required(), at) {
			return rows.Refusef("the table %q has no column %q; add it there, or leave it out of the schema", s.settings.Table, field.Name)
		}
	}
	return nil
}

// list joins a pattern's text for each of some fields.
func (s *sink) list(chosen []int, pattern, separator string) string {
	items := make([]string, len(chosen))
	for i, at := range chosen {
		c := s.Columns[at]
		items[i] = strings.NewReplacer("{name}", database.Quote(c.Name), "{c}", fmt.Sprint("c", at), "{type}", c.Staged).Replace(pattern)
	}
	return strings.Join(items, separator)
}

func (s *sink) create(table string, columns []int) string {
	definition := s.list(columns, "{name} {type}", ", ")
	if len(s.Key) > 0 {
		definition += ", PRIMARY KEY (" + s.list(s.Key, "{name}", ", ") + ")"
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

func (s *sink) BatchSize() rows.Size { return rows.Size{Rows: 1<<16/len(s.Fields) + 1, Bytes: 1 << 20} }

func (s *sink) NewWriter() rows.Writer {
	if s.direct != nil {
		return s.direct.NewWriter()
	}
	return s.database.NewWriter(&s.WorkTable)
}

func (s *sink) Finish(context.Context) error {
	if err := s.database.LimitReaders(s.tx, s.limit); err != nil {
		return err
	}
	finish := s.merge
	if len(s.Key) == 0 {
		finish = s.addAll
	}
	if err := finish(); err != nil {
		return err
	}
	return s.run("DROP TABLE " + s.Changes)
}
