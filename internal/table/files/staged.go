package files

import (
	"io/fs"
	"os"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/buffers"
)

const bufferSize = 2 << 20

var pool = buffers.Pool{Allocate: durable.Buffer}

// stagedFile writes in aligned runs, which reach the disk while later rows are still being read.
type stagedFile struct {
	file    *os.File
	buffer  []byte
	filled  int
	written int64
}

func createStaged(path string, limit fs.FileMode) (*stagedFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666&limit)
	if err != nil {
		return nil, err
	}
	return &stagedFile{file: file, buffer: pool.Get(bufferSize)}, nil
}

func (f *stagedFile) Write(data []byte) (count int, err error) {
	for count < len(data) && err == nil {
		copied := copy(f.buffer[f.filled:], data[count:])
		count += copied
		f.filled += copied
		if f.filled == bufferSize {
			err = f.flush()
		}
	}
	return count, err
}

func (f *stagedFile) flush() error {
	err := durable.WriteAt(f.file, f.buffer[:f.filled], f.written)
	f.written += int64(f.filled)
	f.filled = 0
	return err
}

func (f *stagedFile) close() error {
	pool.Put(f.buffer)
	return f.file.Close()
}
