package unpack

import (
	"errors"
	"io"
	"os"
)

// Spool copies a stream to where it can be read at any offset, for as long as its caller needs it.
type Spool func(io.Reader) (*io.SectionReader, error)

// TempFiles holds copies that only their owner can read, until it is closed.
type TempFiles struct {
	Folder string // empty for the system's own
	files  []*os.File
}

// Copy is a Spool.
func (t *TempFiles) Copy(from io.Reader) (*io.SectionReader, error) {
	file, err := os.CreateTemp(t.Folder, "source-")
	if err != nil {
		return nil, err
	}
	t.files = append(t.files, file)
	_ = os.Remove(file.Name()) // so that a crash leaves nothing, where an open file can be removed
	// The wrappers hide the methods by which a copy would pass over the buffer, and write in small pieces.
	size, err := io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{from}, make([]byte, 256<<10))
	return io.NewSectionReader(file, 0, size), err
}

// Close removes the copies.
func (t *TempFiles) Close() (err error) {
	for _, file := range t.files {
		err = errors.Join(err, file.Close())
		_ = os.Remove(file.Name()) // on most systems it is gone already
	}
	return err
}
