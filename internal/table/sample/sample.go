// Package sample keeps the first rows of the files that a table was given, so that an operator
// can see how the schema cuts them. The files themselves are gone once they are loaded.
package sample

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// A sample has at most so many rows and columns, and so many characters of a value.
const (
	mostRows     = 10
	mostColumns  = 200
	longestValue = 200
)

// Sample is a file's first rows. Its JSON form is stored, and is that of the console's API.
type Sample struct {
	Version int      `json:"version"`
	Columns []Column `json:"columns"`
	Rows    []Row    `json:"rows"`
}

// Column has no Name if it is a stretch that the schema leaves out, and no Width unless it has a fixed position.
type Column struct {
	Name  string `json:"name,omitempty"`
	Type  string `json:"type,omitempty"`
	Start int    `json:"start"`
	Width int    `json:"width,omitempty"`
}

// Row has a Cell for each column. A bad one has a Reason, and no values.
type Row struct {
	Line   int64  `json:"line"`
	Cells  []Cell `json:"cells"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Cell has the Text between a fixed column's edges, and the Value that it is read as, which is nil for null.
type Cell struct {
	Text  string  `json:"text,omitempty"`
	Value *string `json:"value"`
}

var errNeedsCopy = errors.New("it would have to be unpacked whole")

// Completer adds to a schema what the sender of a file knew.
type Completer func(*schema.Schema, *registry.File) (*schema.Schema, error)

// Take reads a file's first rows. known is its format, if the settings state one.
func Take(name string, content *os.File, known *format.Format, stated *schema.Schema, complete Completer) (*Sample, error) {
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	var file *registry.File
	inPlace := func(io.Reader) (*io.SectionReader, error) {
		if file != nil && file.IsCompressed {
			return nil, errNeedsCopy
		}
		return io.NewSectionReader(content, 0, info.Size()), nil
	}
	if file, err = registry.Identify(name, content, inPlace); err != nil {
		return nil, err
	}
	file.Format = cmp.Or(known, file.Format)
	s, err := complete(stated, file)
	if err != nil {
		return nil, err
	}
	source, err := file.Open(s, func(*format.Hint) {})
	if err != nil {
		return nil, err
	}
	sample := &Sample{Version: version, Columns: columnsOf(source.Fields(), s, file.Format.NeedsPositions)}
	if len(sample.Columns) == 0 {
		return sample, nil
	}
	return sample, sample.readRows(source, s)
}

// columnsOf gives the fields their positions, and adds the stretches between them.
func columnsOf(fields rows.Fields, s *schema.Schema, isFixed bool) (columns []Column) {
	placed := s.InRows()
	end := 0
	for _, field := range fields[:min(len(fields), mostColumns)] {
		column := Column{Name: field.Name, Type: field.Type.String()}
		if at := slices.IndexFunc(placed, func(c schema.Column) bool { return c.Name == field.Name }); isFixed && at >= 0 {
			column.Start = placed[at].Start
			column.Width = placed[at].Width
		}
		if column.Start > end {
			columns = append(columns, Column{Start: end, Width: column.Start - end})
		}
		end = max(end, column.Start+column.Width)
		columns = append(columns, column)
	}
	return columns
}

func (sample *Sample) readRows(source format.Source, s *schema.Schema) error {
	decoder := source.NewDecoder(rows.Size{Rows: mostRows, Bytes: 64 << 10})
	batch := rows.NewBatch(source.Fields(), nil)
	// A batch may have no row of the type that is loaded, so a few are tried.
	for tries := 0; tries < 10*mostRows && len(sample.Rows) < mostRows; tries++ {
		batch.Reset()
		if err := decoder.Take(batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		decoder.Decode(batch)
		batch.SortFaults()
		for at := range min(batch.Len(), mostRows-len(sample.Rows)) {
			sample.Rows = append(sample.Rows, sample.rowOf(batch, at, charactersOf(decoder.Record(at), s)))
		}
	}
	return nil
}

// charactersOf returns nil for a record whose positions do not count its characters.
func charactersOf(record format.Record, s *schema.Schema) []rune {
	countsOtherwise := s.Units == schema.Bytes && utf8.RuneCountInString(record.Text) != len(record.Text)
	if record.Raw != nil || s.HasPictures() || countsOtherwise {
		return nil
	}
	return []rune(record.Text)
}

func (sample *Sample) rowOf(batch *rows.Batch, at int, record []rune) Row {
	row := Row{Line: batch.Lines[at]}
	if i := slices.IndexFunc(batch.Faults, func(f rows.Fault) bool { return f.Row == at }); i >= 0 {
		row.Column = batch.Faults[i].Column
		row.Reason = batch.Faults[i].Reason.Error()
	}
	vectors := batch.Varying
	for _, column := range sample.Columns {
		text := record[min(column.Start, len(record)):min(column.Start+column.Width, len(record))]
		cell := Cell{Text: clipped(string(text))}
		if column.Name != "" {
			if v := vectors[0]; row.Reason == "" && !v.IsNull(v.Slot(at)) {
				cell.Value = new(clipped(string(v.AppendText(nil, v.Slot(at)))))
			}
			vectors = vectors[1:]
		}
		row.Cells = append(row.Cells, cell)
	}
	return row
}

func clipped(text string) string {
	start := fmt.Sprintf("%.*s", longestValue, text)
	if len(start) < len(text) {
		start += "…"
	}
	return strings.ToValidUTF8(start, "\uFFFD")
}
