package merge

import (
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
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

// Check refuses columns that the settings or the database do not suit.
func (s Settings) Check(db database.Database, fields rows.Fields) error {
	_, err := s.roles(db, fields)
	return err
}

func (s Settings) roles(db database.Database, fields rows.Fields) (r database.Roles, err error) {
	r.Order = -1
	r.Marker = -1
	for _, name := range s.Key {
		at, err := fields.FindScalar("key", name)
		if err != nil {
			return r, err
		}
		if !slices.Contains(r.Key, at) {
			r.Key = append(r.Key, at)
		}
	}
	if s.OrderBy != "" {
		if r.Order, err = fields.FindScalar("order-by", s.OrderBy); err != nil {
			return r, err
		}
	}
	if s.DeleteMarker != "" {
		if r.Marker, r.MarkerValue, err = s.marker(fields); err != nil {
			return r, err
		}
	}
	return r, db.CheckNames(s.Table, fields)
}

// marker returns the value as its column prints it.
func (s Settings) marker(fields rows.Fields) (at int, value []byte, err error) {
	name, typed, hasValue := strings.Cut(s.DeleteMarker, "=")
	if at, err = fields.FindScalar("delete-marker", strings.TrimSpace(name)); err != nil {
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
