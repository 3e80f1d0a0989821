package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// ErrNoSource marks a source that does not exist.
var ErrNoSource = errors.New("no such file or folder")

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
	case s.removesFiles() && s.isQueueIn(ctx, root, root.Key):
		return nil // a wildcard may have named it
	}
	if root.ahead == nil {
		return s.walkFolder(ctx, top, object, visit)
	}
	delayed, flush := root.ahead.delay(visit)
	if err := s.walkFolder(ctx, top, object, delayed); err != nil {
		return err
	}
	return flush()
}

// walkFolder walks a source that is a folder. A failure of the whole walk is visited as top's.
func (s *Selection) walkFolder(ctx context.Context, top File, folder store.Object, visit func(File, error) error) error {
	index := top.Root
	root := s.roots[index]
	var stopped error
	isEmpty := true
	options := store.WalkOptions{Shallow: !s.settings.Recursive, FollowSymlinks: s.settings.FollowSymlinks, Prune: s.foldersToAvoid(ctx, root)}
	controls := unclaimedControls{}
	queues := bucketQueues{}
	err := root.store.Walk(ctx, root.Key, options, func(entry store.Object, problem error) error {
		isEmpty = false
		if isOwn, err := s.isQueuesOwn(ctx, root, entry.Key, queues); isOwn || err != nil {
			return err
		}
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
		return s.offer(ctx, s.fileOf(index, folder), nil, visit)
	}
	return controls.each(func(f File) error { return visit(f, errOnlyNamedLikeControl) })
}

func (s *Selection) fileOf(index int, object store.Object) File {
	root := s.roots[index]
	f := File{Object: object, Root: index}
	f.Relative, _ = store.Under(root.Key, object.Key)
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

// offer visits a file if the selection takes it, and a folder that cannot be read unless
// it is excluded.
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
	if f.IsFolder() {
		return s.passesFilters(f)
	}
	if s.naming.IsControl(base) || isUnfinished(base) || isUnfinishedInHadoop(s.roots[f.Root], f.Key) || s.avoidsFile(f) {
		return false
	}
	return s.passesFilters(f)
}

func (s *Selection) passesFilters(f File) bool {
	relative := f.Relative
	if f.IsFolder() {
		relative += "/"
	}
	if matchesAny(s.settings.Exclude, relative) {
		return false
	}
	return len(s.settings.Include) == 0 || matchesAny(s.settings.Include, relative)
}

// checkNameIsFree fails if a file of another source has the same target name. That takes
// a source whose contents land at the root. It looks in the other sources, which is
// cheaper than remembering every name.
func (s *Selection) checkNameIsFree(ctx context.Context, f File) error {
	if len(s.roots) == 1 || f.IsFolder() {
		return nil
	}
	atRoot := s.targetOf(s.roots[f.Root]) == "."
	for index, other := range s.roots {
		mayClash := atRoot || other.ownName == "."
		if index == f.Root || !mayClash {
			continue
		}
		relative := f.TargetName
		isInside := true
		if target := s.targetOf(other); target != "." {
			relative, isInside = store.Under(target, f.TargetName)
		}
		if !isInside {
			continue
		}
		object, err := other.store.Stat(ctx, path.Join(other.Key, relative))
		if err != nil && f.TargetName == other.ownName {
			object, err = other.store.Stat(ctx, other.Key)
		}
		otherFile := s.fileOf(index, object)
		if err == nil && otherFile.TargetName == f.TargetName && s.takes(otherFile) {
			return fmt.Errorf("%s has the same target name, %q: send them apart, each with its own %s", s.URL(otherFile), f.TargetName, optionname.Of("target-name"))
		}
	}
	return nil
}
