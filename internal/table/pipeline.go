package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// copyRows moves a source's rows to the target, which shows none of them yet.
func (l *load) copyRows(ctx context.Context, entry *ledger.Entry, content *content) (err error) {
	p := &pipeline{result: l.result, rejects: l.newRejects(entry.ID), turn: make(chan struct{})}
	close(p.turn)
	var isTyped bool
	if p.source, isTyped, err = l.openRows(content); err != nil {
		return err
	}
	if len(p.source.Fields()) == 0 {
		return p.source.Finish()
	}
	if err := l.noteGuessedHeader(p.source); err != nil {
		return err
	}
	folders, err := l.addedByFolders(p.source.Fields())
	if err != nil {
		return err
	}
	if p.fields, err = l.plan.withConstants(p.source.Fields(), folders); err != nil {
		return err
	}
	if p.fields, err = l.target.Arrange(p.fields); err != nil {
		return err
	}
	if p.constants, err = l.constants(p.fields, folders); err != nil {
		return err
	}
	if p.sink, err = l.target.NewSink(ctx, entry, p.fields, p.constants, isTyped); err != nil {
		return err
	}
	group, working := errgroup.WithContext(ctx)
	for range rows.Workers() {
		group.Go(func() error { return p.work(working) })
	}
	err = group.Wait()
	if failure := p.rejects.close(); failure != nil {
		return failure
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(p.source.Finish(), p.rejects.checkShare()); err != nil {
		return err
	}
	return p.sink.Finish(ctx)
}

// noteGuessedHeader speaks up only for a new table. Another one holds the names against its own.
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

// pipeline lets workers take turns at reading and at writing, and do all else side by side.
type pipeline struct {
	source    format.Source
	sink      rows.Sink
	fields    rows.Fields
	constants rows.Constants
	rejects   *rejects
	result    *Result

	reading sync.Mutex
	ended   bool
	turn    chan struct{} // closed when the batch that was taken last is written
}

// checker is a writer that cannot take every value.
type checker interface {
	// Check fails the rows that would not arrive as they are.
	Check(*rows.Batch) error
}

func (p *pipeline) work(ctx context.Context) error {
	decoder := p.source.NewDecoder(p.sink.BatchSize())
	writer := p.sink.NewWriter()
	batch := rows.NewBatch(p.fields, p.constants)
	batch.Follow(p.source.Fields(), p.fields)
	for ctx.Err() == nil {
		batch.Reset()
		turn, done, err := p.take(decoder, batch)
		if err != nil || done == nil {
			return err
		}
		decoder.Decode(batch)
		if checker, can := writer.(checker); can {
			if err := checker.Check(batch); err != nil {
				return err
			}
		}
		bad := p.setAside(decoder, batch)
		if batch.Len() > 0 {
			if err := writer.Prepare(batch); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-turn:
		}
		if err := p.write(ctx, writer, batch, bad); err != nil {
			return err
		}
		close(done)
	}
	return ctx.Err()
}

// take claims the next batch and its place in the order. At the end, done is nil.
func (p *pipeline) take(decoder format.Decoder, batch *rows.Batch) (turn <-chan struct{}, done chan struct{}, err error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.ended {
		return nil, nil, nil
	}
	if err := decoder.Take(batch); err != nil {
		p.ended = true
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return nil, nil, err
	}
	turn, p.turn = p.turn, make(chan struct{})
	return turn, p.turn, nil
}

// setAside takes the bad rows out of a batch.
func (p *pipeline) setAside(decoder format.Decoder, batch *rows.Batch) (bad []reject) {
	batch.SortFaults()
	for _, fault := range batch.Faults {
		if p.rejects.isOverThreshold(int64(len(bad))) {
			break
		}
		record := decoder.Record(fault.Row)
		if record.Text == "" { // Avro and Parquet have no text of their own, and the source may be deleted next
			record.Text = string(batch.AppendJSON(nil, p.source.Fields(), fault.Row))
		}
		bad = append(bad, reject{Line: batch.Lines[fault.Row], Column: fault.Column, Reason: fault.Reason.Error(), Record: record.Text, Bytes: record.Raw})
	}
	batch.DropFaulty()
	return bad
}

func (p *pipeline) write(ctx context.Context, writer rows.Writer, batch *rows.Batch, bad []reject) error {
	p.result.Good += int64(batch.Len())
	for _, row := range bad {
		if err := p.rejects.add(row); err != nil {
			return err
		}
	}
	if batch.Len() == 0 {
		return nil
	}
	return writer.Write(ctx)
}
