package store

import (
	"context"
	"io/fs"
)

// Spooler is a Store that can be a queue, as every remote one can. A queue's files are small,
// and each is written once, under a name that is never used again. So these methods leave out
// the looks that guard a user's file, and mostly cost one request. They do not wait out an outage.
type Spooler interface {
	Store
	// Parallel is how many files are worth moving at once.
	Parallel() int
	// List visits the files right in a folder whose names start with prefix, in any order, and
	// perhaps one twice. It shows unfinished uploads too, and fills in no Facts.
	List(ctx context.Context, folder, prefix string, visit func(Object)) error
	// Add stores a file in a folder that exists, as durably as the server allows, so that
	// the key shows the whole file or none.
	Add(ctx context.Context, key string, content []byte, mode fs.FileMode) error
	// Load fills a buffer from the start of a file. It fails with ErrChanged if the file is shorter.
	Load(ctx context.Context, key string, buffer []byte) error
	// Delete removes a file, whatever it holds. A missing file is no error.
	Delete(ctx context.Context, key string) error
	// AddFolder makes a folder in one that exists. It has just this mode, whatever the server's
	// umask, if the server has modes. A folder that is there is left as it is.
	AddFolder(ctx context.Context, key string, mode fs.FileMode) error
}
