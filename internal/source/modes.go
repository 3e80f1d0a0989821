package source

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// A folder's mode is looked up again after this long.
const modesLifetime = time.Second

// modeCache holds the modes of folders by URL, so that not every file needs a look at them.
type modeCache struct {
	mu     sync.Mutex
	modes  map[string]fs.FileMode
	filled time.Time
}

// FolderModes returns the modes of the folders from a file's source down to its own. It
// returns none for a source that is a file, or whose store has no modes.
func (s *Selection) FolderModes(ctx context.Context, f File) (modes []fs.FileMode) {
	root := s.roots[f.Root]
	if f.Key == root.Key || !root.store.Features().Modes {
		return nil
	}
	c := &s.modes
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.filled) > modesLifetime {
		c.modes = map[string]fs.FileMode{}
		c.filled = time.Now()
	}
	for folder := path.Dir(f.Key); ; folder = path.Dir(folder) {
		url := root.store.URL(folder)
		if _, isKnown := c.modes[url]; !isKnown {
			c.modes[url] = modeOf(ctx, root.store, folder)
		}
		modes = append(modes, c.modes[url])
		if len(folder) <= len(root.Key) || folder == path.Dir(folder) {
			slices.Reverse(modes)
			return modes
		}
	}
}

// modeOf returns a folder's mode. One that cannot be looked at counts as private.
func modeOf(ctx context.Context, in store.Store, folder string) fs.FileMode {
	object, err := in.Stat(ctx, folder)
	if err != nil {
		return 0o700
	}
	return cmp.Or(object.Mode.Perm(), fs.ModePerm)
}
