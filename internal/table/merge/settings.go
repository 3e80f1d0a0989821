package merge

import (
	"bytes"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Settings say how a file's rows change a table.
type Settings struct {
	Table   string
	Key     []string // without one, rows are only added
	OrderBy string   // the column whose highest value wins; without it, the newest file does
	// OrderAsText says that that column is the file's name, or a string by the schema.
	OrderAsText bool
	// DeleteMarker is COLUMN=VALUE, or a boolean column's name.
	DeleteMarker string
	// FilenameColumn has each row's file. If it is optional, a table made by others may lack it.
	FilenameColumn     string
	FilenameIsOptional bool
}

// roles are the positions of the columns that Settings name, or -1.
type roles struct {
	key         []int
	order       int
	marker      int
	markerValue []byte
}

// Check refuses columns that the settings or the database do not suit.
func (s Settings) Check(database Database, fields rows.Fields) error {
	_, err := s.roles(database, fields)
	return err
}

func (s Settings) roles(database Database, fields rows.Fields) (r roles, err error) {
	r.order = -1
	r.marker = -1
	for _, name := range s.Key {
		at, err := fields.Find("key", name)
		if err != nil {
			return r, err
		}
		if !slices.Contains(r.key, at) {
			r.key = append(r.key, at)
		}
	}
	if s.OrderBy != "" {
		if r.order, err = fields.Find("order-by", s.OrderBy); err != nil {
			return r, err
		}
	}
	if s.DeleteMarker != "" {
		if r.marker, r.markerValue, err = s.marker(fields); err != nil {
			return r, err
		}
	}
	return r, database.checkNames(s.Table, fields)
}

// marker returns the value as its column prints it.
func (s Settings) marker(fields rows.Fields) (at int, value []byte, err error) {
	name, typed, hasValue := strings.Cut(s.DeleteMarker, "=")
	if at, err = fields.Find("delete-marker", strings.TrimSpace(name)); err != nil {
		return 0, nil, err
	}
	column := rows.NewVector(fields[at].Type)
	value = []byte(strings.TrimSpace(typed))
	if !hasValue && column.Kind == rows.Boolean {
		value = []byte("true")
	}
	if len(value) == 0 {
		return 0, nil, rows.Refusef("delete-marker: say which value marks a row as deleted, as in %s=D", name)
	}
	if err := parse.For(column.Kind, parse.Notation{})(column, value); err != nil {
		return 0, nil, rows.Refusef("delete-marker: %w", parse.Explain(value, err))
	}
	return at, column.AppendText(nil, 0), nil
}

// deletes reports whether a row is marked as deleted.
func (r roles) deletes(batch *rows.Batch, row int) bool {
	if r.marker < 0 {
		return false
	}
	var buffer [32]byte
	column := batch.Columns[r.marker]
	slot := column.Slot(row)
	return !column.IsNull(slot) && bytes.EqualFold(bytes.TrimSpace(column.AppendText(buffer[:0], slot)), r.markerValue)
}
