package frompath

import (
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Columns are all those that a table takes from a source's path.
type Columns struct {
	Schema         *schema.Schema // has those that come from the source's name
	Folders        []FolderColumn
	FilenameColumn string // for the whole path, unless it is empty
}

// AddTo adds to a source's columns those that come from its name, then those from its folders,
// and last its path. If the schema lists all of the source's columns, those from the name keep their places in it.
func (c Columns) AddTo(source rows.Fields) (rows.Fields, error) {
	listed := schema.FieldsOf(c.Schema.InRows())
	fields := slices.Clone(source.Like(listed))
	listsAll := len(listed) == len(source) && !c.Schema.HasPictures()
	for at, column := range c.Schema.Columns {
		if !listsAll {
			at = len(fields)
		}
		if column.FromFilename != nil {
			fields = slices.Insert(fields, at, column.Field())
		}
	}
	for _, column := range c.Folders {
		fields = append(fields, column.Field())
	}
	if err := c.checkNames(fields); err != nil {
		return nil, err
	}
	if c.FilenameColumn != "" {
		fields = append(fields, rows.Field{Name: c.FilenameColumn})
	}
	return fields, nil
}

func (c Columns) checkNames(fields rows.Fields) error {
	seen := map[string]bool{}
	for _, field := range fields {
		switch {
		case seen[field.Name]:
			return rows.Refusef("two columns are named %q; rename one", field.Name)
		case field.Name == c.FilenameColumn:
			return rows.Refusef("the column name %q is reserved for the source's path; rename the column, "+
				"or give the path another with --filename-column NAME, or drop it with --filename-column ''", field.Name)
		}
		seen[field.Name] = true
	}
	return nil
}

// Values returns those of the columns that AddTo adds, by their places among the fields.
func (c Columns) Values(path string, fields rows.Fields) (rows.Constants, error) {
	constants := rows.Constants{}
	for _, column := range c.Folders {
		value, err := column.Value(c.Schema)
		if err != nil {
			return nil, err
		}
		constants[fields.Index(column.Name)] = value
	}
	for _, column := range c.Schema.Columns {
		if column.FromFilename == nil {
			continue
		}
		value, err := inName(c.Schema, column, path)
		if err != nil {
			return nil, err
		}
		constants[fields.Index(column.Name)] = value
	}
	if c.FilenameColumn != "" {
		name := rows.NewVector(rows.Type{})
		name.Constant = true
		name.AppendBytes([]byte(path))
		constants[fields.Index(c.FilenameColumn)] = name
	}
	return constants, nil
}

// WithOptional returns a schema's columns, of which a file may lack those that its folders have.
func WithOptional(columns []schema.Column, folders []FolderColumn) []schema.Column {
	columns = slices.Clone(columns)
	for _, folder := range folders {
		for i := range columns {
			columns[i].IsOptional = columns[i].IsOptional || columns[i].Name == folder.Name
		}
	}
	return columns
}
