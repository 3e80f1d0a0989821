// Package source picks the files that a job takes, checks them against their
// control files, and deletes or archives them afterwards.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/source/control"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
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
	// CountRecords gives what a control file's count is compared with.
	CountRecords func(io.Reader) (int64, error)
	// Avoid lists local files and folders that are never taken, beside the state
	// and the archive.
	Avoid []string
	Log   *slog.Logger
}

// Selection is the set of files that a job takes. It is safe for concurrent use.
type Selection struct {
	settings Settings
	options  Options
	roots    []place
	archive  *place
	naming   *control.Naming
	avoided  []string // absolute paths
	modes    modeCache
	// These two keep a log line from being repeated.
	loggedQueues         sync.Map // by URL
	loggedUnknownWriters atomic.Bool
}

// place is a source or the archive.
type place struct {
	locate.Location
	store    store.Store
	features store.Features
	// ahead is set for most remote stores.
	ahead *remoteAhead
	// ownName is what a source lands as by default. It is "." for a folder's contents.
	ownName string
}

// New checks that the settings make sense together. It reads no source.
func New(ctx context.Context, settings Settings, options Options) (*Selection, error) {
	s := &Selection{settings: settings, options: options}
	if settings.ControlPattern != "" {
		naming, err := control.NewNaming(settings.ControlPattern, settings.ControlName)
		if err != nil {
			return nil, err
		}
		s.naming = naming
	}
	if err := s.openSources(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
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

func (s *Selection) openSources(ctx context.Context) error {
	for _, text := range s.settings.Source {
		root, err := openPlace(ctx, text)
		if err != nil {
			return err
		}
		root.ahead = newRemoteAhead(root.store)
		s.roots = append(s.roots, root)
		// Only on this host can LinkAbove tell which files lie behind a link.
		hidesLinks := root.features.Symlinks && !root.features.Paths
		if s.settings.FollowSymlinks && s.removesFiles() && hidesLinks {
			return fmt.Errorf("--follow-symlinks with --after %s could remove files outside %s: drop one of the two", s.settings.After, root)
		}
	}
	return nil
}

func openPlace(ctx context.Context, text string) (place, error) {
	location, err := locate.Parse(text)
	if err != nil {
		return place{}, err
	}
	p := place{Location: location, features: location.Features(), ownName: path.Base(location.Key)}
	isRootOrDrive := p.ownName == "/" || strings.HasSuffix(p.ownName, ":")
	meansContents := filepath.Base(text) == "." // as "in/." does for cp -r
	if isRootOrDrive || meansContents {
		p.ownName = "."
	}
	p.store, err = p.Open(ctx)
	return p, err
}

// removesFiles reports whether a file leaves its source once it is safe elsewhere.
func (s *Selection) removesFiles() bool { return s.settings.After != Keep }

// hasPath reports whether a file's key is a path on this host.
func (s *Selection) hasPath(f File) bool { return s.roots[f.Root].features.Paths }

func (s *Selection) openArchive(ctx context.Context) error {
	if s.settings.After != Archive {
		return nil
	}
	archive, err := openPlace(ctx, s.settings.Archive)
	if err != nil {
		return err
	}
	s.archive = &archive
	if archive.features.Paths {
		s.avoided = append(s.avoided, filepath.FromSlash(archive.Key))
	}
	for _, root := range s.roots {
		if root.Is(archive.Location) {
			return fmt.Errorf("the archive %s is the source itself: use another folder, which may lie inside it", archive)
		}
	}
	return nil
}

func (s *Selection) checkTargetNames() error {
	taken := map[string]place{}
	for _, root := range s.roots {
		name := s.targetOf(root)
		other, isTaken := taken[name]
		// The contents of two folders may both land at the root: checkNameIsFree checks each file.
		mayShare := name == "." && other.Key != root.Key
		if isTaken && !mayShare {
			return fmt.Errorf("%s and %s have one target name, %q: send them apart, each with its own %s", other, root, name, optionname.Of("target-name"))
		}
		taken[name] = root
	}
	return nil
}

// targetOf returns the name that a source lands under, or "." for the root.
func (s *Selection) targetOf(root place) string {
	name := s.options.TargetName
	switch {
	case name == "":
		return root.ownName
	case strings.HasSuffix(name, "/"):
		return path.Join(name, root.ownName)
	default:
		return path.Clean(name)
	}
}

// Containing returns the source that a folder is, or lies in. The folder is a path or a URL.
func (s *Selection) Containing(folder string) (source string, found bool) {
	location, err := locate.Parse(folder)
	if err != nil {
		return "", false
	}
	for _, root := range s.roots {
		if _, inside := location.Under(root.Location); inside {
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
func (s *Selection) Store(f File) store.Store {
	root := &s.roots[f.Root]
	if root.ahead != nil {
		return &aheadStore{Store: root.store, ahead: root.ahead}
	}
	return root.store
}

// URL names a file for people: its absolute path, or its URL without credentials.
func (s *Selection) URL(f File) string { return s.Store(f).URL(f.Key) }

// Archive names the archive without a password. It is "" if there is none.
func (s *Selection) Archive() string {
	if s.archive == nil {
		return ""
	}
	return s.archive.String()
}

// Close closes the stores.
func (s *Selection) Close() error {
	var errs []error
	for _, root := range s.roots {
		if root.ahead != nil {
			root.ahead.close()
		}
		errs = append(errs, root.store.Close())
	}
	if s.archive != nil {
		errs = append(errs, s.archive.store.Close())
	}
	return errors.Join(errs...)
}
