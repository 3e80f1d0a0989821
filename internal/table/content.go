package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// content hashes a source while it is read, and remembers if reading failed.
type content struct {
	source  io.ReadCloser
	hash    *xxhash.Digest
	size    int64
	failure error
	copies  unpack.TempFiles // for formats that are not read from front to back
	file    *registry.File   // nil until it is identified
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
	c.size += int64(count)
	if err != io.EOF {
		c.failure = err
	}
	return count, err
}

// spool copies what is being read of a content to a file, for as long as the content is open.
func (l *load) spool(c *content, from io.Reader) (*io.SectionReader, error) {
	c.copies.Folder = l.plan.scratch()
	if err := l.plan.makeHomeFolder(c.copies.Folder); err != nil {
		return nil, err
	}
	copied, err := c.copies.Copy(from)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(spooled{copied, c}, 0, copied.Size()), nil
}

// spooled is a copy, whose failures count as those of its content.
type spooled struct {
	file    io.ReaderAt
	content *content
}

func (s spooled) ReadAt(buffer []byte, offset int64) (int, error) {
	count, err := s.file.ReadAt(buffer, offset)
	if err != nil && err != io.EOF {
		s.content.failure = err
	}
	return count, err
}

// digest reads to the end, which is also where a store says that the file has changed.
func (c *content) digest() (string, error) {
	_, err := io.Copy(io.Discard, bufio.NewReaderSize(c, 128<<10))
	return digestOf(c.hash.Sum64()), err
}

func digestOf(sum uint64) string { return fmt.Sprintf("xxh64:%016x", sum) }

// digests also returns the digest of what a compressed source holds, and none for another.
func (c *content) digests() (digest, unpacked string, err error) {
	if c.file.IsCompressed {
		sum, err := c.file.UnpackedSum()
		if err != nil {
			return "", "", cmp.Or(c.failure, err)
		}
		unpacked = digestOf(sum)
	}
	digest, err = c.digest()
	return digest, unpacked, err
}

func (l *load) identify(c *content) (err error) {
	spool := func(from io.Reader) (*io.SectionReader, error) { return l.spool(c, from) }
	c.file, err = registry.Identify(l.source.FileName, c, spool)
	return cmp.Or(c.failure, err)
}

func (c *content) Close() error { return errors.Join(c.source.Close(), c.copies.Close()) }
