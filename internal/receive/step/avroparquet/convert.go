// Package avroparquet turns an Avro container file into a Parquet file, a row
// group at a time.
package avroparquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/format/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquetfile"
)

// rowGroupSize counts values in memory, before they are encoded. Tests lower it.
var rowGroupSize = 24 << 20

// Error says what is wrong with a file's schema or data.
type Error struct {
	Field  string // a path such as address.city; empty if no one field is at fault
	Record int64  // from 1; 0 for the header and the schema
	Reason string
}

func (e *Error) Error() string {
	text := "cannot convert to Parquet: "
	if e.Record > 0 {
		text += fmt.Sprintf("record %d: ", e.Record)
	}
	if e.Field != "" {
		text += fmt.Sprintf("field %q ", e.Field)
	}
	return text + e.Reason
}

// IsAvro reports whether a file that starts with head is an Avro container file.
// It needs four bytes.
func IsAvro(head []byte) bool { return avrofile.IsAvro(head) }

// Convert writes the records of src to dst. A failure of either stream is
// returned as it is, and any other as an *Error. After a failure dst is of no use.
func Convert(dst io.Writer, src io.Reader) error {
	streams := &fault.Streams{Source: src, Target: dst}
	err := convert(streams)
	if failure := streams.Err(); failure != nil {
		return failure
	}
	if _, explained := errors.AsType[*Error](err); err != nil && !explained {
		return &Error{Reason: err.Error()}
	}
	return err
}

func convert(streams io.ReadWriter) (err error) {
	// The schema is a stranger's, and one file must not stop a receiver.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	reader, err := avrofile.NewReader(streams)
	if err != nil {
		return unreadable(0, err)
	}
	defer reader.Close()
	var p planner
	schema, shred, fault := p.planFile(reader.Type())
	if fault != nil {
		return fault
	}
	out := &output{target: streams, batch: &p.batch, encoder: parquetfile.NewEncoder(schema)}
	out.footer.Annotate("avro.schema", reader.Schema())
	if err := out.write([]byte(parquetfile.Magic)); err != nil {
		return err
	}
	if err := out.copyRecords(reader, shred); err != nil {
		return err
	}
	footer, err := out.footer.Encode(schema)
	if err != nil {
		return err
	}
	return out.write(footer)
}

func unreadable(record int64, err error) *Error {
	return &Error{Record: record, Reason: "the file cannot be read as Avro: " + err.Error()}
}

// output is a Parquet file that is being written.
type output struct {
	target  io.Writer
	size    int64
	batch   *batch
	encoder *parquetfile.Encoder
	footer  parquetfile.Footer
}

func (o *output) write(data []byte) error {
	count, err := o.target.Write(data)
	o.size += int64(count)
	return err
}

func (o *output) copyRecords(reader *avrofile.Reader, shred shredder) error {
	for number := int64(1); ; number++ {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return o.writeRowGroup()
		}
		if err != nil {
			return unreadable(number, err)
		}
		if fault := shred(record, 0); fault != nil {
			fault.Record = number
			return fault
		}
		o.batch.records++
		if o.batch.size < rowGroupSize {
			continue
		}
		if err := o.writeRowGroup(); err != nil {
			return err
		}
	}
}

func (o *output) writeRowGroup() error {
	if o.batch.records == 0 {
		return nil
	}
	data, group, err := o.encoder.Encode(o.batch.columns, o.batch.records)
	if err != nil {
		return err
	}
	o.batch.reset()
	if err := o.footer.Add(group, o.size); err != nil {
		return err
	}
	return o.write(data)
}
