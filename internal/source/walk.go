package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// ErrNoSource marks a source that does not exist.
var ErrNoSource = errors.New("no such file or folder")

func isStateFolder(name string) bool { return strings.EqualFold(name, targetname.StateFolder) }

// isUnfinished knows what Piecewise is still writing, on a disk or on a file server.
func isUnfinished(name string) bool {
	return durable.IsTemp(name) || (strings.HasPrefix(name, ".piecewise-") && strings.HasSuffix(name, ".part"))
}

// Walk visits every file and empty folder that the selection takes. What cannot be
// taken is visited with an error: a *store.SkippedError for what is passed over on
// purpose, ErrNoSource, or another. An error from visit ends the walk.
func (s *Selection) Walk(ctx context.Context, visit func(File, error) error) error {
	for index := range s.roots {
		if err := s.walkRoot(ctx, index, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Selection) walkRoot(ctx context.Context, index int, visit func(File, error) error) error {
	root := s.roots[index]
	top := File{Root: index, Object: store.Object{Key: root.Key}}
	object, err := root.store.Stat(ctx, root.Key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return visit(top, ErrNoSource)
	case err != nil:
		return visit(top, err)
	case store.Unusable(object.Mode) != nil: // not wrapped, since a source that was named is not merely skipped
		return visit(top, fmt.Errorf("%s, not a file or a folder: pipe it into send - with --target-name", store.Unusable(object.Mode).Error()))
	case !object.Mode.IsDir() && s.naming.IsControl(path.Base(root.Key)):
		return s.offerNamedControl(s.fileOf(index, object), visit)
	case !object.Mode.IsDir():
		return s.offer(ctx, s.fileOf(index, object), nil, visit)
	case s.settings.After != Keep && !root.IsBucket() && s.isQueue(ctx, root.store, root.Key):
		return nil // a wildcard may have named it
	}

	var stopped error
	isEmpty := true
	options := store.WalkOptions{Shallow: !s.settings.Recursive, FollowSymlinks: s.settings.FollowSymlinks, Prune: s.pruner(ctx, root)}
	controls := unclaimedControls{}
	err = root.store.Walk(ctx, root.Key, options, func(entry store.Object, problem error) error {
		isEmpty = false
		f := s.fileOf(index, entry)
		controls.note(s, f)
		stopped = s.offer(ctx, f, problem, visit)
		return stopped
	})
	switch {
	case stopped != nil || ctx.Err() != nil:
		return errors.Join(stopped, ctx.Err())
	case err != nil:
		return visit(top, err)
	case isEmpty && s.targetOf(root) != ".":
		return s.offer(ctx, s.fileOf(index, object), nil, visit)
	}
	return controls.each(func(f File) error { return visit(f, errOnlyNamedLikeControl) })
}

func (s *Selection) pruner(ctx context.Context, root place) func(key string) bool {
	if root.IsLocal() {
		return s.Avoids
	}
	return func(key string) bool {
		isArchive := s.archive != nil && s.archive.SameStore(root.Location) && s.archive.Key == key
		return isStateFolder(path.Base(key)) || isArchive || (!root.IsBucket() && s.isQueue(ctx, root.store, key))
	}
}

func (s *Selection) fileOf(index int, object store.Object) File {
	root := s.roots[index]
	f := File{Object: object, Root: index}
	f.Relative, _ = under(root.Key, object.Key)
	f.TargetName = path.Join(s.targetOf(root), f.Relative)
	if f.Relative == "" {
		f.Relative = path.Base(root.Key)
	}
	if f.TargetName == "." {
		f.TargetName = f.Relative
	}
	if f.IsFolder() {
		f.TargetName += "/"
	}
	return f
}

// AsFile returns what a source would be taken as if it were a file.
func (s *Selection) AsFile(root int) File {
	return s.fileOf(root, store.Object{Key: s.roots[root].Key})
}

func (s *Selection) offer(ctx context.Context, f File, problem error, visit func(File, error) error) error {
	isUnreadableFolder := problem != nil && f.IsFolder()
	if isUnreadableFolder && !matchesAny(s.settings.Exclude, f.Relative+"/") {
		return visit(f, problem)
	}
	if isUnreadableFolder || !s.takes(f) {
		return nil
	}
	if problem == nil {
		problem = s.checkNameIsFree(ctx, f)
	}
	return visit(f, problem)
}

func matchesAny(patterns []*regexp.Regexp, relative string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(relative) })
}

