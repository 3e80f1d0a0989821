//go:build !linux

package durable

import (
	"errors"
	"os"
)

func syncWholeDisk(*os.File) error { return errors.ErrUnsupported }

func setDirect(*os.File, bool) bool { return false }

func adviseHugePages([]byte) {}

func readOnce(*os.File, []byte) (int, error) { return 0, errors.ErrUnsupported }

func renameAt(fromFolder *os.File, from string, toFolder *os.File, to string, exclusive bool) error {
	if exclusive {
		return errors.ErrUnsupported
	}
	return os.Rename(pathIn(fromFolder, from), pathIn(toFolder, to))
}

// AskForWriters asks whether a process has the file open for writing, which only Linux tells.
func AskForWriters(*os.File) Writers { return WritersUnknown }

// HasHoles reports whether a file is known to have stretches that were never written.
func HasHoles(string, int64) bool { return false }

// Free gives back the space of a stretch of a file, which only Linux does here.
func Free(*os.File, int64, int64) {}
