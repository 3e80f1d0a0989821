package fileserver

import (
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const mostKnownFolders = 10_000

// A temporary name tells which file it is for, so that a retry finds it, and
// has a random part, so that two writers never share one.
var temporaryName = regexp.MustCompile(`^\.piecewise-([0-9a-f]{16})-[0-9a-f]{16}\.part$`)

func isTemporary(name string) bool { return temporaryName.MatchString(name) }

func nameHash(key string) string { return fmt.Sprintf("%016x", xxhash.Sum64String(path.Base(key))) }

// anyName stands for the nameHash of a staged upload. After a crash its file may be cancelled
// or get another name, so any upload to the folder sweeps it up.
const anyName = "0000000000000000"

func temporaryKey(key string) string { return temporaryIn(path.Dir(key), nameHash(key)) }

func temporaryIn(folder, hash string) string {
	return path.Join(folder, fmt.Sprintf(".piecewise-%s-%016x.part", hash, rand.Uint64()))
}

// leftovers knows the temporary files that were in each folder when it was
// first written to. A listing for every upload would take quadratic time.
type leftovers struct {
	mu       sync.Mutex
	byFolder map[string]map[string][]string // by folder, then by nameHash
	// areStuck is set once the server has kept one that it was asked to remove.
	areStuck atomic.Bool
}

// sweep removes what earlier uploads of a key, and staged ones, left behind. Should one
// of them still be running, its rename fails, and no harm is done.
func (l *leftovers) sweep(c Session, key string) {
	folder := path.Dir(key)
	names, known := l.take(folder, nameHash(key))
	if !known {
		listed, _ := c.Names(folder) // a folder that cannot be listed may still be written to
		l.learn(folder, listed)
		names, _ = l.take(folder, nameHash(key))
	}
	for _, name := range names {
		leftover := path.Join(folder, name)
		if c.Remove(leftover) != nil && isFile(c, leftover) {
			l.areStuck.Store(true)
		}
	}
}

func (l *leftovers) take(folder, hash string) (names []string, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byHash, known := l.byFolder[folder]
	names = slices.Concat(byHash[hash], byHash[anyName])
	delete(byHash, hash)
	delete(byHash, anyName)
	return names, known
}

func (l *leftovers) learn(folder string, names []string) {
	byHash := map[string][]string{}
	for _, name := range names {
		if match := temporaryName.FindStringSubmatch(name); match != nil {
			byHash[match[1]] = append(byHash[match[1]], name)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byFolder == nil || len(l.byFolder) >= mostKnownFolders {
		l.byFolder = map[string]map[string][]string{}
	}
	l.byFolder[folder] = byHash
}

// noteStaged has the next upload to its folder remove a staged file. A new look would also find those that are in use.
func (l *leftovers) noteStaged(temporary string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if byHash, known := l.byFolder[path.Dir(temporary)]; known {
		byHash[anyName] = append(byHash[anyName], path.Base(temporary))
	}
}

// forget makes the next upload to a folder look again.
func (l *leftovers) forget(folder string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byFolder, folder)
}
