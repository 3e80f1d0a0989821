package source_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var tree = files{
	"in/a10.csv": "", "in/a9.csv": "", "in/b.txt": "", "in/empty/": "", "in/sub/c.csv": "",
	"in/.piecewise/ledger": "", "in/.piecewise-1.tmp": "", "in/queue/.piecewise-queue": "", "in/queue/1.piece": "",
	"other/b.txt": "",
}

func patterns(text string) []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(text)} }

func TestWhatAWalkTakes(t *testing.T) {
	workIn(t, tree)
	for want, change := range map[string]func(*source.Settings){
		"in/a9.csv in/a10.csv in/b.txt in/empty/ in/sub/c.csv": func(*source.Settings) {},
		"in/a9.csv in/a10.csv in/b.txt":                        func(s *source.Settings) { s.Recursive = false },
		"in/a9.csv in/a10.csv in/sub/c.csv":                    func(s *source.Settings) { s.Include = patterns(`\.csv$`) },
		"in/b.txt in/empty/":                                   func(s *source.Settings) { s.Exclude = patterns(`\.csv$`) },
		"in/a9.csv in/a10.csv in/b.txt in/empty/":              func(s *source.Settings) { s.State = "in/sub" },
		"in/a9.csv in/a10.csv in/b.txt in/sub/c.csv": func(s *source.Settings) {
			s.After = source.Archive
			s.Archive = "in/empty"
		},
		"c.csv b.txt": func(s *source.Settings) { s.Source = []string{"in/sub/.", "in/b.txt"} },
		"empty/":      func(s *source.Settings) { s.Source = []string{"in/empty"} },
		"failed:b.txt failed:b.txt": func(s *source.Settings) {
			s.Source = []string{"other/.", "in/."}
			s.Include = patterns("txt")
		},
	} {
		settings := from("in")
		change(&settings)
		if got := walk(t, selectFiles(t, settings)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTargetNames(t *testing.T) {
	workIn(t, tree)
	for _, c := range []struct{ source, targetName, want string }{
		{"in/b.txt", "new", "new"},
		{"in/b.txt", "new/", "new/b.txt"},
		{"in/b.txt", ".", "b.txt"},
		{"in/sub", "new", "new/c.csv"},
		{"in/sub", "new/", "new/sub/c.csv"},
		{"in/sub", ".", "c.csv"},
	} {
		selection, err := trySelect(t, from(c.source), source.Options{TargetName: c.targetName})
		must(t, err)
		if got := walk(t, selection); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestMissingSource(t *testing.T) {
	workIn(t, nil)
	err := selectFiles(t, from("absent")).Walk(t.Context(), func(_ source.File, problem error) error { return problem })
	if !errors.Is(err, source.ErrNoSource) {
		t.Errorf("got %v", err)
	}
}

func TestSymlinksAreSkippedUnlessFollowed(t *testing.T) {
	workIn(t, files{"in/": "", "outside/a": ""})
	must(t, os.Symlink("../outside", "in/link"))
	settings := from("in")
	if got := walk(t, selectFiles(t, settings)); got != "skipped:in/link" {
		t.Errorf("got %q", got)
	}
	settings.FollowSymlinks = true
	if got := walk(t, selectFiles(t, settings)); got != "in/link/a" {
		t.Errorf("following, got %q", got)
	}
}

func TestLookAgreesWithWalk(t *testing.T) {
	workIn(t, tree)
	must(t, os.Symlink("b.txt", "in/link"))
	selection := selectFiles(t, from("in"))
	walked := strings.Fields(walk(t, selection))
	for _, name := range []string{"in", "in/b.txt", "in/empty/", "in/sub/", "in/link", "in/gone", "in/queue/1.piece", "in/.piecewise-1.tmp", "other/b.txt"} {
		_, taken, err := selection.Look(t.Context(), 0, keyOf(t, name))
		if err != nil || taken != slices.Contains(walked, name) {
			t.Errorf("%s: taken is %v (%v), and a walk gives %q", name, taken, err, walked)
		}
	}
}

func TestSettingsThatDoNotGoTogether(t *testing.T) {
	workIn(t, tree)
	must(t, os.Symlink("in", "alias"))
	locate.Register(func(context.Context, remote.Address) (store.Store, error) { return local.New(), nil }, remote.SFTP)
	for says, settings := range map[string]source.Settings{
		"one target name":      from("in/b.txt", "other/b.txt"),
		"the source itself":    {Source: []string{"in"}, After: source.Archive, Archive: "alias"},
		"remove files outside": {Source: []string{"sftp://host/in"}, After: source.Delete, FollowSymlinks: true},
	} {
		if _, err := trySelect(t, settings, source.Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestFolderModesRunFromTheSourceDown(t *testing.T) {
	workIn(t, tree)
	must(t, errors.Join(os.Chmod("in", 0o751), os.Chmod("in/sub", 0o700)))
	selection := selectFiles(t, from("in"))
	got := selection.FolderModes(t.Context(), look(t, selection, "in/sub/c.csv"))
	if !slices.Equal(got, []fs.FileMode{0o751, 0o700}) {
		t.Errorf("got %o", got)
	}
}
