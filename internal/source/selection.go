// Package source picks the files that a job takes, checks them against their
// control files, and deletes or archives them afterwards.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/source/control"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
)

// File is a file, or an empty folder, of a selection.
type File struct {
	store.Object
	Root       int    // the index of its source
	Relative   string // its path under its source, or the source's own name
	TargetName string
	// Control is the control file that it was checked against.
	Control *store.Object
}

// IsFolder reports whether the file stands for an empty folder.
func (f File) IsFolder() bool { return f.Mode.IsDir() }

// Options are what a selection needs beyond its settings.
type Options struct {
	TargetName string
	// CountRecords gives what a control file's count is held against.
	CountRecords func(io.Reader) (int64, error)
	// Avoid lists local files and folders that are never taken, beside the state
	// and the archive.
	Avoid []string
	Log   *slog.Logger
}

// Selection is safe for concurrent use.
type Selection struct {
	settings Settings
	options  Options
	roots    []place
	archive  *place
	naming   *control.Naming
	avoided  []string // absolute paths
	// queues has the queue folders that were found inside a source, and named.
	queues       sync.Map
	modes        modeCache
	hasSaidBlind atomic.Bool
}

// place is a source or the archive.
type place struct {
	locate.Location
	store store.Store
	// ownName is what a source lands as by default. It is "." for a folder's contents.
	ownName string
}

