// Package detect completes a schema from the first rows of some files.
package detect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/format/fixed"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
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
	format *format.Format
	size   rows.Size // of each file's sample
	// suggest takes a change to the draft that is worth a try.
	suggest func(func(*schema.Schema))
}

// maxGuesses bounds the keys that are tried one after another.
const maxGuesses = 10

// Schema returns a draft with what it lacks: columns, names, types, and the keys that the
// files need. Its remarks say what its user should check. The format may be nil.
func Schema(given *schema.Schema, sourceFormat *format.Format, files []File) (*schema.Schema, error) {
	if len(files) == 0 {
		return nil, errors.New("there are no files to sample")
	}
	s := sampler{files: files, format: sourceFormat, size: rows.Size{Rows: 100_000 / len(files), Bytes: 16 << 20 / len(files)}}
	draft := *given
	if err := s.guessFromOutline(&draft); err != nil {
		return nil, err
	}
	found, err := s.completeWithHints(draft)
	if err != nil {
		return nil, err
	}
	if !draft.StatesHeader() && s.format == fixed.Format && !hasTypes(found) { // a header makes text of every column
		draft.HeaderRows = 1
		if headed, err := s.completeWithHints(draft); err == nil && hasTypes(headed) && s.startsWithNames(headed) {
			found = headed
		}
	}
	remarkOnGuesses(found, given)
	return found, nil
}

// guessFromOutline decides the format, and guesses what shows before the columns are known.
func (s *sampler) guessFromOutline(draft *schema.Schema) error {
	err := s.each(func(file *registry.File) error {
		s.format = cmp.Or(s.format, file.Format)
		if s.format != nil && s.format.IsTyped {
			return errors.New("it carries its own types, and needs no schema")
		}
		return nil
	})
	if err != nil {
		return err
	}
	o, err := s.readOutline(*draft)
	if err != nil {
		return err
	}
	isUndecided := s.format == nil && !draft.Positioned()
	if isUndecided && (draft.Delimiter != "" || o.isDelimited()) {
		s.format = csv.Format
	}
	s.format = cmp.Or(s.format, fixed.Format)
	o.guessEnds(draft)
	if s.format == fixed.Format {
		o.guessRecordLength(draft)
		o.guessUnits(draft)
	}
	return nil
}

// completeWithHints completes a draft, and tries again with each key that the sample shows to be missing.
func (s sampler) completeWithHints(draft schema.Schema) (found *schema.Schema, err error) {
	for range maxGuesses {
		var guesses []func(*schema.Schema)
		s.suggest = func(guess func(*schema.Schema)) { guesses = append(guesses, guess) }
		found, err = s.complete(draft)
		s.takeHint(err)
		if !applyFirst(&draft, guesses) {
			break
		}
	}
	return found, err
}

// applyFirst reports whether any guess changes the draft, and stops at the first that does.
func applyFirst(draft *schema.Schema, guesses []func(*schema.Schema)) bool {
	before := draft.String()
	for _, guess := range guesses {
		guess(draft)
		if draft.String() != before {
			return true
		}
	}
	return false
}

// takeHint takes up the key that a note, a bad row or a refusal suggests, and reports whether there is one.
func (s sampler) takeHint(sign error) bool {
	doubt, is := errors.AsType[*format.Hint](sign)
	if !is || doubt.Apply == nil {
		return false
	}
	s.suggest(doubt.Apply)
	return true
}

func hasTypes(s *schema.Schema) bool {
	return slices.ContainsFunc(s.InRows(), func(c schema.Column) bool { return c.Type != "string" })
}

func (s sampler) startsWithNames(headed *schema.Schema) bool {
	s.suggest = func(func(*schema.Schema)) {}
	unnamed := asText(*headed)
	for i := range unnamed.Columns {
		unnamed.Columns[i].Name = ""
	}
	fields, values, err := s.sample(unnamed)
	return err == nil && len(values[0]) > 1 &&
		!slices.ContainsFunc(fields, func(f rows.Field) bool { return !strings.ContainsFunc(f.Name, unicode.IsLetter) })
}

