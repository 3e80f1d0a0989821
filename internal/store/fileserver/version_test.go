package fileserver_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func stat(t *testing.T, files store.Store, key string) store.Object {
	t.Helper()
	object, err := files.Stat(t.Context(), key)
	must(t, err)
	return object
}

func read(t *testing.T, files store.Store, object store.Object) (string, error) {
	reader, err := files.Open(t.Context(), object, 0)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	return string(content), err
}

func TestRewriteAfterAReadChangesTheVersion(t *testing.T) {
	eachOf(t, map[string]starter{
		"OpenSSH":          func(t testing.TB) *testserver.Server { return testserver.SFTP(t) },
		"no MDTM":          pyftpdlib(testserver.FTPOptions{Without: []string{"MLST", "MLSD", "MDTM"}}),
		"MDTM denied":      vsftpd("cmds_denied=MDTM"),
		"no times in MLSD": pyftpdlib(testserver.FTPOptions{Without: []string{"MDTM"}, Script: onlyTypesInFacts}),
	}, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		stat(t, files, server.Root) // logs in, so that all that follows would fit in one second
		key := server.Root + "/pay"
		testtool.WriteFile(t, server.Files+"/pay", "1000")
		first := stat(t, files, key)
		content, err := read(t, files, first)
		must(t, err)
		must(t, files.Walk(t.Context(), server.Root, store.WalkOptions{}, func(listed store.Object, err error) error {
			if content != "1000" || listed.Version != first.Version || stat(t, files, key).Version != first.Version {
				t.Errorf("read %q of the version %s, which is listed as %s", content, first.Version, listed.Version)
			}
			return err
		}))

		testtool.WriteFile(t, server.Files+"/pay", "2000")
		_, readErr := read(t, files, first)
		for _, err := range []error{readErr, files.Remove(t.Context(), first)} {
			if !errors.Is(err, store.ErrChanged) {
				t.Errorf("got %v after a rewrite", err)
			}
		}
		must(t, files.Remove(t.Context(), stat(t, files, key)))
	})
}

func TestSFTPFileWithoutATime(t *testing.T) {
	server := testserver.SFTP(t)
	files := open(t, server.URL(""))
	var versions []string
	for _, content := range []string{"1000", "1000", "2000"} {
		must(t, files.Put(t.Context(), server.Root+"/pay", strings.NewReader(content), 4, store.PutOptions{ModTime: time.Unix(0, 0)}))
		versions = append(versions, stat(t, files, server.Root+"/pay").Version)
	}
	if versions[0] != versions[1] || versions[1] == versions[2] {
		t.Errorf("the versions are %q", versions)
	}
}

const onlyTypesInFacts = `
from pyftpdlib.filesystems import AbstractedFS as FS
whole = FS.format_mlsx
FS.format_mlsx = lambda self, folder, names, rights, facts, **more: whole(self, folder, names, rights, ["type"], **more)
`

func TestBusyFileIsNotTakenForMissing(t *testing.T) {
	server := testserver.FTPWith(t, testserver.FTPOptions{
		Without: []string{"MLST", "MLSD"},
		Script:  `Handler.ftp_SIZE = lambda self, path: self.respond("450 %s: try later." % self.fs.fs2ftp(path))`,
	})
	files := open(t, server.URL(""))
	must(t, os.WriteFile(server.Files+"/not found", []byte("abc"), 0o666))
	if object := stat(t, files, server.Root+"/not found"); object.Size != 3 {
		t.Errorf("it is described as %+v", object)
	}
	for _, name := range []string{"/access denied", "/absent/below"} {
		if _, err := files.Stat(t.Context(), server.Root+name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
