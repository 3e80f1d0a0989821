//go:build unix

package tables_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func init() { syscall.Umask(0o022) }

func (s site) chmod(name string, mode fs.FileMode) { s.must(os.Chmod(s.path(name), mode)) }

// modes lists the modes of what matches some globs.
func (s site) modes(globs ...string) string {
	var found []string
	for _, glob := range globs {
		if !filepath.IsAbs(glob) {
			glob = s.path(glob)
		}
		paths, err := filepath.Glob(glob)
		s.must(err)
		for _, path := range paths {
			info, err := os.Stat(path)
			s.must(err)
			found = append(found, fmt.Sprintf("%o", info.Mode().Perm()))
		}
	}
	return strings.Join(found, " ")
}

func TestTableIsNoMoreOpenThanItsSource(t *testing.T) {
	for name, c := range map[string]struct {
		file, folder fs.FileMode
		want         string
	}{
		"private file":   {0o600, 0o755, "700 700 600"},
		"private folder": {0o644, 0o700, "700 700 600"},
		"for the group":  {0o440, 0o750, "750 750 640"},
		"public":         {0o644, 0o755, "755 755 644"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write("in/a.txt", "     1NY\n")
			s.chmod("in/a.txt", c.file)
			s.chmod("in", c.folder)
			s.ingest(0, "in", "--into", "direct", "--partition-by", "part")
			s.want(s.modes("direct", "direct/part=NY", "direct/part=NY/*"), c.want)

			s.write("config.yaml", "receivers: [{from: queue, into: received, table: {schema: numbers.yaml, partition-by: part}}]")
			s.run(0, "send", "in", "--to", "queue")
			s.run(0, "run", "--once", "config.yaml")
			s.want(s.modes("received", "received/part=NY", "received/part=NY/*"), c.want)

			s.ingest(0, "in", "--into", "t.db", "--key", "id")
			s.want(s.modes("t.db"), c.want[len(c.want)-3:])
		})
	}
}

func TestWhatGrowsIsNarrowedAndNeverWidened(t *testing.T) {
	s := newSite(t)
	server := testserver.SFTP(t)
	for i, mode := range []fs.FileMode{0o644, 0o600, 0o644} {
		name := fmt.Sprintf("%d.txt", i)
		s.write(name, numberRows(i, i+1, 1))
		s.chmod(name, mode)
		s.ingest(0, name, "--into", "t.db", "--key", "id")
		for _, into := range []string{"out", server.URL("out")} {
			s.ingest(0, name, "--into", into, "--partition-by", "part", "--partition-layout", "flat")
		}
		want := []string{"644 644 644", "600 600 600", "600 600 600"}[i]
		s.want(s.modes("t.db", "out/*.csv", filepath.Join(server.Files, "out/*.csv")), want)
	}
	s.ingest(0, "1.txt", "--into", server.URL("hive"), "--partition-by", "part")
	onServer := filepath.Join(server.Files, "hive")
	s.want(s.modes(onServer, onServer+"/*", onServer+"/*/*"), "700 700 600")
}

func TestFolderWithOtherFilesKeepsItsMode(t *testing.T) {
	s := newSite(t)
	s.write("a.txt", "     1NY\n")
	s.chmod("a.txt", 0o600)
	s.write("out/README", "")
	s.ingest(0, "a.txt", "--into", "out", "--partition-by", "part")
	s.want(s.modes("out", "out/part=NY"), "755 700")
}

// The folders can be listed, or pyarrow could not open the table for another user.
func TestRejectsAndBookkeepingAreClosedToOthers(t *testing.T) {
	s := newSite(t)
	s.write("numbers.yaml", "error-threshold: 1\n"+numbers)
	s.write("a.txt", "     1\nbad\n")
	s.ingest(0, "a.txt", "--into", "out")
	const home = "out/.piecewise/table/"
	s.want(s.modes(home+"ledger", home+"lock", home+"rejects/*", home+"rejects"), "600 600 600 755")

	s.ingest(0, "a.txt", "--into", "other", "--rejects", "bad")
	s.ingest(0, "a.txt", "--into", "db/t.db", "--key", "id")
	s.want(s.modes("bad", "bad/*", "db/.piecewise", "db/.piecewise/table/rejects/*"), "700 600 700 600")

	rejects, err := filepath.Glob(s.path(home + "rejects/*"))
	s.must(err)
	s.must(os.Chmod(rejects[0], 0o644))
	s.chmod(home+"ledger", 0o644)
	s.ingest(0, "a.txt", "--into", "out")
	s.want(s.modes(home+"ledger", home+"rejects/*"), "640 640")
}
