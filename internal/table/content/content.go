// Package content reads a table's source from front to back, and takes its digests on the way.
package content

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// Source is a file that can be read more than once.
type Source struct {
	Name string
	Open func() (io.ReadCloser, error)
	// Scratch makes the folder for the copy that some formats need, and returns its path.
	Scratch func() (string, error)
}

// Fingerprint is what tells one content from another.
type Fingerprint struct {
	Digest string // xxh64, a colon and the sum
	Size   int64
	// These are of what a compressed source holds, and empty for another.
	UnpackedDigest string
	UnpackedSize   int64
}

// Digest reads the source as it is.
func (s Source) Digest() (string, error) {
	file, err := s.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	return (&reader{source: file, hash: xxhash.New()}).digest()
}

// Read gives the source to a function, and then reads what that has left.
func (s Source) Read(use func(*registry.File) error) (Fingerprint, error) {
	opened, err := s.Open()
	if err != nil {
		return Fingerprint{}, err
	}
	defer opened.Close()
	r := &reader{source: opened, hash: xxhash.New(), scratch: s.Scratch}
	defer r.copies.Close()
	file, err := registry.Identify(s.Name, r, r.spool)
	if err == nil && r.failure == nil {
		err = use(file)
	}
	// If reading the source failed, that is the cause, even where its format has called it damaged.
	if err := cmp.Or(r.failure, err); err != nil {
		return Fingerprint{}, err
	}
	return r.fingerprint(file)
}

// reader hashes a source while it is read, and remembers if reading failed.
type reader struct {
	source  io.Reader
	hash    *xxhash.Digest
	size    int64
	failure error

	scratch func() (string, error)
	copies  unpack.TempFiles // for formats that are not read from front to back
}

func (r *reader) Read(buffer []byte) (int, error) {
	if r.failure != nil {
		return 0, r.failure
	}
	count, err := r.source.Read(buffer)
	_, _ = r.hash.Write(buffer[:count]) // it never fails
	r.size += int64(count)
	if err != io.EOF {
		r.failure = err
	}
	return count, err
}

// spool copies what is being read to a file, for as long as the source is open.
func (r *reader) spool(from io.Reader) (_ *io.SectionReader, err error) {
	if r.copies.Folder, err = r.scratch(); err != nil {
		return nil, err
	}
	copied, err := r.copies.Copy(from)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(spooled{copied, r}, 0, copied.Size()), nil
}

// spooled is a copy, whose failures count as those of its source.
type spooled struct {
	file   io.ReaderAt
	source *reader
}

func (s spooled) ReadAt(buffer []byte, offset int64) (int, error) {
	count, err := s.file.ReadAt(buffer, offset)
	if err != nil && err != io.EOF {
		s.source.failure = err
	}
	return count, err
}

// digest reads to the end, which is also where a store says that the file has changed.
func (r *reader) digest() (string, error) {
	_, err := io.Copy(io.Discard, bufio.NewReaderSize(r, 128<<10))
	return digestOf(r.hash.Sum64()), err
}

func digestOf(sum uint64) string { return fmt.Sprintf("xxh64:%016x", sum) }

func (r *reader) fingerprint(file *registry.File) (found Fingerprint, err error) {
	if file.IsCompressed {
		sum, err := file.UnpackedSum()
		if err != nil {
			return found, cmp.Or(r.failure, err)
		}
		found.UnpackedDigest = digestOf(sum)
		found.UnpackedSize = file.UnpackedSize()
	}
	found.Digest, err = r.digest()
	found.Size = r.size
	return found, err
}
