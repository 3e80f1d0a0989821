package fileserver_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantLine fails unless err is one line that says so, and holds no password.
func wantLine(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), testserver.Secret) {
		t.Fatalf("got the error %q, want one line with %q", err, says)
	}
}

func put(t *testing.T, files store.Store, key, content string) error {
	return files.Put(t.Context(), key, strings.NewReader(content), int64(len(content)), store.PutOptions{})
}

// reach logs in and looks at a URL's key.
func reach(t *testing.T, url string) error {
	files, key, err := tryOpen(t, url)
	if err == nil {
		_, err = files.Stat(t.Context(), key)
	}
	return err
}

func TestStallTimesOutAndCancelIsHeeded(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		hasty, patient := open(t, server.URL("", "timeout=1s")), open(t, server.URL("", "timeout=1h"))
		must(t, put(t, patient, server.Root+"/file", "x"))
		testtool.Eventually(t, "a login is quick enough", func() bool { return put(t, hasty, server.Root+"/file", "x") == nil })

		thaw := server.Freeze()
		time.Sleep(10 * time.Millisecond) // a session that has only just worked gets no ping, and its failure other words
		_, err := hasty.Stat(t.Context(), server.Root)
		wantLine(t, err, "stopped answering")
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := patient.Stat(ctx, server.Root); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v after the context ended", err)
		}
		thaw()
		must(t, put(t, patient, server.Root+"/file", "y"))
	})
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(buffer []byte) (int, error) { return f(buffer) }

func TestRetrySweepsUpAfterAnOutage(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		files, key := open(t, server.URL("")), server.Root+"/file"
		for _, retrier := range []store.Store{files, open(t, server.URL(""))} {
			outage := readFunc(func([]byte) (int, error) { server.Stop(); return 0, io.EOF })
			if files.Put(t.Context(), key, io.MultiReader(strings.NewReader("a"), outage, strings.NewReader("b")), 2, store.PutOptions{}) == nil {
				t.Fatal("an upload outlived its server")
			}
			if left, _ := filepath.Glob(server.Files + "/.piecewise-*"); len(left) != 1 {
				t.Fatalf("the broken upload left %q", left)
			}
			server.Start()
			must(t, put(t, retrier, key, "ab"))
			if left, _ := os.ReadDir(server.Files); len(left) != 1 {
				t.Fatalf("the retry left %v", left)
			}
		}
	})
}

func TestDeniedAccess(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		testtool.WriteFile(t, server.Files+"/secret", "x")
		must(t, errors.Join(os.Chmod(server.Files+"/secret", 0), os.Mkdir(server.Files+"/locked", 0o555)))
		object, err := files.Stat(t.Context(), server.Root+"/secret")
		must(t, err)
		_, err = files.Open(t.Context(), object, 0)
		for _, err := range []error{err, put(t, files, server.Root+"/locked/x", "x"), put(t, files, server.Root+"/locked/sub/x", "x")} {
			if wantLine(t, err, server.Address); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("%v is not a denial", err)
			}
		}
	})
}

func TestFilesAndFoldersInTheWay(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		files := open(t, server.URL(""))
		must(t, put(t, files, server.Root+"/folder/file", "x"))
		for _, name := range []string{"/folder", "/folder/file/", "/folder/file/below"} {
			if err := put(t, files, server.Root+name, ""); !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestTildeIsWhereALoginStarts(t *testing.T) {
	for _, server := range []*testserver.Server{testserver.SFTP(t), testserver.FTPS(t, "implicit")} {
		must(t, put(t, open(t, server.URL("")), "/~/sub/file", "content"))
		if got := testtool.ReadFile(t, server.Files+"/sub/file"); got != "content" {
			t.Fatalf("got %q", got)
		}
	}
}

func TestSymlinksAndSpecialFiles(t *testing.T) {
	server := testserver.SFTP(t)
	testtool.WriteFile(t, server.Files+"/file", "x")
	must(t, errors.Join(os.Symlink("file", server.Files+"/link"), os.Symlink(".", server.Files+"/loop"),
		os.Symlink("nowhere", server.Files+"/dangling"), syscall.Mkfifo(server.Files+"/pipe", 0o666), os.Mkdir(server.Files+"/locked", 0)))
	for follow, want := range map[bool]map[string]string{
		false: {"file": "ok", "link": "skipped", "loop": "skipped", "dangling": "skipped", "pipe": "skipped", "locked": "failed"},
		true:  {"file": "ok", "link": "ok", "loop": "failed", "dangling": "failed", "pipe": "skipped", "locked": "failed"},
	} {
		got := map[string]string{}
		must(t, open(t, server.URL("")).Walk(t.Context(), server.Root, store.WalkOptions{FollowSymlinks: follow}, func(object store.Object, err error) error {
			got[path.Base(object.Key)] = "ok"
			if _, skipped := errors.AsType[*store.SkippedError](err); skipped {
				got[path.Base(object.Key)] = "skipped"
			} else if err != nil {
				got[path.Base(object.Key)] = "failed"
			}
			return nil
		}))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("following %v gave %v", follow, got)
		}
	}
}

func TestServerThatOffersLittle(t *testing.T) {
	server := testserver.SFTP(t, "-P", "posix-rename,fsync,setstat,fsetstat,opendir")
	files, mode := open(t, server.URL("")), fs.FileMode(0o600)
	for _, content := range []string{"old", "new"} {
		must(t, files.Put(t.Context(), server.Root+"/file", strings.NewReader(content), 3, store.PutOptions{Mode: &mode, ModTime: time.Now()}))
	}
	if left, _ := os.ReadDir(server.Files); len(left) != 1 || testtool.ReadFile(t, server.Files+"/file") != "new" {
		t.Fatalf("the folder holds %v", left)
	}
}
