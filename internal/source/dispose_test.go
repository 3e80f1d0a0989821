package source_test

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func disposing(after string) source.Settings {
	settings := from("in")
	settings.After = after
	settings.Archive = "done"
	return settings
}

func TestDispose(t *testing.T) {
	for after, want := range map[string]files{
		source.Keep:    {"in/sub/a.csv": "new", "done/sub/a.csv": "old"},
		source.Delete:  {"done/sub/a.csv": "old"},
		source.Archive: {"done/sub/a-1.csv": "new", "done/sub/a.csv": "old"},
	} {
		t.Run(after, func(t *testing.T) {
			workIn(t, files{"in/sub/a.csv": "new", "done/sub/a.csv": "old"})
			selection := selectFiles(t, disposing(after))
			_, err := selection.NewDisposal().Dispose(t.Context(), look(t, selection, "in/sub/a.csv"))
			must(t, err)
			wantFiles(t, want)
		})
	}
}

func TestChangedFileStays(t *testing.T) {
	for _, after := range []string{source.Delete, source.Archive} {
		workIn(t, files{"in/a": "sent"})
		selection := selectFiles(t, disposing(after))
		f := look(t, selection, "in/a")
		testtool.WriteFile(t, "in/a", "not sent")
		if _, err := selection.NewDisposal().Dispose(t.Context(), f); !errors.Is(err, store.ErrChanged) {
			t.Errorf("%s gave %v", after, err)
		}
		wantFiles(t, files{"in/a": "not sent"})
	}
}

func TestControlFileGoesWithTheLastFileThatNeedsIt(t *testing.T) {
	workIn(t, files{"in/a.csv": "1", "in/a.txt": "2", "in/a.ctl": "count=1"})
	selection := selectFiles(t, withControlFiles(source.Delete))
	disposal := selection.NewDisposal()
	dispose := func(name string) {
		f := look(t, selection, name)
		must(t, selection.Check(t.Context(), &f))
		_, err := disposal.Dispose(t.Context(), f)
		must(t, err)
	}
	dispose("in/a.csv")
	wantFiles(t, files{"in/a.txt": "2", "in/a.ctl": "count=1"})
	dispose("in/a.txt")
	wantFiles(t, files{})
}

func TestFileBehindALinkStaysAndTheLinkGoes(t *testing.T) {
	workIn(t, files{"in/": "", "outside/a": "1"})
	must(t, os.Symlink("../outside", "in/link"))
	settings := disposing(source.Archive)
	settings.FollowSymlinks = true
	selection := selectFiles(t, settings)
	f := look(t, selection, "in/link/a")
	if _, err := selection.NewDisposal().Dispose(t.Context(), f); !errors.Is(err, source.ErrBehindLink) {
		t.Errorf("Dispose gave %v", err)
	}
	for _, isSafe := range []bool{false, true} {
		judge := func(source.File) (bool, error) { return isSafe, nil }
		link, err := selection.RemoveLink(t.Context(), f, judge, func(source.File) error { return nil })
		must(t, err)
		if (link != nil) != isSafe || testtool.Exists("in/link") == isSafe {
			t.Errorf("safe is %v, and RemoveLink gave %v", isSafe, link)
		}
	}
	wantFiles(t, files{"outside/a": "1", "done/link/a": "1"})
}

func TestFindArchivedGoesByTheChecksum(t *testing.T) {
	workIn(t, files{"in/a": "two", "done/a": "one", "done/a-1": "two", "done/a-2": "six"})
	selection := selectFiles(t, from("in"))
	f := look(t, selection, "in/a")
	sum, err := selection.Checksum(t.Context(), f, checksum.Default)
	must(t, err)
	found, err := source.FindArchived(t.Context(), selection.Store(f), keyOf(t, "done"), f, checksum.Default, sum)
	if err != nil || path.Base(found.Key) != "a-1" {
		t.Errorf("found %s (%v)", found.Key, err)
	}
	_, err = source.FindArchived(t.Context(), selection.Store(f), keyOf(t, "done"), f, checksum.Default, "other")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("another checksum gave %v", err)
	}
}

func TestTouchedGrownAndReplaced(t *testing.T) {
	workIn(t, files{"in/a": "1", "replacement": "123"})
	selection := selectFiles(t, from("in"))
	before := look(t, selection, "in/a").Object
	check := func(what string, isTouched, isGrown bool) {
		now := look(t, selection, "in/a")
		if selection.WasMerelyTouched(now, before, now.Object) != isTouched || selection.MayHaveGrown(now, before) != isGrown {
			t.Errorf("%s is misjudged", what)
		}
	}
	must(t, os.Chmod("in/a", 0o600))
	check("a chmod", true, false)
	must(t, os.Truncate("in/a", 2))
	check("growth", false, true)
	must(t, os.Rename("replacement", "in/a"))
	check("a larger replacement", false, false)
}

func TestAwaitFinishedReturnsTheFileAsItIsNow(t *testing.T) {
	workIn(t, files{"in/a": "1"})
	selection := selectFiles(t, from("in"))
	f := look(t, selection, "in/a")
	must(t, os.Truncate("in/a", 5))
	finished, err := selection.AwaitFinished(t.Context(), f, source.Settling{Listed: time.Now()})
	if err != nil || finished.Size != 5 {
		t.Errorf("got %d bytes and %v", finished.Size, err)
	}
	longAgo := source.Settling{Listed: time.Now().Add(-2 * source.WriterPatience)}
	if _, err := selection.AwaitFinished(t.Context(), f, longAgo); !errors.Is(err, source.ErrBeingWritten) {
		t.Errorf("past the deadline, got %v", err)
	}
}
