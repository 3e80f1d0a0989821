package notify

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var quiet = slog.New(slog.DiscardHandler)

// until returns the paths that are reported before want.
func until(t *testing.T, changes <-chan Change, want Change) map[string]bool {
	t.Helper()
	seen := map[string]bool{}
	for deadline := time.After(testtool.Patience); ; {
		select {
		case change := <-changes:
			if change == want {
				return seen
			}
			seen[change.Path] = true
		case <-deadline:
			t.Fatalf("no %+v among %v", want, seen)
		}
	}
}

// write makes a file and waits for its hint.
func write(t *testing.T, changes <-chan Change, elements ...string) map[string]bool {
	t.Helper()
	path := filepath.Join(elements...)
	testtool.WriteFile(t, path, "x")
	return until(t, changes, Change{Path: path})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOldAndNewSubfoldersAreWatched(t *testing.T) {
	root := t.TempDir()
	testtool.WriteFile(t, filepath.Join(root, "old", "deep", "a"), "x")
	changes := Changes(t.Context(), []string{root + "/"}, true, nil, quiet)
	write(t, changes, root, "old", "deep", "b")
	if seen := write(t, changes, root, "new", "deep", "c"); !seen[filepath.Join(root, "new")] {
		t.Errorf("the new folder is not among %v", seen)
	}
	write(t, changes, root, "new", "deep", "d")
}

func TestAMovedTreeIsReportedUnderItsNewName(t *testing.T) {
	root := t.TempDir()
	testtool.WriteFile(t, filepath.Join(root, "tmp", "deep", "a"), "x")
	changes := Changes(t.Context(), []string{root}, true, nil, quiet)
	must(t, os.Rename(filepath.Join(root, "tmp"), filepath.Join(root, "done")))
	until(t, changes, Change{Path: filepath.Join(root, "done", "deep", "a")})
	write(t, changes, root, "done", "deep", "b")
	write(t, changes, root, "done", "c")
}

func TestPrunedFoldersAndShallowRootsStayQuiet(t *testing.T) {
	for _, recursive := range []bool{true, false} {
		root := t.TempDir()
		prune := func(path string) bool { return recursive && strings.HasPrefix(filepath.Base(path), "skip") }
		must(t, os.Mkdir(filepath.Join(root, "skip-old"), 0o777))
		changes := Changes(t.Context(), []string{root}, recursive, prune, quiet)
		testtool.WriteFile(t, filepath.Join(root, "skip-old", "a"), "x")
		testtool.WriteFile(t, filepath.Join(root, "skip-new", "a"), "x")
		if seen := write(t, changes, root, "marker"); len(seen) > 0 {
			t.Errorf("recursive %v: got %v", recursive, seen)
		}
	}
}

func TestAFileAsRootSurvivesReplacementAndHidesItsNeighbors(t *testing.T) {
	folder := t.TempDir()
	root, neighbor := filepath.Join(folder, "a"), filepath.Join(folder, "ab")
	testtool.WriteFile(t, root, "x")
	changes := Changes(t.Context(), []string{root}, true, nil, quiet)
	testtool.WriteFile(t, neighbor, "y")
	must(t, os.Rename(neighbor, root))
	if seen := until(t, changes, Change{Path: root}); len(seen) > 0 {
		t.Errorf("got %v", seen)
	}
	write(t, changes, root)
}

func TestARootMayComeLateAndBeReplaced(t *testing.T) {
	root := filepath.Join(t.TempDir(), "not", "yet")
	changes := Changes(t.Context(), []string{root}, false, nil, quiet)
	write(t, changes, root, "a")
	must(t, os.RemoveAll(filepath.Dir(root)))
	write(t, changes, root, "b")
	must(t, os.Rename(root, root+".old"))
	write(t, changes, root, "c")
	write(t, changes, root, "d")
}

func TestBacklogHoldsEachPathOnceAndOverflowsIntoARescan(t *testing.T) {
	var b backlog
	for range 2 * maxBacklog {
		b.add("busy")
	}
	if first, _ := b.first(); first != (Change{Path: "busy"}) || len(b.paths) != 1 {
		t.Fatalf("got %+v of %d", first, len(b.paths))
	}
	for i := range maxBacklog {
		b.add(strconv.Itoa(i))
	}
	if first, waiting := b.first(); !waiting || first != (Change{Rescan: true}) {
		t.Fatalf("got %+v", first)
	}
	b.dropFirst()
	if first, waiting := b.first(); waiting {
		t.Fatalf("got %+v", first)
	}
}

func TestLostEventsGiveARescanAndWatchingGoesOn(t *testing.T) {
	root := t.TempDir()
	events, err := fsnotify.NewWatcher()
	must(t, err)
	w := &watcher{roots: []string{root}, recursive: true, log: quiet, events: events, folders: map[string]bool{}}
	must(t, os.Mkdir(filepath.Join(root, "unseen"), 0o777))
	changes := make(chan Change)
	go w.run(t.Context(), changes)
	events.Errors <- fsnotify.ErrEventOverflow
	until(t, changes, Change{Rescan: true})
	write(t, changes, root, "unseen", "a")
}

func TestFailingWatchesWarnOnce(t *testing.T) {
	events, err := fsnotify.NewWatcher()
	must(t, err)
	must(t, events.Close())
	var log bytes.Buffer
	w := &watcher{roots: []string{t.TempDir(), t.TempDir()}, log: slog.New(slog.NewTextHandler(&log, nil)), events: events}
	w.watchRoots()
	if strings.Count(log.String(), "WARN") != 1 || !strings.Contains(log.String(), "rescan") {
		t.Fatalf("got %s", &log)
	}
}

func TestTheChannelClosesWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	changes := Changes(ctx, []string{t.TempDir()}, true, nil, quiet)
	cancel()
	if change, open := <-changes; open {
		t.Fatalf("got %+v", change)
	}
}
