package fileserver

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// Protocol is what a driver provides.
type Protocol struct {
	Dial Dial
	// CheckKey, if set, refuses a key that the protocol cannot carry.
	CheckKey func(key string) error
	// CheckNewKey, if set, refuses a key that can be read but should not be created.
	CheckNewKey func(key string) error
	// AlwaysRenames says that whoever may create a file may rename it too, so no file is
	// ever written under its final name.
	AlwaysRenames bool
	// ExactVersions says that a rewrite changes a file's Version even within one second.
	ExactVersions bool
}

// Dial connects and logs in.
type Dial func(context.Context) (Session, error)

// Session is one logged-in connection, which does one thing at a time. It
// takes keys, and returns errors that are fit to show.
type Session interface {
	// Stat follows symlinks.
	Stat(key string) (store.Object, error)
	// List does not follow symlinks.
	List(folder string) (Listing, error)
	// Resolve returns a folder's path without symlinks.
	Resolve(folder string) (string, error)
	// Names is a cheaper List, of names alone.
	Names(folder string) ([]string, error)
	Read(key string, offset, size int64) (io.ReadCloser, error)
	Write(key string, content io.Reader, size int64, options store.PutOptions) error
	// Rename replaces a file only if asked to, as far as the protocol can say so.
	Rename(from, to string, replace bool) error
	Remove(key string) error
	// MakeFolder makes a folder that is no more open than limit, if the server has modes.
	MakeFolder(key string, limit fs.FileMode) error
	// Ping fails only if the connection is lost.
	Ping() error
	// Close may be called while another method runs, and makes that one fail.
	Close()
}

// LeaseSession is a Session with a server that knows which files are open for writing.
type LeaseSession interface {
	// IsClosed fails with errors.ErrUnsupported if this server does not tell after all.
	IsClosed(key string) (bool, error)
}

// DurableSession is a Session with a server that may lose a new name until its folder is synced.
type DurableSession interface {
	// SyncFolder does nothing if this server offers no sync. One that does may yet refuse it for folders.
	SyncFolder(key string) error
}

// ModeSession is a Session with a server whose files have modes.
type ModeSession interface {
	Chmod(key string, mode fs.FileMode) error
}

// Listing is the content of a folder.
type Listing struct {
	Entries []store.Object // each with its bare name as its Key
	// Unreadable is what the server listed in a way that describes no file.
	Unreadable []string
}

// Home is the folder where a login starts, which keys call /~.
type Home string

// Path returns the server's path for a key.
func (h Home) Path(key string) string {
	if key == "/~" || strings.HasPrefix(key, "/~/") {
		return path.Join(string(h), key[len("/~"):])
	}
	return key
}
