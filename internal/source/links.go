package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// ErrBehindLink marks a file that lies outside its source, in a folder that a symlink
// leads to. Such a file stays. The link goes, by RemoveLink.
var ErrBehindLink = errors.New("it is reached through a symlink")

// LinkAbove returns the topmost symlink among a file's folders inside its source, or "".
func (s *Selection) LinkAbove(f File) (link string) {
	root := s.roots[f.Root]
	if !s.settings.FollowSymlinks || !root.features.Paths {
		return ""
	}
	for folder := path.Dir(f.Key); len(folder) > len(root.Key); folder = path.Dir(folder) {
		if info, err := os.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			link = folder
		}
	}
	return link
}

var errNotAllSafe = errors.New("a file behind the link is not safe yet")

// RemoveLink removes the LinkAbove a file, if isSafe holds for every file that the selection
// takes behind it. It first copies them to the archive, if there is one, and calls
// announce. It returns the link as a file, if it was removed.
func (s *Selection) RemoveLink(ctx context.Context, behind File, isSafe func(File) (bool, error), announce func(File) error) (*File, error) {
	link := s.LinkAbove(behind)
	if link == "" {
		return nil, nil
	}
	err := s.eachBehind(ctx, behind.Root, link, func(f File) error {
		safe, err := isSafe(f)
		if err == nil && (!safe || s.Writers(f) == durable.HasWriter) {
			return errNotAllSafe
		}
		return err
	})
	if err == nil && s.archive != nil {
		err = s.eachBehind(ctx, behind.Root, link, func(f File) error {
			_, err := s.intoArchive(ctx, f, f.Object, s.copy)
			return err
		})
	}
	if errors.Is(err, errNotAllSafe) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	leaving := s.fileOf(behind.Root, store.Object{Key: link})
	if err := announce(leaving); err != nil {
		return nil, err
	}
	if err := os.Remove(link); err != nil {
		return nil, err
	}
	return &leaving, durable.SyncFolder(path.Dir(link))
}

// eachBehind visits the files that the selection takes in a folder that is a symlink.
func (s *Selection) eachBehind(ctx context.Context, root int, link string, visit func(File) error) error {
	options := store.WalkOptions{FollowSymlinks: true, Prune: s.Avoids}
	return s.roots[root].store.Walk(ctx, link, options, func(object store.Object, problem error) error {
		f := s.fileOf(root, object)
		if _, isSkipped := errors.AsType[*store.SkippedError](problem); isSkipped || !s.takes(f) {
			return nil
		}
		if problem != nil {
			return errNotAllSafe
		}
		if f.IsFolder() {
			return nil
		}
		return visit(f)
	})
}

func (s *Selection) isLink(f File) bool {
	info, err := os.Lstat(f.Key)
	return s.hasPath(f) && err == nil && info.Mode()&fs.ModeSymlink != 0
}
