package table

import (
	"cmp"
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/pipeline"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// copyRows moves a source's rows to the target, which shows none of them yet.
func (l *load) copyRows(ctx context.Context, entry *ledger.Entry, content *content) error {
	source, isTyped, err := l.openRows(content)
	if err != nil {
		return err
	}
	if len(source.Fields()) == 0 {
		return source.Finish()
	}
	if err := l.noteGuessedHeader(source); err != nil {
		return err
	}
	job := pipeline.Job{Source: source, Rejects: l.newRejects(entry.ID)}
	if job.Fields, job.Constants, err = l.columnsFor(source); err != nil {
		return err
	}
	if job.Sink, err = l.target.NewSink(ctx, entry, job.Fields, job.Constants, isTyped); err != nil {
		return err
	}
	l.result.Good, err = pipeline.Run(ctx, job)
	if job.Rejects.Count > 0 {
		l.result.Bad = job.Rejects.Count
		l.result.FirstBad = job.Rejects.First
		l.result.Rejects = job.Rejects.Path
	}
	return err
}

// noteGuessedHeader warns of a first line that may be a row and no header. A table that has columns
// needs no warning, since it refuses names that differ from its own.
func (l *load) noteGuessedHeader(source format.Source) error {
	guesser, mayGuess := source.(format.HeaderGuesser)
	if !mayGuess || !guesser.GuessesHeader() {
		return nil
	}
	const noName = ""
	hasColumns, err := l.target.Lacks(noName)
	if err == nil && !hasColumns {
		l.result.Notes = append(l.result.Notes, fmt.Sprintf("it has only text, and its first line, from %.40q on, was taken for the names; "+
			"if that is a row, load the file into a new table with a schema that has header-rows: 0", source.Fields()[0].Name))
	}
	return err
}

// openRows reads the header. It also reports whether the file gives its columns their types.
func (l *load) openRows(c *content) (source format.Source, isTyped bool, err error) {
	if err := l.identify(c); err != nil {
		return nil, false, err
	}
	file := c.file
	file.Format = cmp.Or(l.plan.sourceFormat, file.Format)
	s, err := l.schemaFor(file)
	if err != nil {
		return nil, false, err
	}
	source, err = file.Open(s, func(note *format.Hint) { l.result.Notes = append(l.result.Notes, note.Text) })
	if err != nil {
		return nil, false, err
	}
	return source, file.Format.IsTyped, nil
}

// schemaFor fills in what the schema leaves out and the sender knew.
// How a compressed file was cut says nothing about its rows.
func (l *load) schemaFor(file *registry.File) (*schema.Schema, error) {
	s := *l.plan.schema
	s.Columns = l.withOptionalFolderColumns(s.Columns)
	s.Encoding = cmp.Or(s.Encoding, l.source.Encoding)
	if s.StatesRecords() || file.IsCompressed {
		return &s, nil
	}
	s.RecordLength = l.source.RecordLength
	s.RecordSeparator = l.source.RecordSeparator
	s.Sent = true
	s.SentAsBytes = l.source.Binary
	if !s.Positioned() {
		return &s, nil
	}
	columns := s.InRows()
	width := columns[len(columns)-1].End()
	holdsColumns := width <= s.RecordLength && s.RecordLength <= schema.MaxRecord
	if s.RecordLength != 0 && !holdsColumns {
		return nil, rows.Refusef("it was sent with a record length of %d, which does not suit columns that take %d; "+
			"give the schema a record-length or a record-separator", s.RecordLength, width)
	}
	return &s, nil
}
