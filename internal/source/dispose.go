package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// Disposal deletes or archives a row of files. It is for one goroutine.
type Disposal struct {
	*Selection
	// dependents has the data files that need each control file, for the folders in listed.
	dependents map[string]map[string]bool
	listed     map[string]bool
}

// NewDisposal looks at each folder once, so take a new one for each row of files.
func (s *Selection) NewDisposal() *Disposal {
	return &Disposal{Selection: s, dependents: map[string]map[string]bool{}, listed: map[string]bool{}}
}

// Dispose deletes or archives a file that is safe elsewhere, and its control file, as the
// settings say. Folders stay. It fails with store.ErrChanged if the file is no longer what
// was read, with ErrBeingWritten, or with ErrBehindLink.
func (d *Disposal) Dispose(ctx context.Context, f File) (archivedAs string, err error) {
	switch {
	case d.settings.After == Keep || f.IsFolder():
		return "", nil
	case d.LinkAbove(f) != "":
		return "", ErrBehindLink
	}
	if err := store.Unchanged(ctx, d.Store(f), f.Object); errors.Is(err, fs.ErrNotExist) && d.isLink(f) {
		return "", os.Remove(f.Key) // it led to a file of the source that has gone before it
	} else if err != nil {
		return "", err
	}
	if d.Writers(f) == durable.HasWriter {
		return "", ErrBeingWritten
	}
	// The control file goes first: left by a crash, it would misjudge the next file of this name.
	if isLast, err := d.isLastDependent(ctx, f); err != nil {
		return "", err
	} else if isLast {
		_, err := d.dispose(ctx, f, d.Refresh(ctx, f, *f.Control))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, store.ErrChanged) {
			return "", err
		}
	}
	archivedAs, err = d.dispose(ctx, f, f.Object)
	if err == nil && f.Control != nil {
		delete(d.dependents[f.Control.Key], f.Key)
	}
	return archivedAs, err
}

// isLastDependent reports whether a file has a control file that no other needs. One
// whose name is fixed serves the files to come too.
func (d *Disposal) isLastDependent(ctx context.Context, f File) (bool, error) {
	if f.Control == nil || !strings.Contains(d.settings.ControlName, "$") {
		return false, nil
	}
	if folder := path.Dir(f.Key); !d.listed[folder] {
		err := d.Store(f).Walk(ctx, folder, store.WalkOptions{Shallow: true, FollowSymlinks: true}, func(object store.Object, _ error) error {
			other := File{Object: object, Relative: path.Join(path.Dir(f.Relative), path.Base(object.Key))}
			if key, needed := d.ControlKey(other); needed && d.passesFilters(other) {
				if d.dependents[key] == nil {
					d.dependents[key] = map[string]bool{}
				}
				d.dependents[key][object.Key] = true
			}
			return nil
		})
		if err != nil {
			return false, err
		}
		d.listed[folder] = true
	}
	for key := range d.dependents[f.Control.Key] {
		if key != f.Key {
			return false, nil
		}
	}
	return true, nil
}

// WasMerelyTouched reports whether an object that is f, or lies beside it, may have a new
// version only through a chmod or a hard link. Only the local disk can tell.
func (s *Selection) WasMerelyTouched(f File, before, now store.Object) bool {
	return s.roots[f.Root].IsLocal() && local.IsSameFile(before.Version, now.Version)
}

// MayHaveGrown reports whether a file is larger than it was, and may be the same file.
func (s *Selection) MayHaveGrown(f File, before store.Object) bool {
	return f.Size > before.Size && (!s.roots[f.Root].IsLocal() || local.HaveOneInode(before.Version, f.Version))
}

// Refresh returns such an object as it is now if it was merely touched, and else as it was.
func (s *Selection) Refresh(ctx context.Context, f File, object store.Object) store.Object {
	if now, err := s.Store(f).Stat(ctx, object.Key); err == nil && s.WasMerelyTouched(f, object, now) {
		return now
	}
	return object
}

// dispose takes an object that lies beside f, or is f.
func (s *Selection) dispose(ctx context.Context, f File, object store.Object) (string, error) {
	if s.archive == nil {
		return "", s.Store(f).Remove(ctx, object)
	}
	return s.intoArchive(ctx, f, object, s.move)
}