func (s *Selection) takes(f File) bool {
	base := path.Base(f.Key)
	if !f.IsFolder() && (s.naming.IsControl(base) || isUnfinished(base) || s.avoidsFile(f)) {
		return false
	}
	return s.passesFilters(f)
}

func (s *Selection) passesFilters(f File) bool {
	relative := f.Relative
	if f.IsFolder() {
		relative += "/"
	}
	return !matchesAny(s.settings.Exclude, relative) && (len(s.settings.Include) == 0 || matchesAny(s.settings.Include, relative))
}

// checkNameIsFree looks in the other sources, which is cheaper than remembering
// every name. Only those whose contents land at the root can meet.
func (s *Selection) checkNameIsFree(ctx context.Context, f File) error {
	if len(s.roots) == 1 || f.IsFolder() {
		return nil
	}
	atRoot := s.targetOf(s.roots[f.Root]) == "."
	for index, other := range s.roots {
		if index == f.Root || (!atRoot && other.ownName != ".") {
			continue
		}
		relative := f.TargetName
		isInside := true
		if target := s.targetOf(other); target != "." {
			relative, isInside = under(target, f.TargetName)
		}
		if !isInside {
			continue
		}
		rival, err := other.store.Stat(ctx, path.Join(other.Key, relative))
		if err != nil && f.TargetName == other.ownName {
			rival, err = other.store.Stat(ctx, other.Key)
		}
		if twin := s.fileOf(index, rival); err == nil && twin.TargetName == f.TargetName && s.takes(twin) {
			return fmt.Errorf("%s has the same target name, %q: send them apart, each with its own --target-name", s.URL(twin), f.TargetName)
		}
	}
	return nil
}

// Look describes what one key of a source holds now, if the selection takes it.
// A folder in a store is described whether it is empty or not.
func (s *Selection) Look(ctx context.Context, root int, key string) (f File, taken bool, err error) {
	place := s.roots[root]
	relative, isInside := under(place.Key, key)
	if !isInside || (!s.settings.Recursive && strings.Contains(relative, "/")) {
		return f, false, nil
	}
	if place.IsLocal() && relative != "" && !s.settings.FollowSymlinks {
		if info, err := os.Lstat(key); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return f, false, nil //nolint:nilerr // Walk reports what is wrong with it
		}
	}
	// A folder that was watched from its birth may have become a queue since.
	for folder := path.Dir(key); place.IsLocal() && s.mayBeQueue(place, folder); folder = path.Dir(folder) {
		if s.isQueue(ctx, place.store, folder) {
			return f, false, nil
		}
	}
	object, err := place.store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return f, false, nil
	}
	f = s.fileOf(root, object)
	f.Key = key
	if err != nil || store.Unusable(object.Mode) != nil || !s.takes(f) {
		return f, false, err
	}
	if f.IsFolder() && place.IsLocal() && !s.takesFolder(place, key, relative) {
		return f, false, nil
	}
	return f, true, s.checkNameIsFree(ctx, f)
}

// mayBeQueue picks a source's folders, and the source itself if its files are removed.
func (s *Selection) mayBeQueue(root place, folder string) bool {
	return len(folder) > len(root.Key) || (folder == root.Key && folder != path.Dir(folder) && s.settings.After != Keep)
}

// takesFolder reports whether a local folder stands for itself, as it does in a walk.
func (s *Selection) takesFolder(root place, key, relative string) bool {
	if (relative == "" && s.targetOf(root) == ".") || (relative != "" && (!s.settings.Recursive || s.Avoids(key))) {
		return false
	}
	folder, err := os.Open(key)
	if err != nil {
		return false // Walk reports it
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