// New checks that the settings make sense together. It reads no source.
func New(ctx context.Context, settings Settings, options Options) (s *Selection, err error) {
	s = &Selection{settings: settings, options: options}
	if settings.ControlPattern != "" {
		if s.naming, err = control.NewNaming(settings.ControlPattern, settings.ControlName); err != nil {
			return nil, err
		}
	}
	for _, text := range settings.Source {
		root, err := openPlace(ctx, text)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.roots = append(s.roots, root)
		if settings.FollowSymlinks && settings.After != Keep && !root.IsLocal() && !root.IsBucket() {
			err := fmt.Errorf("--follow-symlinks with --after %s could remove files outside %s: drop one of the two", settings.After, root)
			return nil, errors.Join(err, s.Close())
		}
	}
	if err := errors.Join(s.openArchive(ctx), s.checkTargetNames()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, avoided := range append([]string{settings.State}, options.Avoid...) {
		if absolute, err := filepath.Abs(avoided); err == nil && avoided != "" {
			s.avoided = append(s.avoided, absolute)
		}
	}
	return s, nil
}

func openPlace(ctx context.Context, text string) (p place, err error) {
	if p.Location, err = locate.Parse(text); err != nil {
		return p, err
	}
	// A root or a drive has no name and, as with cp -r, "in/." means the contents of in.
	p.ownName = path.Base(p.Key)
	if p.ownName == "/" || strings.HasSuffix(p.ownName, ":") || filepath.Base(text) == "." {
		p.ownName = "."
	}
	p.store, err = p.Open(ctx)
	return p, err
}

func (s *Selection) openArchive(ctx context.Context) error {
	if s.settings.After != Archive {
		return nil
	}
	archive, err := openPlace(ctx, s.settings.Archive)
	if err != nil {
		return err
	}
	s.archive = &archive
	if archive.IsLocal() {
		s.avoided = append(s.avoided, filepath.FromSlash(archive.Key))
	}
	for _, root := range s.roots {
		if root.SameStore(archive.Location) && realKey(root.Location) == realKey(archive.Location) {
			return fmt.Errorf("the archive %s is the source itself: use another folder, which may lie inside it", archive)
		}
	}
	return nil
}

func (s *Selection) checkTargetNames() error {
	taken := map[string]place{}
	for _, root := range s.roots {
		name := s.targetOf(root)
		if other, found := taken[name]; found && (name != "." || other.Key == root.Key) {
			return fmt.Errorf("%s and %s have one target name, %q: send them apart, each with its own --target-name", other, root, name)
		}
		taken[name] = root
	}
	return nil
}

// targetOf returns the name that a source lands under, or "." for the root.
func (s *Selection) targetOf(root place) string {
	switch name := s.options.TargetName; {
	case name == "":
		return root.ownName
	case strings.HasSuffix(name, "/"):
		return path.Join(name, root.ownName)
	default:
		return path.Clean(name)
	}
}

// realKey resolves the symlinks of a local path, as far as it exists.
func realKey(location locate.Location) string {
	if !location.IsLocal() {
		return location.Key
	}
	for existing, rest := filepath.FromSlash(location.Key), ""; ; {
		real, err := filepath.EvalSymlinks(existing)
		if err == nil || filepath.Dir(existing) == existing {
			return filepath.ToSlash(filepath.Join(real, rest))
		}
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
}

// under returns the rest of a key that is a folder's or lies in it.
func under(folder, key string) (relative string, found bool) {
	if key == folder {
		return "", true
	}
	return strings.CutPrefix(key, strings.TrimSuffix(folder, "/")+"/")
}

// Containing returns the source that a local folder is, or lies in.
func (s *Selection) Containing(folder string) (source string, found bool) {
	location, err := locate.Parse(folder)
	if err != nil {
		return "", false
	}
	key := realKey(location)
	for _, root := range s.roots {
		if _, inside := under(realKey(root.Location), key); inside && root.IsLocal() {
			return root.String(), true
		}
	}
	return "", false
}

// Sources returns the sources, in order.
func (s *Selection) Sources() []locate.Location {
	locations := make([]locate.Location, len(s.roots))
	for i, root := range s.roots {
		locations[i] = root.Location
	}
	return locations
}

// Source returns the source that a file belongs to.
func (s *Selection) Source(f File) locate.Location { return s.roots[f.Root].Location }

// Store returns the store that holds a file.
func (s *Selection) Store(f File) store.Store { return s.roots[f.Root].store }

// URL names a file for people: its absolute path, or its URL without credentials.
func (s *Selection) URL(f File) string { return s.Store(f).URL(f.Key) }

// Avoids reports whether a local folder is one to stay out of.
func (s *Selection) Avoids(folder string) bool {
	if isStateFolder(filepath.Base(folder)) || s.isAvoided(folder) {
		return true
	}
	return s.isQueue(context.Background(), local.New(), filepath.ToSlash(folder))
}

// isQueue reports whether a folder is some job's queue, whose pieces are no files to send.
func (s *Selection) isQueue(ctx context.Context, in store.Store, key string) bool {
	if isMarked, _ := store.Exists(ctx, in, path.Join(key, spool.Marker)); !isMarked { // a folder that cannot be read is reported by the walk
		return false
	}
	if _, wasNamed := s.queues.LoadOrStore(in.URL(key), true); !wasNamed {
		s.options.Log.Warn("skipped " + in.URL(key) + ": it is a queue folder")
	}
	return true
}

// Archive names the archive without a password. It is "" if there is none.
func (s *Selection) Archive() string {
	if s.archive == nil {
		return ""
	}
	return s.archive.String()
}

// avoidsFile looks at the disk only for a file that is called like one to avoid.
func (s *Selection) avoidsFile(f File) bool {
	isNamesake := func(avoided string) bool { return filepath.Base(avoided) == path.Base(f.Key) }
	return slices.ContainsFunc(s.avoided, isNamesake) && s.roots[f.Root].IsLocal() && s.isAvoided(f.Key)
}

func (s *Selection) isAvoided(name string) bool {
	info, err := os.Stat(name)
	return err == nil && slices.ContainsFunc(s.avoided, func(avoided string) bool {
		other, err := os.Stat(avoided)
		return err == nil && os.SameFile(info, other)
	})
}

// Close closes the stores.
func (s *Selection) Close() error {
	var errs []error
	for _, root := range s.roots {
		errs = append(errs, root.store.Close())
	}
	if s.archive != nil {
		errs = append(errs, s.archive.store.Close())
	}
	return errors.Join(errs...)
}
