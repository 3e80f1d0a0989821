package table

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// columnsFor returns the columns that a source gives the table, and the values of those that come from its path.
func (l *load) columnsFor(source format.Source) (rows.Fields, rows.Constants, error) {
	folders, err := l.addedByFolders(source.Fields())
	if err != nil {
		return nil, nil, err
	}
	fromPath := l.plan.pathColumns(folders)
	fields, err := fromPath.AddTo(source.Fields())
	if err != nil {
		return nil, nil, err
	}
	if fields, err = l.target.Arrange(fields); err != nil {
		return nil, nil, err
	}
	constants, err := fromPath.Values(l.source.FileName, fields)
	return fields, constants, err
}

func (p *Plan) pathColumns(folders []frompath.FolderColumn) frompath.Columns {
	return frompath.Columns{Schema: p.schema, Folders: folders, FilenameColumn: p.settings.FilenameColumn}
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
