// Package frompath finds the values that a source has in its path and not in its rows: in its
// name, by a schema's from-filename, and in folders such as state=NY.
package frompath

import (
	"net/url"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// BaseName returns the last part of a path from any system, or of a URL.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// Folders returns the names of the folders in a path or a URL, the outermost first.
func Folders(path string) []string {
	folder := strings.TrimSuffix(path, BaseName(path))
	if locate.IsURL(path) {
		folder = unescaped(folder)
	}
	return strings.FieldsFunc(folder, func(r rune) bool { return r == '/' || r == '\\' })
}

// unescaped leaves a text as it is if its percent signs are no escapes.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// inName returns the constant that a column takes from a file's base name.
func inName(s *schema.Schema, column schema.Column, path string) (*rows.Vector, error) {
	name := BaseName(path)
	match := column.FromFilename.FindStringSubmatch(name)
	if match == nil {
		return nil, rows.Refusef("column %q: the name %q does not match from-filename '%s'", column.Name, name, column.FromFilename)
	}
	value, err := constant(s, column, match[len(match)-1])
	if err != nil {
		return nil, rows.Refusef("column %q, from the file's name: %w", column.Name, err)
	}
	return value, nil
}

// FolderColumn is a column that a source has in the name of a folder.
type FolderColumn struct {
	schema.Column
	text string // empty for null
}

// FolderColumns returns those of a path, with what the schema has for their names.
// Of two with one name, the inner one counts.
func FolderColumns(s *schema.Schema, path string) (columns []FolderColumn) {
	for _, folder := range Folders(path) {
		name, value, found := strings.Cut(folder, "=")
		// Hive escapes a colon, and the names of mounted shares have one.
		if !found || name == "" || strings.Contains(name, ":") {
			continue
		}
		column := FolderColumn{Column: schema.Column{Name: strings.ToValidUTF8(unescaped(name), "_")}}
		if value != partition.HiveNull {
			column.text = unescaped(value)
		}
		if at := slices.IndexFunc(s.Columns, func(c schema.Column) bool { return c.Name == column.Name }); at >= 0 {
			column.Column = s.Columns[at]
		}
		columns = slices.DeleteFunc(columns, func(outer FolderColumn) bool { return outer.Name == column.Name })
		columns = append(columns, column)
	}
	return columns
}

// Value returns the column's constant.
func (c FolderColumn) Value(s *schema.Schema) (*rows.Vector, error) {
	value, err := constant(s, c.Column, c.text)
	if err != nil {
		return nil, rows.Refusef("column %q, from its folder's name: %w", c.Name, err)
	}
	return value, nil
}

// constant parses a text as the value of every row.
func constant(s *schema.Schema, column schema.Column, text string) (*rows.Vector, error) {
	value := rows.NewVector(column.Field().Type)
	value.Constant = true
	if text == "" || text == column.NullIf {
		value.AppendNull()
	} else if err := s.Parser(column, false)(value, []byte(text)); err != nil {
		return nil, parse.Explain([]byte(text), err)
	}
	return value, nil
}
