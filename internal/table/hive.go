package table

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

var markerName = regexp.MustCompile(`^(_SUCCESS|_(common_)?metadata|_(started|committed)_(vacuum)?[0-9]+|\..+\.crc|.*_\$folder\$)$`)

// IsMarker reports whether a file is one that Spark or Hadoop leave beside their data, and has no rows.
func IsMarker(path string) bool { return markerName.MatchString(frompath.BaseName(path)) }

// IsUncommitted reports whether a file is the output of a Spark or Hadoop job that has not finished.
func IsUncommitted(path string) bool { return slices.Contains(frompath.Folders(path), "_temporary") }

// withFolderColumns returns a schema's columns, of which a file may lack those that its folders have.
func (l *load) withFolderColumns(columns []schema.Column) []schema.Column {
	columns = slices.Clone(columns)
	for _, folder := range frompath.FolderColumns(l.plan.schema, l.source.FileName) {
		for i := range columns {
			columns[i].IsOptional = columns[i].IsOptional || columns[i].Name == folder.Name
		}
	}
	return columns
}

// addedByFolders returns the folders' columns that the file itself lacks and the table can take.
func (l *load) addedByFolders(inFile rows.Fields) (added []frompath.FolderColumn, err error) {
	for _, column := range frompath.FolderColumns(l.plan.schema, l.source.FileName) {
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
