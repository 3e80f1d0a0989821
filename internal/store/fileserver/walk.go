package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// walker holds one folder's listing for each level, and no session while it visits.
type walker struct {
	*server
	ctx       context.Context
	options   store.WalkOptions
	visit     func(store.Object, error) error
	ancestors []string // resolved, and only when symlinks are followed
}

func (s *server) Walk(ctx context.Context, folder string, options store.WalkOptions, visit func(store.Object, error) error) error {
	if err := s.checkKey(folder); err != nil {
		return s.address.Fail(folder, err)
	}
	w := walker{server: s, ctx: ctx, options: options, visit: visit}
	found, err := w.enter(path.Clean(folder))
	if err != nil {
		return s.address.Fail(folder, err)
	}
	if err := w.walk(folder, found.Entries); err != nil {
		return err
	}
	return s.address.Fail(folder, found.checkComplete())
}

// checkComplete fails if a folder may hold more than its Entries.
func (l Listing) checkComplete() error {
	if len(l.Unreadable) == 0 {
		return nil
	}
	return fmt.Errorf("cannot read %d of the lines in the server's listing, so files may be left out; the first is %q",
		len(l.Unreadable), remote.Line(l.Unreadable[0]))
}

// enter lists a folder and notes it as an ancestor of what follows.
func (w *walker) enter(folder string) (found Listing, err error) {
	err = w.sessions.use(w.ctx, func(c Session) (err error) {
		if w.options.FollowSymlinks {
			resolved, err := c.Resolve(folder)
			if err != nil {
				return err
			}
			if slices.Contains(w.ancestors, resolved) {
				return store.ErrSymlinkLoop
			}
			w.ancestors = append(slices.Clip(w.ancestors), resolved)
		}
		found, err = c.List(folder)
		return err
	})
	entries := slices.DeleteFunc(found.Entries, func(entry store.Object) bool {
		return entry.Key == "." || entry.Key == ".." || strings.Contains(entry.Key, "/") || isTemporary(entry.Key)
	})
	slices.SortFunc(entries, func(a, b store.Object) int { return store.CompareNames(a.Key, b.Key) })
	// A file system may give a name twice in one listing.
	found.Entries = slices.CompactFunc(entries, func(a, b store.Object) bool { return a.Key == b.Key })
	return found, err
}

func (w *walker) walk(folder string, entries []store.Object) error {
	for _, entry := range entries {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if err := w.entry(w.describe(path.Join(folder, entry.Key), entry)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(object store.Object) error {
	if err := w.checkKey(object.Key); err != nil {
		return w.report(object, err)
	}
	isFollowed := object.Mode.Type() == fs.ModeSymlink && w.options.FollowSymlinks
	if isFollowed || lacksTime(object) {
		target, err := w.stat(w.ctx, object.Key)
		if !isFollowed && errors.Is(err, fs.ErrNotExist) { // it went away since it was listed
			return nil
		}
		if err != nil {
			return w.report(object, err)
		}
		object = target
	}
	switch {
	case !object.Mode.IsDir():
		return w.visit(object, store.Unusable(object.Mode))
	case w.options.StaysOutOf(object.Key):
		return nil
	}
	below := *w
	return below.folder(object)
}

func (w *walker) folder(object store.Object) error {
	found, err := w.enter(object.Key)
	switch {
	case errors.Is(err, fs.ErrNotExist): // it went away since its parent was listed
		return nil
	case err != nil:
		return w.report(object, err)
	case len(found.Entries) == 0 && found.checkComplete() == nil:
		return w.visit(object, nil)
	}
	if err := w.walk(object.Key, found.Entries); err != nil {
		return err
	}
	if err := found.checkComplete(); err != nil {
		return w.report(object, err)
	}
	return nil
}

// report visits an entry with an error that is its own, and ends the walk on
// one that every further entry would meet too.
func (w *walker) report(object store.Object, err error) error {
	if errors.Is(err, remote.ErrConnection) || w.ctx.Err() != nil {
		return w.address.Fail(object.Key, err)
	}
	return w.visit(object, w.address.Fail(object.Key, err))
}
