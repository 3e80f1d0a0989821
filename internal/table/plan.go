package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/merge"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// defaultFormat is that of a table of files whose settings name none.
const defaultFormat = "csv"

// Changes says how to deal with a file whose name the table knows.
type Changes struct {
	Action string // add, replace, or empty to refuse the file
	Repeat string // add, to load a name and content that the table has already
	ByTime bool   // tell it by its time and size, not by its checksum
}

// Plan is a table whose settings have been checked.
type Plan struct {
	settings     Options
	changes      Changes
	schema       *schema.Schema
	sourceFormat *format.Format // nil if each file shows its own
	home         string         // of the bookkeeping

	location locate.Location
	files    files.Settings
	database database.Database // nil for a table of files
	merge    merge.Settings

	parts []*Plan // of the record types, if each has a table of its own
}

// Check reads the schema and refuses settings that cannot work. It touches no table and no source.
func Check(settings Options, state string, changes Changes) (*Plan, error) {
	p, err := Locate(settings, state)
	if err != nil {
		return nil, err
	}
	p.changes = changes
	if p.sourceFormat, err = registry.Readable(settings.SourceFormat); err != nil {
		return nil, err
	}
	p.schema, err = copybook.LoadSchema(copybook.Options{
		Copybook: settings.Copybook, Schema: settings.Schema,
		Encoding: settings.Encoding, RecordFormat: settings.RecordFormat, RecordDescriptor: settings.RecordDescriptor,
	})
	if err != nil {
		return nil, err
	}
	if err := p.checkSourceFormat(); err != nil {
		return nil, err
	}
	if settings.TablePerType {
		return p, p.checkTablePerType(state)
	}
	if err := p.checkOneTable(state); err != nil {
		return nil, err
	}
	return p, p.checkTarget()
}

func (p *Plan) checkSourceFormat() error {
	switch {
	case p.sourceFormat == nil:
	case p.sourceFormat.NeedsPositions && !p.schema.Positioned():
		return errors.New("schema: fixed-width files need one with starts and widths; piecewise schema detect proposes it")
	case !p.sourceFormat.NeedsPositions && p.schema.HasPictures():
		return fmt.Errorf("source-format: a copybook, or a schema with pictures, does not describe %s files", p.sourceFormat.Title)
	}
	return nil
}

func (p *Plan) checkTarget() error {
	check := p.checkFiles
	if p.database != nil {
		check = p.checkMerge
	}
	if err := check(); err != nil {
		return err
	}
	return p.checkSchemaColumns()
}

// Schema returns the schema, which has no columns if none was given.
func (p *Plan) Schema() *schema.Schema { return p.schema }

func (p *Plan) checkMerge() error {
	s := p.settings
	hasFileSettings := s.Format != "" || s.PartitionBy != "" || s.PartitionLayout != "" || s.GuardFormulas
	switch {
	case !p.IsMerge() && (s.OrderBy != "" || s.DeleteMarker != ""):
		return errors.New("key: order-by and delete-marker need the columns that identify a row, as in --key id")
	case hasFileSettings:
		return errors.New("format, partition-by, partition-layout and guard-formulas are for a folder, not for a database")
	case p.IsMerge() && p.changes.Action == replace:
		return errors.New("on-change: a merge has no use for replace: a changed file is merged again, by its keys")
	case strings.HasPrefix(strings.ToLower(p.merge.Table), "piecewise_"):
		return errors.New("table: names that start with piecewise_ are kept for bookkeeping")
	}
	if p.IsMerge() {
		p.changes.Action = add
	}
	p.merge.OrderAsText = p.isStatedAsText(p.merge.OrderBy)
	return nil
}

// isStatedAsText reports whether a column is that of the source's path, or a string by the schema.
func (p *Plan) isStatedAsText(name string) bool {
	if name == p.settings.FilenameColumn {
		return true
	}
	columns := slices.Concat(p.schema.Columns, p.schema.InRows())
	return slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == name && c.Type == rows.String.String() })
}

func (p *Plan) checkFiles() (err error) {
	s := p.settings
	if p.files.Format, err = registry.Writable(cmp.Or(s.Format, defaultFormat)); err != nil {
		return err
	}
	hasMergeSettings := len(s.Key) > 0 || s.Table != "" || s.OrderBy != "" || s.DeleteMarker != ""
	switch {
	case hasMergeSettings:
		return fmt.Errorf("key, table, order-by and delete-marker are for a merge into an SQLite file or PostgreSQL, but %s is a folder", p)
	case s.GuardFormulas && !p.files.Format.GuardsFormulas:
		return errors.New("guard-formulas is for the format csv")
	case s.PartitionBy == "" && s.PartitionLayout != "":
		return errors.New("partition-layout needs partition-by")
	case s.PartitionBy != "":
		p.files.Partition.Column = s.PartitionBy
		p.files.Partition.Layout, err = partition.ParseLayout(s.PartitionLayout)
	}
	p.files.GuardFormulas = p.files.Format.GuardsFormulas && !s.ExactText
	p.files.GuardIsOptional = !s.GuardFormulas && !s.ExactText
	return err
}

// checkSchemaColumns refuses columns that would have every file refused, before any is read.
func (p *Plan) checkSchemaColumns() error {
	var fields rows.Fields
	complete := p.schema.Positioned() && (p.sourceFormat == nil || p.sourceFormat.NeedsPositions)
	for _, column := range p.schema.InRows() {
		if column.Name == "" { // it comes from each file's header
			complete = false
		} else {
			fields = append(fields, column.Field())
		}
	}
	fields, err := p.pathColumns(nil).AddTo(fields)
	if err != nil || !complete {
		return err
	}
	if p.database != nil {
		return p.merge.Check(p.database, fields)
	}
	return p.files.Check(fields)
}
