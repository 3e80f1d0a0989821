package durable

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestDirectWritesAndReadsAtEveryAlignment(t *testing.T) {
	for _, offset := range []int{0, 1, Alignment - 1, Alignment} {
		for _, size := range []int{0, DirectFrom - 1, DirectFrom, DirectFrom + 1, 3*DirectFrom + Alignment - 1} {
			want := testtool.RandomBytes(1, offset+size)
			path := filepath.Join(t.TempDir(), "file")
			testtool.WriteFile(t, path, want[:offset])
			file, err := os.OpenFile(path, os.O_RDWR, 0)
			if err != nil {
				t.Fatal(err)
			}
			data, found := Buffer(len(want)), Buffer(len(want))
			copy(data, want)
			writeErr := WriteAt(file, data[offset:], int64(offset))
			count, err := ReadStart(file, found)
			if err := errors.Join(writeErr, err, file.Close()); err != nil || !bytes.Equal(found[:count], want) || testtool.ReadFile(t, path) != string(want) {
				t.Errorf("%d bytes at %d differ: %v", size, offset, err)
			}
		}
	}
}

func TestWriteFileLeavesTheOldFileAndNoLitter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	testtool.WriteFile(t, path, "old")
	writing := func(result error) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			return errors.Join(err, result)
		}
	}
	broken, taken := WriteFile(path, FileOptions{}, writing(io.ErrClosedPipe)), WriteFile(path, FileOptions{Exclusive: true}, writing(nil))
	entries, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(broken, io.ErrClosedPipe) || !errors.Is(taken, fs.ErrExist) || len(entries) != 1 || testtool.ReadFile(t, path) != "old" {
		t.Errorf("%v; %v; %v", broken, taken, entries)
	}
}
