package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// Look describes what one key of a source holds now, if the selection takes it.
// A folder in a remote store is described whether it is empty or not.
func (s *Selection) Look(ctx context.Context, root int, key string) (f File, taken bool, err error) {
	source := s.roots[root]
	relative, isInside := store.Under(source.Key, key)
	isTooDeep := !s.settings.Recursive && strings.Contains(relative, "/")
	if !isInside || isTooDeep {
		return f, false, nil
	}
	if source.features.Paths && (s.isSkippedLink(key, relative) || s.liesInQueue(ctx, source, key)) {
		return f, false, nil
	}
	object, err := source.store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return f, false, nil
	}
	f = s.fileOf(root, object)
	f.Key = key
	if err != nil || store.Unusable(object.Mode) != nil || !s.takes(f) {
		return f, false, err
	}
	if f.IsFolder() && source.features.Paths && !s.takesFolder(source, key, relative) {
		return f, false, nil
	}
	return f, true, s.checkNameIsFree(ctx, f)
}

// isSkippedLink reports whether a local key is a symlink that is not to be followed. So is
// a key that cannot be looked at, which Walk reports. A source itself is always followed.
func (s *Selection) isSkippedLink(key, relative string) bool {
	if relative == "" || s.settings.FollowSymlinks {
		return false
	}
	info, err := os.Lstat(key)
	return err != nil || info.Mode()&fs.ModeSymlink != 0
}

// liesInQueue reports whether a folder above a key is a queue. A new folder is watched
// at once, and may become one only later.
func (s *Selection) liesInQueue(ctx context.Context, root place, key string) bool {
	folder := path.Dir(key)
	for ; len(folder) > len(root.Key); folder = path.Dir(folder) {
		if s.isQueue(ctx, root.store, folder) {
			return true
		}
	}
	// A source that is a queue itself may be copied, but not emptied.
	isSource := folder == root.Key && folder != path.Dir(folder)
	return isSource && s.removesFiles() && s.isQueue(ctx, root.store, folder)
}

// takesFolder reports whether a walk would visit a local folder, as it does an empty one.
func (s *Selection) takesFolder(root place, key, relative string) bool {
	if relative == "" {
		return s.targetOf(root) != "." && isEmptyFolder(key)
	}
	return s.settings.Recursive && !s.Avoids(key) && isEmptyFolder(key)
}

func isEmptyFolder(name string) bool {
	folder, err := os.Open(name)
	if err != nil {
		return false // Walk reports it
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
