// Package store is the contract for places that hold whole files: the local
// disk, object stores and file servers. Each driver is a sub-package, and
// storetest is the suite that all of them pass.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// ErrChanged says that an object is no longer the one that was listed.
var ErrChanged = errors.New("it changed while it was being read")

// ErrLeased says that a program has a file open for writing. It is an ErrChanged too.
var ErrLeased = fmt.Errorf("%w: a program has it open for writing", ErrChanged)

// Store holds files under keys. A key has forward slashes; on the local disk it
// is an absolute path. Methods are safe for concurrent use. An error is one
// line without credentials, and wraps fs.ErrNotExist, fs.ErrExist or
// fs.ErrPermission where one applies.
type Store interface {
	// Stat describes a file, or a folder: a key that other keys lie under. It
	// fails with fs.ErrPermission if the store will not say whether a key is taken.
	Stat(ctx context.Context, key string) (Object, error)
	// Walk visits the files and the empty folders under a folder, without
	// holding the whole listing. An entry that cannot be used is visited with an
	// error. An error from visit ends the walk.
	Walk(ctx context.Context, folder string, options WalkOptions, visit func(Object, error) error) error
	// Open reads a file from offset on, and goes on from where it was if the
	// connection breaks. If the file is not the object's Version, Open or a Read
	// fails with ErrChanged, at the latest in place of io.EOF.
	Open(ctx context.Context, object Object, offset int64) (io.ReadCloser, error)
	// Put stores size bytes durably, so that key shows the whole file or none.
	// A key that ends in a slash makes an empty folder. Only an Exclusive one
	// needs the right to look. On a server that forbids renaming, an Exclusive
	// one fails with fs.ErrPermission, and any other shows while it is written.
	Put(ctx context.Context, key string, content io.Reader, size int64, options PutOptions) error
	// Remove deletes a file, or fails with ErrChanged if it is not the object's Version.
	Remove(ctx context.Context, object Object) error
	// URL names a key for people and tables, without credentials.
	URL(key string) string
	// Features says what the store can do, such as which of PutOptions it honours.
	Features() Features
	Close() error
}

// Leaser is a Store whose Features have Leases.
type Leaser interface {
	// CheckClosed fails with ErrLeased if a program has the file open for writing, and
	// with errors.ErrUnsupported if the server does not tell.
	CheckClosed(ctx context.Context, key string) error
}

// Object describes a file or a folder.
type Object struct {
	Key     string
	Size    int64
	ModTime time.Time
	Mode    fs.FileMode // fs.ModeDir for a folder; no permission bits where the store has none
	Owner   string
	Group   string
	// Version changes whenever the content may have. Stat and Walk agree on it.
	Version string
	// Facts are the store's own, such as bucket, objectKey and etag, and Metadata
	// is the user's. Walk may leave out what only Stat can learn, Digest too.
	Facts    map[string]string
	Metadata map[string]string
	// Digest is the checksum that the store holds in lower-case hex, or empty.
	Digest          string
	DigestAlgorithm checksum.Algorithm
}

// PutOptions shape a stored file. A store ignores those that it lacks.
type PutOptions struct {
	Exclusive bool         // fail with fs.ErrExist in place of replacing
	Mode      *fs.FileMode // nil is the store's default
	ModTime   time.Time
	// FolderModes limit the folders that Put makes. They are aligned to the end
	// of the key's folder path: the last is for the file's own folder, or for the
	// folder itself if the key ends in a slash. A new folder gets what both the
	// store's default and its limit allow, and its owner keeps every right.
	// Folders that exist are left alone.
	FolderModes []fs.FileMode
}

// Features lists what a store can do.
type Features struct {
	Modes    bool
	ModTimes bool
	Symlinks bool
	// NoPartialFiles says that a file shows only once it is whole, whoever writes it.
	NoPartialFiles bool
	// Leases says that the server knows which files are open for writing. The Size of such
	// a file is too small, so Open and Remove fail with ErrLeased. The store is a Leaser.
	Leases bool
	// Paths says that keys are paths on this host, which the system can open and watch.
	Paths bool
	// NoFolders says that a folder exists only while something lies under it.
	NoFolders bool
}

// Unchanged fails with ErrChanged unless the object's key still holds its Version.
func Unchanged(ctx context.Context, in Store, object Object) error {
	now, err := in.Stat(ctx, object.Key)
	if err == nil && now.Version != object.Version {
		return ErrChanged
	}
	return err
}

// Exists reports whether a key is taken.
func Exists(ctx context.Context, in Store, key string) (bool, error) {
	_, err := in.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Under returns a key relative to a folder, if it is that folder or lies in it.
func Under(folder, key string) (relative string, found bool) {
	if key == folder {
		return "", true
	}
	return strings.CutPrefix(key, strings.TrimSuffix(folder, "/")+"/")
}
