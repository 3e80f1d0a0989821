package source

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"
)

// A folder's mode is looked up again after this long.
const modesHold = time.Second

// modeCache spares the files of one folder a look each at the folders above them.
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
	if time.Since(c.filled) > modesHold {
		c.modes = map[string]fs.FileMode{}
		c.filled = time.Now()
	}
	for folder := path.Dir(f.Key); ; folder = path.Dir(folder) {
		url := root.store.URL(folder)
		if _, isKnown := c.modes[url]; !isKnown {
			c.modes[url] = 0o700 // for one that cannot be looked at
			if object, err := root.store.Stat(ctx, folder); err == nil {
				c.modes[url] = cmp.Or(object.Mode.Perm(), fs.ModePerm)
			}
		}
		modes = append(modes, c.modes[url])
		if len(folder) <= len(root.Key) || folder == path.Dir(folder) {
			slices.Reverse(modes)
			return modes
		}
	}
}
