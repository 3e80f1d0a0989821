// Package notify turns the system's file events into hints that a path is worth
// a look. Events can be lost, and network shares give none, so a caller also
// rescans from time to time.
package notify

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// Change is a hint.
type Change struct {
	// Path is a file or folder that was made, changed or removed. It starts with
	// its root, cleaned.
	Path string
	// Rescan says that hints were lost, and comes without a Path.
	Rescan bool
}

// Changes reports changes at or under roots until ctx ends, and then closes the
// channel. The watches are in place when it returns. A root may be a file, or
// not exist yet. prune, which may be nil, names folders to stay out of; it is
// called from another goroutine.
func Changes(ctx context.Context, roots []string, recursive bool, prune func(path string) bool, log *slog.Logger) <-chan Change {
	changes := make(chan Change, 256)
	w := &watcher{recursive: recursive, prune: prune, log: log, folders: map[string]bool{}}
	var err error
	w.events, err = fsnotify.NewWatcher()
	if err != nil {
		w.warnOnce(err)
		context.AfterFunc(ctx, func() { close(changes) })
		return changes
	}
	for _, root := range roots {
		w.roots = append(w.roots, filepath.Clean(root))
	}
	w.watchRoots()
	go w.run(ctx, changes)
	return changes
}

type watcher struct {
	roots     []string
	recursive bool
	prune     func(string) bool
	log       *slog.Logger

	events  *fsnotify.Watcher
	folders map[string]bool // watched at or under a root
	backlog backlog
	entries int // of the watched folders, counted only where each takes a descriptor
	warned  bool
}

func (w *watcher) run(ctx context.Context, changes chan<- Change) {
	defer close(changes)
	defer w.events.Close()
	for {
		var out chan<- Change
		next, waiting := w.backlog.first()
		if waiting {
			out = changes
		}
		select {
		case <-ctx.Done():
			return
		case out <- next:
			w.backlog.dropFirst()
		case event := <-w.events.Events:
			w.handle(event)
		case err := <-w.events.Errors:
			w.startOver(err)
		}
	}
}

// startOver sets every watch anew, since folders may have come or moved unseen.
func (w *watcher) startOver(err error) {
	if !errors.Is(err, fsnotify.ErrEventOverflow) {
		w.log.Debug("a file event was lost", "error", err)
	}
	w.forget(func(string) bool { return true })
	w.watchRoots()
	w.backlog.overflow()
}

func (w *watcher) handle(event fsnotify.Event) {
	path := filepath.Clean(event.Name)
	if w.folders[path] && event.Has(fsnotify.Rename) {
		// The watches beneath it would go on reporting the old path.
		w.forget(func(folder string) bool { return within(path, folder) })
	} else if event.Has(fsnotify.Remove) {
		delete(w.folders, path)
	}
	for _, root := range w.roots {
		if within(path, root) && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
			w.watchRoot(root, true)
		} else if path == root {
			w.backlog.add(path)
		}
	}
	if !w.folders[filepath.Dir(path)] {
		return
	}
	if event.Has(fsnotify.Create | fsnotify.Chmod) {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			w.watchSubfolder(path, true)
			return
		}
	}
	w.backlog.add(path)
}

func (w *watcher) watchRoots() {
	for _, root := range w.roots {
		w.watchRoot(root, false)
	}
}

// watchRoot watches a folder itself, and anything else through the nearest
// folder above it.
func (w *watcher) watchRoot(root string, report bool) {
	// What lies between may appear while the watch is being set.
	watched := ""
	for {
		nearest := nearestFolder(root)
		if nearest == root {
			w.watchFolder(root, report)
			return
		}
		if nearest == watched {
			break
		}
		w.add(nearest)
		watched = nearest
	}
	if report {
		w.backlog.add(root)
	}
}

func (w *watcher) watchSubfolder(path string, report bool) {
	if !w.recursive || w.folders[path] {
		return
	}
	if w.prune == nil || !w.prune(path) {
		w.watchFolder(path, report)
	}
}

// watchFolder lists a folder only after watching it, so that nothing falls between.
func (w *watcher) watchFolder(folder string, report bool) {
	if report {
		w.backlog.add(folder)
	}
	if !w.add(folder) {
		return
	}
	w.folders[folder] = true
	if !report && !w.recursive {
		return
	}
	w.eachEntry(folder, func(entry fs.DirEntry) {
		if path := filepath.Join(folder, entry.Name()); entry.IsDir() {
			w.watchSubfolder(path, report)
		} else if report {
			w.backlog.add(path)
		}
	})
}

// eachEntry visits a folder's entries. It ignores errors, which the caller's scan reports.
func (w *watcher) eachEntry(folder string, visit func(fs.DirEntry)) {
	listing, err := os.Open(folder)
	if err != nil {
		return
	}
	defer listing.Close()
	for err == nil {
		var entries []fs.DirEntry
		entries, err = listing.ReadDir(1024)
		for _, entry := range entries {
			visit(entry)
		}
	}
}

// macOS holds a descriptor for every file in a watched folder, and transfers need some too.
const maxDescriptors = 4096

func (w *watcher) add(folder string) bool {
	if runtime.GOOS == "darwin" {
		w.eachEntry(folder, func(fs.DirEntry) { w.entries++ })
		if w.entries > maxDescriptors {
			w.warnOnce(errors.New("too many files to watch"))
			return false
		}
	}
	err := w.events.Add(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.warnOnce(&fs.PathError{Op: "watch", Path: folder, Err: err})
	}
	return err == nil
}

func (w *watcher) forget(chosen func(folder string) bool) {
	for folder := range w.folders {
		if chosen(folder) {
			_ = w.events.Remove(folder) // the system may have dropped it already
			delete(w.folders, folder)
		}
	}
}

func (w *watcher) warnOnce(err error) {
	if !w.warned {
		w.warned = true
		w.log.Warn("file events are not available for some folders, so their files wait for the next rescan; on Linux, raise fs.inotify.max_user_watches and max_user_instances", "error", err)
	}
}

func nearestFolder(path string) string {
	for {
		parent := filepath.Dir(path)
		info, err := os.Stat(path)
		isFolder := err == nil && info.IsDir()
		if isFolder || parent == path {
			return path
		}
		path = parent
	}
}

// within reports whether path is folder or lies under it.
func within(folder, path string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || os.IsPathSeparator(rest[0]))
}
