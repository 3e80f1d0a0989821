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
)

// Disposal deletes or archives a batch of files. It is for one goroutine.
type Disposal struct {
	*Selection
	// dependents has the data files that need each control file, for the folders in listed.
	dependents map[string]map[string]bool
	listed     map[string]bool
}

// NewDisposal starts a batch. A Disposal lists each folder once, so it soon goes stale.
func (s *Selection) NewDisposal() *Disposal {
	return &Disposal{Selection: s, dependents: map[string]map[string]bool{}, listed: map[string]bool{}}
}

// Dispose deletes or archives a file that is safe elsewhere, and its control file, as the
// settings say. Folders stay. It fails with store.ErrChanged if the file is no longer what
// was read, with ErrBeingWritten, or with ErrBehindLink.
func (d *Disposal) Dispose(ctx context.Context, f File) (archivedAs string, err error) {
	switch {
	case !d.removesFiles() || f.IsFolder():
		return "", nil
	case d.LinkAbove(f) != "":
		return "", ErrBehindLink
	}
	err = store.Unchanged(ctx, d.Store(f), f.Object)
	if errors.Is(err, fs.ErrNotExist) && d.isLink(f) {
		return "", os.Remove(f.Key) // it led to a file of the source that has gone before it
	}
	if err != nil {
		return "", err
	}
	if d.Writers(f) == durable.HasWriter {
		return "", ErrBeingWritten
	}
	// The control file goes first: left by a crash, it would misjudge the next file of this name.
	if err := d.disposeOfControl(ctx, f); err != nil {
		return "", err
	}
	archivedAs, err = d.dispose(ctx, f, f.Object)
	if err == nil && f.Control != nil {
		delete(d.dependents[f.Control.Key], f.Key)
	}
	return archivedAs, err
}

// disposeOfControl removes a file's control file, unless another file needs it. A control
// file that has changed or gone is left as it is.
func (d *Disposal) disposeOfControl(ctx context.Context, f File) error {
	hasFixedName := !strings.Contains(d.settings.ControlName, "$") // so it serves the files to come too
	if f.Control == nil || hasFixedName {
		return nil
	}
	if err := d.listDependents(ctx, f); err != nil {
		return err
	}
	for key := range d.dependents[f.Control.Key] {
		if key != f.Key {
			return nil
		}
	}
	_, err := d.dispose(ctx, f, d.Refresh(ctx, f, *f.Control))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrChanged) {
		return nil
	}
	return err
}

// listDependents fills dependents for a file's folder, unless that was done before.
func (d *Disposal) listDependents(ctx context.Context, f File) error {
	folder := path.Dir(f.Key)
	if d.listed[folder] {
		return nil
	}
	options := store.WalkOptions{Shallow: true, FollowSymlinks: true}
	err := d.Store(f).Walk(ctx, folder, options, func(object store.Object, _ error) error {
		other := File{Object: object, Relative: path.Join(path.Dir(f.Relative), path.Base(object.Key))}
		key, needed := d.ControlKey(other)
		if !needed || !d.passesFilters(other) {
			return nil
		}
		if d.dependents[key] == nil {
			d.dependents[key] = map[string]bool{}
		}
		d.dependents[key][object.Key] = true
		return nil
	})
	d.listed[folder] = err == nil
	return err
}

// dispose deletes or archives an object, which is f or its control file.
func (s *Selection) dispose(ctx context.Context, f File, object store.Object) (string, error) {
	if s.archive == nil {
		return "", s.Store(f).Remove(ctx, object)
	}
	return s.intoArchive(ctx, f, object, s.move)
}
