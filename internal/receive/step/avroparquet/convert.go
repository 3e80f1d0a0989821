// Package avroparquet turns an Avro container file into a Parquet file, a row
// group at a time.
package avroparquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
)

// rowGroupSize counts values in memory, before they are encoded. Tests lower it.
var rowGroupSize = 24 << 20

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
	// An odd schema may make the library panic, and one file must not stop a receiver.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	reader, err := avrofile.NewReader(streams)
	if err != nil {
		return fmt.Errorf("the file cannot be read as Avro: %w", err)
	}
	defer reader.Close()
	var p planner
	schema, shred, err := p.planFile(reader.Type())
	if err != nil {
		return err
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
			return fmt.Errorf("record %d: the file cannot be read as Avro: %w", number, err)
		}
		if err := shred(record, 0); err != nil {
			return fmt.Errorf("record %d: %w", number, err)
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
