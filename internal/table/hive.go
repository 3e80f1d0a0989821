package table

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/read"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

var markerName = regexp.MustCompile(`^(_SUCCESS|_(common_)?metadata|_(started|committed)_(vacuum)?[0-9]+|\..+\.crc|.*_\$folder\$)$`)

// IsMarker reports whether a file is one that Spark or Hadoop leave beside their data, and has no rows.
func IsMarker(path string) bool { return markerName.MatchString(read.BaseName(path)) }

// IsUncommitted reports whether a file is the output of a Spark or Hadoop job that has not finished.
func IsUncommitted(path string) bool { return slices.Contains(foldersOf(path), "_temporary") }

func foldersOf(path string) []string {
	folder := strings.TrimSuffix(path, read.BaseName(path))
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

// folderColumn is a column that a source has in the name of a folder, such as state=NY.
type folderColumn struct {
	schema.Column
	text string // empty for null
}

// folderColumns returns those of the source's folders, with what the schema has for their names.
// Of two with one name, the inner one counts.
func (l *load) folderColumns() (columns []folderColumn) {
	for _, folder := range foldersOf(l.source.FileName) {
		name, value, found := strings.Cut(folder, "=")
		// Hive escapes a colon, and the names of mounted shares have one.
		if !found || name == "" || strings.Contains(name, ":") {
			continue
		}
		column := folderColumn{Column: schema.Column{Name: strings.ToValidUTF8(unescaped(name), "_")}}
		if value != partition.HiveNull {
			column.text = unescaped(value)
		}
		if at := slices.IndexFunc(l.plan.schema.Columns, func(c schema.Column) bool { return c.Name == column.Name }); at >= 0 {
			column.Column = l.plan.schema.Columns[at]
		}
		columns = slices.DeleteFunc(columns, func(outer folderColumn) bool { return outer.Name == column.Name })
		columns = append(columns, column)
	}
	return columns
}

// withFolderColumns returns a schema's columns, of which a file may lack those that its folders have.
func (l *load) withFolderColumns(columns []schema.Column) []schema.Column {
	columns = slices.Clone(columns)
	for _, folder := range l.folderColumns() {
		for i := range columns {
			columns[i].IsOptional = columns[i].IsOptional || columns[i].Name == folder.Name
		}
	}
	return columns
}

// addedByFolders returns the folders' columns that the file itself lacks and the table can take.
func (l *load) addedByFolders(inFile rows.Fields) (added []folderColumn, err error) {
	for _, column := range l.folderColumns() {
		if inFile.Index(column.Name) >= 0 || column.FromFilename != nil {
			continue
		}
		isLacking, err := l.target.Lacks(column.Name)
		if err != nil {
			return nil, err
		}
		if isLacking {
			l.result.Notes = append(l.result.Notes, fmt.Sprintf("its folder gives the column %q, which is left out, since the table has none of that name", column.Name))
		} else {
			added = append(added, column)
		}
	}
	return added, nil
}

func (c folderColumn) value(s *schema.Schema) (*rows.Vector, error) {
	constant := rows.NewVector(c.Field().Type)
	constant.Constant = true
	if c.text == "" || c.text == c.NullIf {
		constant.AppendNull()
	} else if err := s.Parser(c.Column, false)(constant, []byte(c.text)); err != nil {
		return nil, rows.Refusef("column %q, from its folder's name: %w", c.Name, parse.Explain([]byte(c.text), err))
	}
	return constant, nil
}
