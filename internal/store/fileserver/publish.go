package fileserver

import (
	"errors"
	"io/fs"
	"path"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var errNoRename = remote.Mark(fs.ErrPermission,
	"the server forbids renaming, so a file would show before it is whole: ask for that right, or receive with --if-exists replace")

// publishNew gives a temporary file a name that must be free.
func publishNew(c Session, temporary, key string) error {
	if isFile(c, key) {
		return remote.ErrExists
	}
	err := c.Rename(temporary, key, false)
	switch {
	case err == nil:
		return nil
	case isFile(c, key) && isFile(c, temporary):
		return remote.ErrExists
	case IsForbidden(err) && cannotMove(c, temporary, key):
		return errNoRename
	}
	return err
}

// publishOver gives a temporary file a name that may be taken.
func publishOver(c Session, temporary, key string) error {
	err := c.Rename(temporary, key, true)
	if err == nil || errors.Is(err, remote.ErrConnection) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if IsForbidden(err) && cannotMove(c, temporary, key) {
		return errNoRename
	}
	found, lookErr := c.Stat(key)
	switch {
	case lookErr == nil && found.Mode.IsRegular() && isFile(c, temporary):
		return replaceInTwoSteps(c, temporary, key)
	case errors.Is(lookErr, fs.ErrPermission):
		return replaceUnseen(c, temporary, key, err)
	}
	return err
}

// cannotMove reports whether the server forbids every rename, and not only that to one name.
func cannotMove(c Session, temporary, key string) bool {
	other := temporaryKey(key)
	err := c.Rename(temporary, other, false)
	if err == nil && c.Rename(other, temporary, false) != nil {
		_ = c.Remove(other) // the upload fails, and its retry sweeps up
	}
	return IsForbidden(err)
}

func isFile(c Session, key string) bool {
	found, err := c.Stat(key)
	return err == nil && found.Mode.IsRegular()
}

// replaceInTwoSteps replaces a file on a server that never renames onto one. The old
// file is moved and not deleted, so that it can come back if the new one is refused.
func replaceInTwoSteps(c Session, temporary, key string) error {
	old := temporaryKey(key)
	if err := c.Rename(key, old, false); err != nil {
		return err
	}
	if err := c.Rename(temporary, key, false); err != nil {
		_ = c.Rename(old, key, false) // the first failure is the one to report
		return err
	}
	_ = c.Remove(old) // the new file is in place, and a later upload sweeps up
	return nil
}

// replaceUnseen removes the old file and then renames, where the server also forbids Stat.
// The name could be that of a folder: a rename would hide its files, but a remove fails.
func replaceUnseen(c Session, temporary, key string, refusal error) error {
	if c.Remove(key) != nil {
		return refusal
	}
	return c.Rename(temporary, key, false)
}

// renameRights remembers whether files may be renamed in each folder.
type renameRights struct {
	mu       sync.Mutex
	byFolder map[string]bool
}

// allow reports whether to upload a key under a temporary name. It asks the
// server to rename a file that is not there, since a drop box that forbids
// renaming seldom lets a real one be removed again. Most servers look at the
// right before the file; the others are found out by the first upload.
func (r *renameRights) allow(c Session, key string) bool {
	r.mu.Lock()
	isAllowed, isKnown := r.byFolder[path.Dir(key)]
	r.mu.Unlock()
	if isKnown {
		return isAllowed
	}
	if IsForbidden(c.Rename(temporaryKey(key), temporaryKey(key), true)) {
		return false // not remembered, so that a right that is granted later counts
	}
	r.note(key, true)
	return true
}

func (r *renameRights) note(key string, isAllowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byFolder == nil || len(r.byFolder) >= mostKnownFolders {
		r.byFolder = map[string]bool{}
	}
	r.byFolder[path.Dir(key)] = isAllowed
}
