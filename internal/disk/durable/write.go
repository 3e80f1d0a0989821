package durable

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	tempPrefix = ".piecewise-"
	// TempSuffix ends the name of a file that is still being written.
	TempSuffix = ".tmp"
)

// TempName returns a base name for a file that is still being written.
func TempName(stem string) string { return tempPrefix + stem + TempSuffix }

// IsTemp reports whether a base name is a TempName.
func IsTemp(name string) bool {
	return strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, TempSuffix)
}

// FileOptions shape a file that WriteFile writes.
type FileOptions struct {
	Exclusive bool         // fail with fs.ErrExist in place of replacing
	Mode      *fs.FileMode // nil is the folder's default
	ModTime   time.Time
}

// WriteFile makes path show all that write writes, or leaves it as it was.
func WriteFile(path string, options FileOptions, write func(io.Writer) error) error {
	folder := filepath.Dir(path)
	temp := filepath.Join(folder, TempName(rand.Text()))
	err := writeSynced(temp, options, write)
	if err == nil {
		err = Rename(temp, path, options.Exclusive)
	}
	if err != nil {
		_ = os.Remove(temp) // the first error is the one to report
		return err
	}
	return SyncFolder(folder)
}

func writeSynced(path string, options FileOptions, write func(io.Writer) error) error {
	perm := fs.FileMode(0o666)
	if options.Mode != nil {
		perm = *options.Mode
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err := write(file); err != nil {
		return errors.Join(err, file.Close())
	}
	// Shares refuse these two, and the content matters more.
	if options.Mode != nil {
		_ = file.Chmod(perm)
	}
	_ = SetModTime(path, options.ModTime)
	return errors.Join(file.Sync(), file.Close())
}

// Rename moves a file, and syncs nothing. If exclusive, it fails with
// fs.ErrExist in place of replacing.
func Rename(from, to string, exclusive bool) error {
	return RenameAt(nil, from, nil, to, exclusive)
}

// RenameAt is Rename with names in open folders, which no swapped symlink can
// redirect on Linux. A nil folder is the working directory.
func RenameAt(fromFolder *os.File, from string, toFolder *os.File, to string, exclusive bool) error {
	err := renameAt(fromFolder, from, toFolder, to, exclusive)
	if !exclusive || !IsUnsupported(err) {
		return err
	}
	// Without the flag, a look and then a rename is the best there is.
	if _, err := os.Lstat(pathIn(toFolder, to)); err == nil {
		return &fs.PathError{Op: "rename", Path: pathIn(toFolder, to), Err: fs.ErrExist}
	}
	return renameAt(fromFolder, from, toFolder, to, false)
}

func pathIn(folder *os.File, name string) string {
	if folder == nil {
		return name
	}
	return filepath.Join(folder.Name(), name)
}
