package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// load is one source on its way into the table.
type load struct {
	table     *Table
	entry     *ledger.Entry
	fileName  string // of its data files, without the extension
	codec     *format.Codec
	fields    rows.Fields
	constants rows.Constants
	omitted   int // the column that the files lack, or -1
	guarded   atomic.Int64
}

// NewSink returns the sink for a load's rows.
func (t *Table) NewSink(_ context.Context, entry *ledger.Entry, fields rows.Fields, constants rows.Constants, _ bool) (_ rows.Sink, err error) {
	l := &load{table: t, entry: entry, fields: fields, constants: constants, omitted: -1}
	if t.onlyInNames && len(fields) > 1 {
		l.omitted = fields.Index(t.settings.Partition.Column)
	}
	if l.codec, err = t.settings.newCodec(without(fields, l.omitted)); err != nil {
		return nil, err
	}
	if err := t.checkColumns(fields); err != nil {
		return nil, err
	}
	var number int64
	if _, err := t.db.Get(`SELECT coalesce(max(rowid), 0) + 1 FROM piecewise_loads`, nil, &number); err != nil {
		return nil, err
	}
	// The number sorts files by age. The rest keeps apart those of a ledger that was lost.
	l.fileName = fmt.Sprintf("part-%06d-%s", number, strings.ToLower(rand.Text()[:10]))
	scheme := t.settings.Partition
	if scheme.Column == "" {
		return &directSink{load: l}, nil
	}
	column, err := scheme.Find(fields)
	if err != nil {
		return nil, err
	}
	if constant := constants[column]; constant != nil {
		return &directSink{load: l, key: string(scheme.AppendKey(nil, constant, 0))}, nil
	}
	file, err := t.scratchFile()
	return &sortingSink{load: l, Spill: partition.NewSpill(file, scheme, column)}, err
}

// scratchFile returns a file that ends with the transaction.
func (t *Table) scratchFile() (*os.File, error) {
	file, err := os.CreateTemp(t.stage(""), "scratch-")
	if err == nil {
		t.cleanUp = append(t.cleanUp, func() error { return errors.Join(file.Close(), os.Remove(file.Name())) })
	}
	return file, err
}

// without returns a list without one item, or as it is for -1.
func without[List ~[]Item, Item any](list List, at int) List {
	if at < 0 {
		return list
	}
	return slices.Concat(list[:at], list[at+1:])
}

// encode leaves out the column that the files lack.
func (l *load) encode(encoder format.Encoder, batch *rows.Batch) (format.Block, error) {
	stored := *batch
	stored.Columns = without(batch.Columns, l.omitted)
	block, err := encoder.Encode(&stored)
	l.guarded.Add(block.Guarded)
	return block, err
}

// newOutput returns the output for a partition's key.
func (l *load) newOutput(key string) (*output, error) {
	t := l.table
	extension := "." + t.settings.Format.Name
	if t.settings.Partition.Column == "" {
		return t.newOutput(l.fileName+extension, l.codec)
	}
	spelling, err := t.reserveName(key)
	if err != nil {
		return nil, err
	}
	place, err := t.settings.Partition.Path(spelling, t.name(), l.fileName, extension)
	if err != nil {
		return nil, err
	}
	return t.newOutput(place, l.codec)
}

var errEmptyPartition = errors.New("it is the empty text, which a folder's name would turn into null; " +
	"give the column null-if: '' in the schema, or use another partition-layout")

// checkedWriter makes a row bad that has the empty text in the column that the files lack.
// Only the folder's name would hold it, and there it reads as null.
type checkedWriter struct {
	rows.Writer
	load *load
}

func (w checkedWriter) Check(batch *rows.Batch) error {
	at := w.load.omitted
	if at < 0 || !batch.Columns[at].Variable() {
		return nil
	}
	column := batch.Columns[at]
	for row := range batch.Len() {
		if slot := column.Slot(row); !column.IsNull(slot) && len(column.Text(slot)) == 0 {
			batch.Fail(row, w.load.fields[at].Name, errEmptyPartition)
		}
	}
	return nil
}

// directSink writes all rows to one file.
type directSink struct {
	*load
	key    string
	output *output // nil until there are rows
}

func (s *directSink) BatchSize() rows.Size { return s.codec.BatchSize(s.constants) }

func (s *directSink) NewWriter() rows.Writer {
	return checkedWriter{&directWriter{sink: s, encoder: s.codec.NewEncoder()}, s.load}
}

func (s *directSink) Finish(context.Context) error {
	if s.output == nil {
		return nil
	}
	if err := s.output.finish(s.entry.ID); err != nil {
		return err
	}
	s.entry.Guarded = s.guarded.Load()
	return s.output.record()
}

type directWriter struct {
	sink    *directSink
	encoder format.Encoder
	block   format.Block
}

func (w *directWriter) Prepare(batch *rows.Batch) (err error) {
	w.block, err = w.sink.encode(w.encoder, batch)
	return err
}

func (w *directWriter) Write(ctx context.Context) (err error) {
	s := w.sink
	if s.output == nil {
		if s.output, err = s.newOutput(s.key); err != nil {
			return err
		}
		if err := s.output.start(ctx); err != nil {
			return err
		}
	}
	return s.output.data.Append(w.block)
}
