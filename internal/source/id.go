package source

import (
	"context"
	"errors"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// ID tells a selection's files apart.
type ID struct {
	Root int
	Key  string
}

// ID returns what stays the same when the file changes.
func (f File) ID() ID { return ID{Root: f.Root, Key: f.Key} }

// HasGone takes the result of a look at a key, and reports whether the file that had a version
// there is missing, or another has its name now. An empty version stands for any file.
func HasGone(version string, now store.Object, err error) bool {
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return version != "" && !local.IsSameFile(now.Version, version)
}

// StatOnDisk describes a file on this host that may be in no selection.
func StatOnDisk(ctx context.Context, key string) (store.Object, error) {
	return local.New().Stat(ctx, key)
}
