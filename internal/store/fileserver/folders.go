package fileserver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// makeFolders makes a folder and those above it, each within its limit as in
// store.PutOptions. Where it may not look, it just tries each of them.
func makeFolders(c Session, folder string, limits []fs.FileMode) error {
	found, err := c.Stat(folder)
	isHidden := errors.Is(err, fs.ErrPermission)
	switch {
	case err == nil && !found.Mode.IsDir():
		return remote.Mark(fs.ErrExist, "%q is a file, not a folder", folder)
	case !IsMissingOrHidden(err):
		return err
	case folder == "/" || folder == "/~":
		return nil
	}
	limit := fs.ModePerm
	if last := len(limits) - 1; last >= 0 {
		limit = limits[last].Perm() | 0o700
		limits = limits[:last]
	}
	// A folder above may be there although it can be neither seen nor made.
	aboveErr := makeFolders(c, path.Dir(folder), limits)
	if aboveErr != nil && !IsMissingOrHidden(aboveErr) {
		return aboveErr
	}
	err = c.MakeFolder(folder, limit)
	switch {
	case err == nil || errors.Is(err, remote.ErrConnection):
		return err
	case isHidden && !IsForbidden(err) && !errors.Is(err, fs.ErrNotExist):
		return nil // that is how a server says that it is there already
	case !isHidden && isFolder(c, folder):
		return nil // somebody else was quicker
	}
	return cmp.Or(aboveErr, fmt.Errorf("cannot make the folder %q: %w", folder, UnsupportedAsDenied(err)))
}

func isFolder(c Session, key string) bool {
	found, err := c.Stat(key)
	return err == nil && found.Mode.IsDir()
}