func (s sampler) each(visit func(*registry.File) error) error {
	for _, file := range s.files {
		if err := file.visit(visit); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (f File) visit(visit func(*registry.File) error) (err error) {
	content, err := f.Open()
	if err != nil {
		return err
	}
	var spool unpack.TempFiles
	defer func() { err = errors.Join(err, content.Close(), spool.Close()) }()
	file, err := registry.Identify(f.Name, content, spool.Copy)
	if err != nil {
		return err
	}
	return visit(file)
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
	s.guessNotation(&draft, values)
	draft.Columns = nil
	for i, field := range fields {
		var column schema.Column
		if s.format == fixed.Format {
			column = columns[i]
		} else if at := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == field.Name }); at >= 0 {
			column = columns[at]
		}
		column.Name = field.Name
		column = withType(&draft, column, values[i])
		if s.format == fixed.Format && strings.Contains(column.Name, "  ") {
			column.Remark = "its name looks like several, whose values touch; if so, split the column"
		}
		draft.Columns = append(draft.Columns, column)
	}
	for _, column := range named {
		draft.Columns = append(draft.Columns, withType(&draft, column, s.fromNames(column)))
	}
	return &draft, draft.Check(false)
}

// rowColumns returns the draft's, or those that the gutters suggest.
func (s sampler) rowColumns(draft schema.Schema) (columns []schema.Column, err error) {
	columns = draft.InRows()
	if s.format != fixed.Format {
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
			named.Start = columns[i].Start
			named.Width = columns[i].Width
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
	s.TrailerSum = nil
	for i, column := range s.Columns {
		if column.Type != schema.Packed {
			s.Columns[i] = schema.Column{
				Name: column.Name, Start: column.Start, Width: column.Width, FieldNumber: column.FieldNumber, FromHeader: column.FromHeader,
				Pad: column.Pad, NullIf: column.NullIf,
			}
		}
	}
	return &s
}

// sample returns each column's values, without the blank ones.
func (s sampler) sample(text *schema.Schema) (fields rows.Fields, values [][]string, err error) {
	count := 0
	err = s.each(func(file *registry.File) error {
		file.Format = s.format
		source, err := file.Open(text, func(note *format.Hint) { s.takeHint(note) })
		if err != nil || len(source.Fields()) == 0 {
			return err
		}
		if fields == nil {
			fields = source.Fields()
			values = make([][]string, len(fields))
		} else if !fields.Equal(source.Fields()) {
			return errors.New("its header differs from that of the files before it")
		}
		batch, err := s.firstRows(source, rows.Size{Rows: min(s.size.Rows, 20*s.size.Rows/len(fields)+1), Bytes: s.size.Bytes})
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

func (s sampler) firstRows(source format.Source, size rows.Size) (*rows.Batch, error) {
	batch := rows.NewBatch(source.Fields(), nil)
	decoder := source.NewDecoder(size)
	if err := decoder.Take(batch); errors.Is(err, io.EOF) {
		return batch, nil
	} else if err != nil {
		return batch, err
	}
	decoder.Decode(batch)
	batch.SortFaults()
	for _, fault := range batch.Faults {
		if s.takeHint(fault.Reason) {
			break
		}
	}
	if 2*len(batch.Faults) > batch.Len() {
		return batch, fmt.Errorf("line %d: %w", batch.Lines[batch.Faults[0].Row], batch.Faults[0].Reason)
	}
	batch.DropFaulty()
	return batch, nil
}

func (s sampler) fromNames(column schema.Column) (values []string) {
	for _, file := range s.files {
		if match := column.FromFilename.FindStringSubmatch(frompath.BaseName(file.Name)); match != nil {
			values = append(values, match[len(match)-1])
		}
	}
	return values
}
