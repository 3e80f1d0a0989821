package table

import (
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// columnsFor returns the columns that a source gives the table, and the values of those that come from its path.
func (l *load) columnsFor(source format.Source) (rows.Fields, rows.Constants, error) {
	folders, err := l.addedByFolders(source.Fields())
	if err != nil {
		return nil, nil, err
	}
	fields, err := l.plan.withConstants(source.Fields(), folders)
	if err != nil {
		return nil, nil, err
	}
	if fields, err = l.target.Arrange(fields); err != nil {
		return nil, nil, err
	}
	constants, err := l.constants(fields, folders)
	return fields, constants, err
}

// withConstants adds to a source's columns those that come from its name, then those from its folders,
// and last its path. If the schema lists all of the source's columns, those from the name keep their places in it.
func (p *Plan) withConstants(source rows.Fields, folders []frompath.FolderColumn) (rows.Fields, error) {
	listed := schema.FieldsOf(p.schema.InRows())
	fields := slices.Clone(source.Like(listed))
	listsAll := len(listed) == len(source) && !p.schema.HasPictures()
	for at, column := range p.schema.Columns {
		if !listsAll {
			at = len(fields)
		}
		if column.FromFilename != nil {
			fields = slices.Insert(fields, at, column.Field())
		}
	}
	for _, column := range folders {
		fields = append(fields, column.Field())
	}
	seen := map[string]bool{}
	for _, field := range fields {
		switch {
		case seen[field.Name]:
			return nil, rows.Refusef("two columns are named %q; rename one", field.Name)
		case field.Name == p.settings.FilenameColumn:
			return nil, rows.Refusef("the column name %q is reserved for the source's path; rename the column, "+
				"or give the path another with --filename-column NAME, or drop it with --filename-column ''", field.Name)
		}
		seen[field.Name] = true
	}
	if p.settings.FilenameColumn != "" {
		fields = append(fields, rows.Field{Name: p.settings.FilenameColumn})
	}
	return fields, nil
}

// constants returns the values of the columns that withConstants adds.
func (l *load) constants(fields rows.Fields, folders []frompath.FolderColumn) (rows.Constants, error) {
	constants := rows.Constants{}
	for _, column := range folders {
		constant, err := column.Value(l.plan.schema)
		if err != nil {
			return nil, err
		}
		constants[fields.Index(column.Name)] = constant
	}
	for _, column := range l.plan.schema.Columns {
		if column.FromFilename == nil {
			continue
		}
		constant, err := frompath.InName(l.plan.schema, column, l.source.FileName)
		if err != nil {
			return nil, err
		}
		constants[fields.Index(column.Name)] = constant
	}
	if l.plan.settings.FilenameColumn != "" {
		name := rows.NewVector(rows.Type{})
		name.Constant = true
		name.AppendBytes([]byte(l.source.FileName))
		constants[fields.Index(l.plan.settings.FilenameColumn)] = name
	}
	return constants, nil
}

// withOptionalFolderColumns returns a schema's columns, of which a file may lack those that its folders have.
func (l *load) withOptionalFolderColumns(columns []schema.Column) []schema.Column {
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
