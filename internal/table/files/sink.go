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

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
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

// reserveName returns the first spelling of a key that no other has, on a disk that folds case too.
func (t *Table) reserveName(key string) (string, error) {
	for _, spelling := range t.settings.Partition.Spellings(key) {
		var owner string
		folded := partition.Fold(spelling)
		switch found, err := t.db.Get(`SELECT value FROM partitions WHERE folded = ?`, sqlite.Args{folded}, &owner); {
		case err != nil:
			return "", err
		case !found:
			return spelling, t.db.Exec(`INSERT INTO partitions VALUES (?, ?)`, folded, key)
		case owner == key:
			return spelling, nil
		}
	}
	return "", rows.Refusef("the value %q has no name that is free", key)
}

var errEmptyPartition = errors.New("it is the empty text, which a folder's name would turn into null; " +
	"give the column null-if: '' in the schema, or use another partition-layout")

// checkedWriter refuses what would be lost with the column that the files lack.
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

// sortingSink sorts the rows by partition, and then writes one partition after
// another, so that few files are open however many there are.
type sortingSink struct {
	*load
	*partition.Spill
}

func (s *sortingSink) NewWriter() rows.Writer { return checkedWriter{s.Spill.NewWriter(), s.load} }

func (s *sortingSink) BatchSize() rows.Size {
	return rows.Size{Rows: (1 << 19) / len(s.fields), Bytes: 4 << 20}
}

func (s *sortingSink) Finish(ctx context.Context) (err error) {
	keys := s.Keys()
	outputs := make([]*output, len(keys))
	for i, key := range keys {
		if outputs[i], err = s.newOutput(key); err != nil {
			return err
		}
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range rows.Workers() {
		group.Go(func() (err error) {
			batch := rows.NewBatch(s.fields, s.constants)
			encoder := s.codec.NewEncoder()
			for i := next.Add(1) - 1; i < int64(len(keys)) && err == nil; i = next.Add(1) - 1 {
				err = s.writePartition(ctx, keys[i], outputs[i], batch, encoder)
			}
			return err
		})
	}
	err = group.Wait()
	s.entry.Guarded = s.guarded.Load()
	for i := 0; i < len(outputs) && err == nil; i++ {
		err = outputs[i].record()
	}
	return err
}

func (s *sortingSink) writePartition(ctx context.Context, key string, out *output, batch *rows.Batch, encoder format.Encoder) error {
	if err := out.start(ctx); err != nil {
		return err
	}
	size := s.codec.BatchSize(s.constants)
	size.Bytes = min(size.Bytes, 4<<20) // a batch may get one more run than that
	err := s.Read(key, batch, size, func() error {
		block, err := s.encode(encoder, batch)
		if err != nil {
			return err
		}
		return errors.Join(out.data.Append(block), ctx.Err())
	})
	if err != nil {
		return err
	}
	return out.finish(s.entry.ID)
}
