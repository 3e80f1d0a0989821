// Package detect completes a schema from the first rows of some files.
package detect

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/piecewise-mft/piecewise/internal/table/read"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// MaxFiles is how many files are worth a look.
const MaxFiles = 100

// File is a file to sample. Open is called several times.
type File struct {
	Name string
	Open func() (io.ReadCloser, error)
}

type sampler struct {
	files  []File
	format read.Format
	size   rows.Size // of each file's sample
}

// Schema returns a draft with what it lacks: columns, names and types. A
// column's Remark says what its user should check. The format may be empty.
func Schema(draft *schema.Schema, format read.Format, files []File) (*schema.Schema, error) {
	if len(files) == 0 {
		return nil, errors.New("there are no files to sample")
	}
	s := sampler{files: files, format: format, size: rows.Size{Rows: 100_000 / len(files), Bytes: 16 << 20 / len(files)}}
	err := s.each(func(name string, content io.Reader) error {
		s.format = cmp.Or(s.format, read.Recognize(name, bufio.NewReader(content)), read.Fixed)
		if s.format == read.Avro || s.format == read.Parquet {
			return errors.New("it carries its own types, and needs no schema")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	plain, err := s.complete(*draft)
	if err != nil || draft.HeaderRows > 0 || s.format != read.Fixed || hasTypes(plain) {
		return plain, err
	}
	// A header makes text of every column.
	headed := *draft
	headed.HeaderRows = 1
	if other, err := s.complete(headed); err == nil && hasTypes(other) && s.startsWithNames(other) {
		return other, nil
	}
	return plain, nil
}

func hasTypes(s *schema.Schema) bool {
	return slices.ContainsFunc(s.InRows(), func(c schema.Column) bool { return c.Type != "string" })
}

func (s sampler) startsWithNames(headed *schema.Schema) bool {
	unnamed := asText(*headed)
	for i := range unnamed.Columns {
		unnamed.Columns[i].Name = ""
	}
	fields, values, err := s.sample(unnamed)
	return err == nil && len(values[0]) > 1 &&
		!slices.ContainsFunc(fields, func(f rows.Field) bool { return !strings.ContainsFunc(f.Name, unicode.IsLetter) })
}

func (s sampler) each(visit func(name string, content io.Reader) error) error {
	for _, file := range s.files {
		content, err := file.Open()
		if err == nil {
			err = errors.Join(visit(file.Name, content), content.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (s sampler) complete(draft schema.Schema) (*schema.Schema, error) {
	columns, err := s.rowColumns(draft)
	if err != nil {
		return nil, err
	}
	named := slices.DeleteFunc(slices.Clone(draft.Columns), func(c schema.Column) bool { return c.FromFilename == nil })
	draft.Columns = columns
	fields, values, err := s.sample(asText(draft))
	if err != nil {
		return nil, err
	}
	draft.Columns = nil
	for i, field := range fields {
		var column schema.Column
		if s.format == read.Fixed {
			column = columns[i]
		} else if at := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == field.Name }); at >= 0 {
			column = columns[at]
		}
		column.Name = field.Name
		draft.Columns = append(draft.Columns, withType(&draft, column, values[i]))
	}
	for _, column := range named {
		draft.Columns = append(draft.Columns, withType(&draft, column, s.fromNames(column)))
	}
	return &draft, draft.Check(false)
}

// rowColumns returns the draft's, or those that the gutters suggest.
func (s sampler) rowColumns(draft schema.Schema) (columns []schema.Column, err error) {
	columns = draft.InRows()
	if s.format != read.Fixed {
		return columns, nil
	}
	if !draft.Positioned() {
		names := columns
		if columns, err = s.fromGutters(&draft); err != nil {
			return nil, err
		}
		if len(names) > 0 && len(names) != len(columns) {
			return nil, fmt.Errorf("there are %d names, but the gutters make %d columns; give the widths too", len(names), len(columns))
		}
		for i, named := range names {
			named.Start, named.Width = columns[i].Start, columns[i].Width
			columns[i] = named
		}
	}
	for i := range columns {
		if columns[i].Name == "" && draft.HeaderRows == 0 {
			columns[i].Name = fmt.Sprintf("column%d", i+1)
		}
	}
	return columns, nil
}

// asText returns a schema that reads the rows' columns as they are written.
func asText(s schema.Schema) *schema.Schema {
	s.Columns = s.InRows()
	for i, column := range s.Columns {
		if column.Type != schema.Packed {
			s.Columns[i] = schema.Column{Name: column.Name, Start: column.Start, Width: column.Width, Pad: column.Pad, NullIf: column.NullIf}
		}
	}
	return &s
}

// sample returns each column's values, without the blank ones.
func (s sampler) sample(text *schema.Schema) (fields rows.Fields, values [][]string, err error) {
	count := 0
	err = s.each(func(_ string, content io.Reader) error {
		source, err := read.Open(s.format, content, text, func(string) {})
		if err != nil || len(source.Fields()) == 0 {
			return err
		}
		if fields == nil {
			fields, values = source.Fields(), make([][]string, len(source.Fields()))
		} else if !slices.Equal(fields, source.Fields()) {
			return errors.New("its header differs from that of the files before it")
		}
		batch, err := firstRows(source, rows.Size{Rows: min(s.size.Rows, 20*s.size.Rows/len(fields)+1), Bytes: s.size.Bytes})
		for i, column := range batch.Columns {
			for row := range batch.Len() {
				if !column.IsNull(row) {
					values[i] = append(values[i], strings.TrimSpace(string(column.AppendText(nil, row))))
				}
			}
		}
		count += batch.Len()
		return err
	})
	if err == nil && count == 0 {
		err = errors.New("the files have no rows to sample")
	}
	return fields, values, err
}

func firstRows(source read.Source, size rows.Size) (*rows.Batch, error) {
	batch, decoder := rows.NewBatch(source.Fields(), nil), source.NewDecoder(size)
	if err := decoder.Take(batch); errors.Is(err, io.EOF) {
		return batch, nil
	} else if err != nil {
		return batch, err
	}
	decoder.Decode(batch)
	if batch.SortFaults(); 2*len(batch.Faults) > batch.Len() {
		return batch, fmt.Errorf("line %d: %w", batch.Lines[batch.Faults[0].Row], batch.Faults[0].Reason)
	}
	batch.DropFaulty()
	return batch, nil
}

func (s sampler) fromNames(column schema.Column) (values []string) {
	for _, file := range s.files {
		if match := column.FromFilename.FindStringSubmatch(read.BaseName(file.Name)); match != nil {
			values = append(values, match[len(match)-1])
		}
	}
	return values
}
