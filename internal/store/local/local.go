// Package local is the store driver for the local disk and mounted shares.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
)

type disk struct{}

// New returns the store whose keys are absolute paths.
func New() store.Store { return disk{} }

func (disk) URL(key string) string { return filepath.FromSlash(key) }
func (disk) Features() store.Features {
	return store.Features{Modes: true, ModTimes: true, Symlinks: true, Paths: true}
}
func (disk) Close() error { return nil }

func (disk) Stat(_ context.Context, key string) (store.Object, error) {
	info, err := os.Stat(key)
	if err != nil {
		return store.Object{}, markInvalid(err)
	}
	return describe(key, info), nil
}

// markInvalid wraps fs.ErrInvalid for a key that the file system cannot hold.
func markInvalid(err error) error {
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EILSEQ) {
		return fmt.Errorf("%w (%w)", err, fs.ErrInvalid)
	}
	return err
}

func describe(key string, info fs.FileInfo) store.Object {
	object := store.Object{Key: key, Size: info.Size(), ModTime: info.ModTime(), Mode: info.Mode(), Version: Version(info)}
	object.Owner, object.Group = owners(info)
	if info.IsDir() {
		object.Size = 0
		object.Version = "folder"
	}
	return object
}

// HaveOneInode reports whether two versions may be of a file that was changed in place.
// A version ends in the inode, or on Windows in the time of creation.
func HaveOneInode(a, b string) bool {
	return a[strings.LastIndex(a, ":")+1:] == b[strings.LastIndex(b, ":")+1:]
}

// IsSameFile reports whether two versions are of one file, of one size and modification time.
func IsSameFile(a, b string) bool { return withoutChangeTime(a) == withoutChangeTime(b) }

func (disk) Open(_ context.Context, object store.Object, offset int64) (io.ReadCloser, error) {
	// A FIFO that took the file's place must not block the open.
	file, err := os.OpenFile(object.Key, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, object: object}
	err = r.check()
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

type reader struct {
	file   *os.File
	object store.Object
}

func (r *reader) Read(buffer []byte) (int, error) {
	count, err := r.file.Read(buffer)
	if err == io.EOF {
		if err := r.check(); err != nil {
			return count, err
		}
	}
	return count, err
}

func (r *reader) Close() error { return r.file.Close() }

func (r *reader) check() error {
	info, err := r.file.Stat()
	if err == nil && Version(info) != r.object.Version {
		return store.ErrChanged
	}
	return err
}

func (disk) Put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	return markInvalid(put(ctx, key, content, size, options))
}

func put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	if strings.HasSuffix(key, "/") {
		return durable.MkdirAll(filepath.Clean(key), options.FolderModes...)
	}
	if err := durable.MkdirAll(filepath.Dir(key), options.FolderModes...); err != nil {
		return err
	}
	fileOptions := durable.FileOptions{Exclusive: options.Exclusive, Mode: options.Mode, ModTime: options.ModTime}
	return durable.WriteFile(key, fileOptions, func(file io.Writer) error {
		written, err := io.Copy(file, content)
		if err == nil && written != size {
			return fmt.Errorf("%s: got %d bytes in place of %d", key, written, size)
		}
		return errors.Join(err, ctx.Err())
	})
}

func (d disk) Remove(ctx context.Context, object store.Object) error {
	if err := store.Unchanged(ctx, d, object); err != nil {
		return err
	}
	if err := os.Remove(object.Key); err != nil {
		return err
	}
	return durable.SyncFolder(filepath.Dir(object.Key))
}

// Move renames an unchanged file within one file system, and replaces nothing.
// folderModes are as in store.PutOptions. Across file systems, and for a symlink, it fails with errors.ErrUnsupported.
func Move(ctx context.Context, object store.Object, key string, folderModes []fs.FileMode) error {
	if err := durable.MkdirAll(filepath.Dir(key), folderModes...); err != nil {
		return err
	}
	if err := store.Unchanged(ctx, disk{}, object); err != nil {
		return err
	}
	if info, err := os.Lstat(object.Key); err == nil && !info.Mode().IsRegular() {
		return errors.ErrUnsupported
	}
	err := durable.Rename(object.Key, key, true)
	if errors.Is(err, errCrossDevice) {
		return errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	return durable.SyncFolders(durable.Paths{}, filepath.Dir(key), filepath.Dir(object.Key))
}
