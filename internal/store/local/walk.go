package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// A folder is read, and sorted, this many names at a time.
const namesAtOnce = 100_000

type walker struct {
	store.WalkOptions
	visit func(store.Object, error) error
	above []fs.FileInfo
}

func (disk) Walk(ctx context.Context, folder string, options store.WalkOptions, visit func(store.Object, error) error) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	w := walker{WalkOptions: options, visit: visit}
	return w.folder(ctx, folder, info)
}

func (w *walker) folder(ctx context.Context, key string, info fs.FileInfo) error {
	isTop := len(w.above) == 0
	unreadable := func(err error) error {
		if isTop {
			return err
		}
		return w.visit(describe(key, info), err)
	}
	folder, err := os.Open(key)
	if err != nil {
		return unreadable(err)
	}
	defer folder.Close()
	w.above = append(w.above, info)
	defer func() { w.above = w.above[:len(w.above)-1] }()

	for empty := true; ; empty = false {
		names, err := folder.Readdirnames(namesAtOnce)
		switch {
		case err == io.EOF && empty && !isTop:
			return w.visit(describe(key, info), nil)
		case err == io.EOF:
			return nil
		case err != nil:
			return unreadable(err)
		}
		slices.SortFunc(names, store.CompareNames)
		for _, name := range slices.Compact(names) { // a listing can name an entry twice
			if durable.IsTemp(name) {
				continue
			}
			if err := w.entry(ctx, path.Join(key, name)); err != nil {
				return err
			}
		}
	}
}

func (w *walker) entry(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Lstat(key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it went away since the listing
	}
	if err == nil && info.Mode()&fs.ModeSymlink != 0 && w.FollowSymlinks {
		info, err = os.Stat(key)
	}
	switch {
	case err != nil:
		return w.visit(store.Object{Key: key}, err)
	case !info.IsDir():
		return w.visit(describe(key, info), store.Unusable(info.Mode()))
	case w.StaysOutOf(key):
		return nil
	case slices.ContainsFunc(w.above, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return w.visit(describe(key, info), store.ErrSymlinkLoop)
	}
	return w.folder(ctx, key, info)
}
