package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/read"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// content hashes a source while it is read, and remembers if reading failed.
type content struct {
	source  io.ReadCloser
	hash    *xxhash.Digest
	size    int64
	failure error
	copied  *os.File // for a format that is not read from front to back
}

func openContent(source Source) (*content, error) {
	reader, err := source.Open()
	return &content{source: reader, hash: xxhash.New()}, err
}

func (c *content) Read(buffer []byte) (int, error) {
	if c.failure != nil {
		return 0, c.failure
	}
	count, err := c.source.Read(buffer)
	_, _ = c.hash.Write(buffer[:count]) // it never fails
	if c.size += int64(count); err != io.EOF {
		c.failure = err
	}
	return count, err
}

// ReadAt reads the copy.
func (c *content) ReadAt(buffer []byte, offset int64) (int, error) {
	count, err := c.copied.ReadAt(buffer, offset)
	if err != nil && err != io.EOF && offset >= 0 {
		c.failure = err
	}
	return count, err
}

// digest reads to the end, which is also where a store says that the file has changed.
func (c *content) digest() (string, error) {
	_, err := io.Copy(io.Discard, bufio.NewReaderSize(c, 128<<10))
	return fmt.Sprintf("xxh64:%016x", c.hash.Sum64()), err
}

func (c *content) Close() error {
	if c.copied != nil {
		defer os.Remove(c.copied.Name())
		return errors.Join(c.source.Close(), c.copied.Close())
	}
	return c.source.Close()
}

func (l *load) openRows(c *content) (_ read.Source, err error) {
	s, err := l.schemaForSource()
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(c)
	format := cmp.Or(l.plan.sourceFormat, read.Recognize(l.source.FileName, buffered))
	if format != read.Parquet {
		return read.Open(format, buffered, s, func(note string) { l.result.Notes = append(l.result.Notes, note) })
	}
	folder := l.plan.scratch()
	if err := l.plan.makeHomeFolder(folder); err != nil {
		return nil, err
	}
	if c.copied, err = os.CreateTemp(folder, "source-"); err != nil {
		return nil, err
	}
	_ = os.Remove(c.copied.Name()) // so that a crash leaves nothing, where an open file can be removed
	if _, err := io.Copy(c.copied, buffered); err != nil {
		return nil, err
	}
	return read.OpenParquet(c, c.size)
}

// schemaForSource fills in what the schema leaves out and the sender knew.
func (l *load) schemaForSource() (*schema.Schema, error) {
	s := *l.plan.schema
	s.Encoding = cmp.Or(s.Encoding, l.source.Encoding)
	if s.RecordLength > 0 || s.RecordSeparator != "" {
		return &s, nil
	}
	s.RecordLength, s.RecordSeparator = l.source.RecordLength, l.source.RecordSeparator
	s.Sent, s.SentAsBytes = true, l.source.Binary
	if !s.Positioned() {
		return &s, nil
	}
	columns := s.InRows()
	if width := columns[len(columns)-1].End(); s.RecordLength != 0 && (s.RecordLength < width || s.RecordLength > schema.MaxRecord) {
		return nil, rows.Refusef("it was sent with a record length of %d, which does not suit columns that take %d; give the schema a record-length or a record-separator", s.RecordLength, width)
	}
	return &s, nil
}
