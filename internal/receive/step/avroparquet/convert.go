// Package avroparquet turns an Avro container file into a Parquet file, two row
// groups at a time.
package avroparquet

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
)

// A row group ends at the first of these limits. Its bytes are those of its texts and
// of the elements of its arrays, in memory. Tests lower them.
const (
	groupRows   = 122_880
	groupValues = 1 << 20
)

var groupBytes = 6 << 20

// groupsAtOnce bounds memory, since each takes up to 30 MiB. Blocks are expanded beside them.
const groupsAtOnce = 2

// IsAvro reports whether a file that starts with head is an Avro container file.
// It needs four bytes.
func IsAvro(head []byte) bool { return avrofile.IsAvro(head) }

// Convert writes the records of src to dst. A failure of either stream is
// returned as it is, and any other as a fault with the code ConversionFailed.
// After a failure dst is of no use.
func Convert(dst io.Writer, src io.Reader) error {
	streams := &fault.Streams{Source: src, Target: dst}
	err := convert(streams)
	if failure := streams.Err(); failure != nil {
		return failure
	}
	if err != nil {
		return fault.Errorf(fault.ConversionFailed, "cannot convert to Parquet: %v", err)
	}
	return nil
}

func convert(streams io.ReadWriter) (err error) {
	defer catchPanic(&err)
	reader, err := avrofile.NewReader(streams)
	if err != nil {
		return fmt.Errorf("the file cannot be read as Avro: %w", err)
	}
	var workers [groupsAtOnce]worker
	var schema *parquetfile.Schema
	for i := range workers {
		w := &workers[i]
		if schema, w.shred, err = w.planFile(reader.Type()); err != nil {
			return err
		}
		w.encoder = parquetfile.NewEncoder(schema)
		defer w.busy.Wait()
	}
	out := &output{target: streams}
	out.footer.Annotate("avro.schema", reader.Schema())
	if err := out.write([]byte(parquetfile.Magic)); err != nil {
		return err
	}
	if err := out.copyRecords(reader, workers[:]); err != nil {
		return err
	}
	footer, err := out.footer.Encode(schema)
	if err != nil {
		return err
	}
	return out.write(footer)
}

// catchPanic makes an error of one. An odd schema may make a library panic, and one file must not stop a receiver.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// worker makes a row group of a run of records.
type worker struct {
	planner
	shred   shredder
	encoder *parquetfile.Encoder
	run     avrofile.Run

	busy  sync.WaitGroup
	data  []byte
	group *parquetfile.RowGroup // nil unless it is yet to be written
	err   error
}

func (w *worker) encode() {
	defer catchPanic(&w.err)
	w.reset()
	cursor := w.run.Cursor()
	sample, factor := w.run.Sample()
	for i := range w.run.Count {
		if i == sample {
			w.reserve(factor)
		}
		if err := w.shred(cursor, 0); err != nil {
			w.err = fmt.Errorf("record %d: %w", w.run.First+int64(i), err)
			return
		}
	}
	w.data, w.group, w.err = w.encoder.Encode(w.columns, w.run.Count)
}

// output is a Parquet file that is being written.
type output struct {
	target io.Writer
	size   int64
	footer parquetfile.Footer
}

func (o *output) write(data []byte) error {
	count, err := o.target.Write(data)
	o.size += int64(count)
	return err
}

// copyRecords gives the workers runs in turn, and writes what they make in the same order.
func (o *output) copyRecords(reader *avrofile.Reader, workers []worker) error {
	mostRows := min(groupRows, groupValues/len(workers[0].columns))
	var end error
	idle := 0
	for turn := 0; idle < len(workers); turn++ {
		w := &workers[turn%len(workers)]
		if err := o.writeRowGroup(w); err != nil {
			return err
		}
		if end == nil {
			end = reader.Take(&w.run, mostRows, groupBytes)
		}
		if end == nil {
			w.busy.Go(w.encode)
		} else {
			idle++
		}
	}
	if errors.Is(end, io.EOF) {
		return nil
	}
	return fmt.Errorf("record %d: the file cannot be read as Avro: %w", reader.Count()+1, end)
}

// writeRowGroup waits for a worker, and writes its group if it has one.
func (o *output) writeRowGroup(w *worker) error {
	w.busy.Wait()
	if w.group == nil || w.err != nil {
		return w.err
	}
	if err := o.footer.Add(w.group, o.size); err != nil {
		return err
	}
	w.group = nil
	return o.write(w.data)
}
