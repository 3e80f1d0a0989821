// Package bytype sorts a mainframe file's records by their type, for a table of each.
//
// It reads the file once and tries every row, so that a file which is to be refused reaches
// no table. Each type's records wait in a temporary file until its table takes them.
package bytype

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"os"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/mainframe"
	"github.com/piecewise-mft/piecewise/internal/table/pipeline"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Job is a file to sort.
type Job struct {
	Input  format.Input
	Schema *schema.Schema
	Note   format.NoteFunc
	Folder string // for the temporary files
	// Rejects is kept only if the file is refused. Otherwise each table sets its own bad rows aside.
	Rejects *rejects.File
}

// Sorted holds the records of one file. Its zero value holds none, and it must be closed.
type Sorted struct {
	schema *schema.Schema
	files  map[string]*os.File // by the type's name
}

// Fill reads the file. It counts the good rows even if it fails.
func (s *Sorted) Fill(ctx context.Context, job Job) (good int64, err error) {
	s.schema = job.Schema
	s.files = map[string]*os.File{}
	var buffers []*bufio.Writer
	var writers []io.Writer
	for _, recordType := range job.Schema.RecordTypes {
		file, err := os.CreateTemp(job.Folder, "records-")
		if err != nil {
			return 0, err
		}
		s.files[recordType.Name] = file
		_ = os.Remove(file.Name()) // so that a crash leaves nothing, where an open file can be removed
		buffer := bufio.NewWriterSize(file, 128<<10)
		buffers = append(buffers, buffer)
		writers = append(writers, buffer)
	}
	source, err := mainframe.OpenSplitting(job.Input, job.Schema, job.Note, writers)
	if err != nil {
		return 0, err
	}
	fields := source.Fields()
	good, err = pipeline.Run(ctx, pipeline.Job{Source: source, Sink: discard{len(fields)}, Fields: fields, Rejects: job.Rejects})
	if err != nil {
		return good, err
	}
	for _, buffer := range buffers {
		if err := buffer.Flush(); err != nil {
			return good, err
		}
	}
	if err := os.Remove(job.Rejects.Path); !errors.Is(err, os.ErrNotExist) {
		return good, err
	}
	return good, nil
}

// Open returns the rows of one record type.
func (s *Sorted) Open(recordType schema.RecordType) (format.Source, error) {
	records := io.NewSectionReader(s.files[recordType.Name], 0, math.MaxInt64)
	return mainframe.OpenPart(records, s.schema.OfType(recordType))
}

// Close removes the temporary files.
func (s *Sorted) Close() {
	for _, file := range s.files {
		_ = file.Close()           // nothing in it is needed any more
		_ = os.Remove(file.Name()) // on most systems it is gone already
	}
}

// discard is a sink and its writer, for rows of some columns that go nowhere.
type discard struct{ columns int }

func (d discard) BatchSize() rows.Size       { return rows.Size{Rows: 1<<17/d.columns + 1, Bytes: 1 << 20} }
func (d discard) NewWriter() rows.Writer     { return d }
func (discard) Finish(context.Context) error { return nil }
func (discard) Prepare(*rows.Batch) error    { return nil }
func (discard) Write(context.Context) error  { return nil }
