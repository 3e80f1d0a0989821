// Package durable puts data on stable storage, quickly where the file system
// allows it and safely where it does not.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// From this many files on, one sync of their file system beats a sync each.
	wholeDiskFrom = 24
	parallelSyncs = 8
)

// Opener opens files by name. An *os.Root is one.
type Opener interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
}

// Paths opens ordinary paths.
type Paths struct{}

// OpenFile is os.OpenFile.
func (Paths) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// SyncFiles syncs the content of files that share a file system.
func SyncFiles(in Opener, names []string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		flag = os.O_WRONLY // Windows flushes only through a handle that can write
	}
	return syncAll(in, names, flag, (*os.File).Sync)
}

// SyncFolders syncs the entries of folders that share a file system.
func SyncFolders(in Opener, names ...string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call, and NTFS logs its renames
	}
	return syncAll(in, names, os.O_RDONLY, SyncIfPossible)
}

// SyncFolder syncs the entries of one folder.
func SyncFolder(path string) error { return SyncFolders(Paths{}, path) }

// SyncIfPossible syncs a file, and succeeds too if it cannot be synced at all, like a pipe
// or a folder on some shares.
func SyncIfPossible(file *os.File) error {
	if err := file.Sync(); !IsUnsupported(err) {
		return err
	}
	return nil
}

func syncAll(in Opener, names []string, flag int, sync func(*os.File) error) error {
	with := func(name string, do func(*os.File) error) error {
		file, err := in.OpenFile(name, flag, 0)
		if err != nil {
			return err
		}
		return errors.Join(do(file), file.Close())
	}
	if len(names) >= wholeDiskFrom {
		if err := with(names[0], syncWholeDisk); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, name := range names {
		group.Go(func() error { return with(name, sync) })
	}
	return group.Wait()
}

// MkdirAll makes a folder and those above it, so that they survive a power loss. The
// last of the modes is for the folder itself, the one before for its parent, and so on.
// The rest get the default, and the owner always has every right.
func MkdirAll(path string, modes ...fs.FileMode) error {
	parent := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		syncFound(path)
		return nil
	}
	mode := fs.ModePerm
	if last := len(modes) - 1; last >= 0 {
		mode = modes[last] | 0o700
		modes = modes[:last]
	}
	if parent != path {
		if err := MkdirAll(parent, modes...); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return SyncFolder(parent)
}

// lastFound is the folder that syncFound synced last, so that not every file in it costs a sync.
var lastFound atomic.Value

// syncFound syncs the entry of a folder that was there already. A process may have been
// killed between making it and syncing it.
func syncFound(path string) {
	// The parent may be somebody else's, or on a disk that is only read.
	if lastFound.Load() != path && SyncFolder(filepath.Join(path, "..")) == nil {
		lastFound.Store(path)
	}
}

// IsUnsupported reports whether a file system lacks the operation that failed.
func IsUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.ENOTTY)
}

// IsFull reports whether err says that a disk or a quota is full.
func IsFull(err error) bool {
	const windowsHandleDiskFull, windowsDiskFull = syscall.Errno(39), syscall.Errno(112)
	if runtime.GOOS == "windows" && (errors.Is(err, windowsHandleDiskFull) || errors.Is(err, windowsDiskFull)) {
		return true
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
