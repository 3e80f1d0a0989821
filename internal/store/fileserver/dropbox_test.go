package fileserver_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

type starter func(testing.TB) *testserver.Server

func openSSHDenying(requests string) starter {
	return func(t testing.TB) *testserver.Server { return testserver.SFTP(t, "-P", requests) }
}

func pyftpdlib(options testserver.FTPOptions) starter {
	return func(t testing.TB) *testserver.Server { return testserver.FTPWith(t, options) }
}

func vsftpd(setting string) starter {
	return func(t testing.TB) *testserver.Server { return testserver.FTPS(t, "explicit", setting) }
}

func eachOf(t *testing.T, servers map[string]starter, test func(*testing.T, *testserver.Server)) {
	for name, start := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// wantFiles fails unless the server's disk holds just these files, hidden ones included.
func wantFiles(t *testing.T, server *testserver.Server, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(server.Files), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got[name] = testtool.ReadFile(t, filepath.Join(server.Files, name))
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("the server holds %.40q, want %.40q", got, want)
	}
}

func wantDenial(t *testing.T, err error, says string) {
	t.Helper()
	wantLine(t, err, says)
	if !errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%v is not a denial", err)
	}
}

func putNew(t *testing.T, files store.Store, key, content string) error {
	return files.Put(t.Context(), key, strings.NewReader(content), int64(len(content)), store.PutOptions{Exclusive: true})
}

// wantReplacing uploads into new folders and over a read-only file, and returns what the server then holds.
func wantReplacing(t *testing.T, files store.Store, server *testserver.Server) map[string]string {
	t.Helper()
	large := string(testtool.RandomBytes(1, 3<<20))
	for _, content := range []string{large, "new"} {
		options := store.PutOptions{Mode: new(fs.FileMode(0o444))}
		must(t, files.Put(t.Context(), server.Root+"/a/b/file", strings.NewReader(content), int64(len(content)), options))
		wantFiles(t, server, map[string]string{"a/b/file": content})
	}
	for range 2 {
		must(t, put(t, files, server.Root+"/a/empty/", ""))
	}
	if !testtool.Exists(server.Files + "/a/empty") {
		t.Error("the empty folder is missing")
	}
	return map[string]string{"a/b/file": "new"}
}

func TestAccountThatMayNotLook(t *testing.T) {
	const looks = "stat,lstat,fstat,opendir,read"
	eachOf(t, map[string]starter{
		"OpenSSH":                 openSSHDenying(looks),
		"OpenSSH, never over one": openSSHDenying(looks + ",posix-rename"),
		"OpenSSH, only writing": func(t testing.TB) *testserver.Server {
			return testserver.SFTP(t, "-p", "open,write,close,mkdir")
		},
		"pyftpdlib":               pyftpdlib(testserver.FTPOptions{Rights: "emwfd"}),
		"pyftpdlib, only writing": pyftpdlib(testserver.FTPOptions{Rights: "mw"}),
		"pyftpdlib, no commands": pyftpdlib(testserver.FTPOptions{
			Without: []string{"MLST", "MLSD", "LIST", "SIZE", "MDTM", "RNFR", "DELE", "NOOP"},
		}),
		"vsftpd": vsftpd("cmds_denied=SIZE,MDTM,LIST,NLST,RETR"),
	}, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		held := wantReplacing(t, files, server)
		for _, key := range []string{server.Root + "/a/b/file", server.Root + "/a/b/absent"} {
			_, err := files.Stat(t.Context(), key)
			wantDenial(t, err, key)
			wantDenial(t, putNew(t, files, key, "other"), "cannot tell whether the name is free")
		}
		if put(t, files, server.Root+"/a/b", "other") == nil {
			t.Error("a file took the name of a full folder")
		}
		wantFiles(t, server, held)
	})
}

func TestDropBoxWhoseFoldersAreGiven(t *testing.T) {
	eachOf(t, map[string]starter{
		"OpenSSH":   openSSHDenying("stat,lstat,opendir,mkdir,realpath"),
		"pyftpdlib": pyftpdlib(testserver.FTPOptions{Rights: "w"}),
	}, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		must(t, put(t, files, server.Root+"/file", "x"))
		wantDenial(t, put(t, files, server.Root+"/sub/file", "x"), "cannot make the folder")
		wantDenial(t, put(t, files, server.Root+"/sub/", ""), "cannot make the folder")
		wantFiles(t, server, map[string]string{"file": "x"})
	})
}

// deniesRenameLate makes pyftpdlib look for the file before it looks at the right.
const deniesRenameLate = `Handler.ftp_RNTO = lambda self, path: self.respond("550 Permission denied.")`

func TestServerThatForbidsRenaming(t *testing.T) {
	eachOf(t, map[string]starter{
		"OpenSSH":         openSSHDenying("rename,posix-rename,remove"),
		"pyftpdlib":       pyftpdlib(testserver.FTPOptions{Rights: "elrmw"}),
		"pyftpdlib, late": pyftpdlib(testserver.FTPOptions{Script: deniesRenameLate}),
		"vsftpd":          vsftpd("cmds_denied=RNFR,RNTO,DELE"),
	}, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		wantDenial(t, putNew(t, files, server.Root+"/file", "x"), "--if-exists replace")
		wantFiles(t, server, map[string]string{})
		wantReplacing(t, files, server)
	})
}

func TestEitherOfOpenSSHsRenamesWillDo(t *testing.T) {
	eachOf(t, map[string]starter{"plain": openSSHDenying("posix-rename"), "posix": openSSHDenying("rename")},
		func(t *testing.T, server *testserver.Server) {
			files := open(t, server.URL(""))
			must(t, putNew(t, files, server.Root+"/file", "old"))
			unseen := readFunc(func([]byte) (int, error) {
				if testtool.ReadFile(t, server.Files+"/file") != "old" {
					t.Error("the upload shows before it is whole")
				}
				return 0, io.EOF
			})
			must(t, files.Put(t.Context(), server.Root+"/file", io.MultiReader(strings.NewReader("new"), unseen), 3, store.PutOptions{}))
			wantFiles(t, server, map[string]string{"file": "new"})
		})
}

func TestFailureUnderTheFinalName(t *testing.T) {
	server := testserver.SFTP(t, "-P", "rename,posix-rename")
	files := open(t, server.URL(""))
	testtool.WriteFile(t, server.Files+"/locked", "old")
	must(t, os.Chmod(server.Files+"/locked", 0o444))
	wantDenial(t, put(t, files, server.Root+"/locked", "new"), "permission denied")

	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("the disk broke")))
	wantLine(t, files.Put(t.Context(), server.Root+"/cut", broken, 8, store.PutOptions{}), "the disk broke")
	wantFiles(t, server, map[string]string{"locked": "old"})
}
