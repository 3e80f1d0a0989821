package fileserver_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func wantModes(t *testing.T, server *testserver.Server, want map[string]fs.FileMode) {
	t.Helper()
	for name, mode := range want {
		info, err := os.Stat(server.Files + "/" + name)
		must(t, err)
		if info.Mode().Perm() != mode {
			t.Errorf("%s has the mode %o, want %o", name, info.Mode().Perm(), mode)
		}
	}
}

// Without chmod, a mode can only be the one that the file or folder was created with.
func TestModesHoldFromTheStart(t *testing.T) {
	server := testserver.SFTP(t, "-u", "027", "-P", "setstat,fsetstat")
	files := open(t, server.URL(""))
	options := store.PutOptions{Mode: new(fs.FileMode(0o600)), FolderModes: []fs.FileMode{0o500, 0o777}}
	must(t, files.Put(t.Context(), server.Root+"/a/b/c/file", strings.NewReader("x"), 1, options))
	options.FolderModes = []fs.FileMode{0o700, 0o700, 0o700, 0o711}
	must(t, files.Put(t.Context(), server.Root+"/a/empty/", strings.NewReader(""), 0, options))
	wantModes(t, server, map[string]fs.FileMode{
		".": 0o777, "a": 0o750, "a/b": 0o700, "a/b/c": 0o750, "a/b/c/file": 0o600, "a/empty": 0o710,
	})
}

func TestFileModeOverridesTheUmask(t *testing.T) {
	server := testserver.SFTP(t, "-u", "077")
	options := store.PutOptions{Mode: new(fs.FileMode(0o640))}
	must(t, open(t, server.URL("")).Put(t.Context(), server.Root+"/file", strings.NewReader("x"), 1, options))
	wantModes(t, server, map[string]fs.FileMode{"file": 0o640})
}

func TestFTPClosesWhatIsPrivate(t *testing.T) {
	server := testserver.FTP(t)
	options := store.PutOptions{Mode: new(fs.FileMode(0o600)), FolderModes: []fs.FileMode{0o770}}
	must(t, open(t, server.URL("")).Put(t.Context(), server.Root+"/a b/c d", strings.NewReader("x"), 1, options))
	wantModes(t, server, map[string]fs.FileMode{"a b": 0o750, "a b/c d": 0o600})
}
