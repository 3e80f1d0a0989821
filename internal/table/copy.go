package table

import (
	"cmp"
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/content"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/pipeline"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func (l *load) content() content.Source {
	scratch := func() (string, error) { return l.plan.scratch(), l.plan.makeHomeFolder(l.plan.scratch()) }
	return content.Source{Name: l.source.FileName, Open: l.source.Open, Scratch: scratch}
}

// copyRows moves a source's rows to the target, which shows none of them yet.
func (l *load) copyRows(ctx context.Context, entry *ledger.Entry) (content.Fingerprint, error) {
	return l.content().Read(func(file *registry.File) error {
		file.Format = cmp.Or(l.plan.sourceFormat, file.Format)
		s, err := l.schemaFor(l.plan.schema, file)
		if err != nil {
			return err
		}
		source, err := file.Open(s, l.note)
		if err != nil {
			return err
		}
		return l.moveRows(ctx, entry, source, file.Format.IsTyped)
	})
}

// moveRows is told whether the source gives its columns their types.
func (l *load) moveRows(ctx context.Context, entry *ledger.Entry, source format.Source, isTyped bool) (err error) {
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
	good, err := pipeline.Run(ctx, job)
	l.result.count(good, job.Rejects)
	return err
}

func (l *load) note(hint *format.Hint) { l.result.Notes = append(l.result.Notes, hint.Text) }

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

// schemaFor fills in what the schema leaves out and the sender knew.
// How a compressed file was cut says nothing about its rows.
func (l *load) schemaFor(stated *schema.Schema, file *registry.File) (*schema.Schema, error) {
	s := *stated
	s.Columns = frompath.WithOptional(s.Columns, frompath.FolderColumns(l.plan.schema, l.source.FileName))
	s.Encoding = cmp.Or(s.Encoding, l.source.Encoding)
	if file.IsCompressed {
		return &s, nil
	}
	sent := l.source.RecordFormat
	if sent != "" && cmp.Or(s.RecordFormat, sent) == sent && s.RecordSeparator == "" {
		s.RecordFormat = sent
		s.RecordDescriptor = cmp.Or(s.RecordDescriptor, l.source.RecordDescriptor)
		if err := s.CheckRecordFormat(); err != nil {
			return nil, rows.Refusef("its sender's %w", err)
		}
	}
	if s.StatesRecords() {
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
