//go:build !slim

// Package stores_test runs the built binary against real stores.
package stores_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/bucket"
	"github.com/piecewise-mft/piecewise/internal/store/ftp"
	"github.com/piecewise-mft/piecewise/internal/store/hdfs"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/sftp"
	"github.com/piecewise-mft/piecewise/internal/store/webhdfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestMain(m *testing.M) {
	testserver.Isolate()
	locate.Register(sftp.New, remote.SFTP)
	locate.Register(ftp.New, remote.FTP, remote.FTPS)
	locate.Register(bucket.New, remote.S3, remote.GCS, remote.Azure)
	locate.Register(hdfs.New, remote.HDFS)
	locate.Register(webhdfs.New, remote.WebHDFS, remote.SWebHDFS)
	// A queue's consumer keeps a file in the user's state folder.
	state, err := os.MkdirTemp("", "state")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

type files = map[string]string

// site is a working folder on this machine, and a folder of its own on a server.
type site struct {
	*testing.T
	dir    string
	server *testserver.Server
	store  store.Store
	folder string
}

func newSite(t *testing.T, server *testserver.Server) site {
	s := site{T: t, dir: t.TempDir(), server: server, folder: path.Base(t.Name())}
	location, err := locate.Parse(server.URL(""))
	s.must(err)
	s.store, err = location.Open(t.Context())
	s.must(err)
	t.Cleanup(func() {
		_ = s.store.Close()
		s.wantNoSecretOnDisk()
	})
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) url(name string, options ...string) string {
	return s.server.URL(path.Join(s.folder, name), options...)
}

func (s site) key(name string) string   { return path.Join(s.server.Root, s.folder, name) }
func (s site) local(name string) string { return filepath.Join(s.dir, name) }
func (s site) isBucket() bool           { return s.store.Features().NoFolders }

func (s site) put(content files) {
	s.Helper()
	uploads, ctx := errgroup.WithContext(s.Context())
	uploads.SetLimit(4)
	for name, text := range content {
		uploads.Go(func() error {
			// A file of this very second is read only after it.
			options := store.PutOptions{ModTime: time.Now().Add(-time.Minute)}
			return s.store.Put(ctx, s.key(name), strings.NewReader(text), int64(len(text)), options)
		})
	}
	s.must(uploads.Wait())
}

func (s site) write(content files) {
	for name, text := range content {
		testtool.WriteFile(s, s.local(name), text)
	}
}

func (s site) has(name string) bool {
	s.Helper()
	found, err := store.Exists(s.Context(), s.store, s.key(name))
	s.must(err)
	return found
}

// wantRemote fails unless a folder on the server holds just these files.
func (s site) wantRemote(folder string, want files) {
	s.Helper()
	got := files{}
	err := s.store.Walk(s.Context(), s.key(folder), store.WalkOptions{}, func(object store.Object, err error) error {
		if err != nil || object.Mode.IsDir() {
			return err
		}
		reader, err := s.store.Open(s.Context(), object, 0)
		s.must(err)
		content, err := io.ReadAll(reader)
		got[strings.TrimPrefix(object.Key, s.key(folder)+"/")] = string(content)
		return errors.Join(err, reader.Close())
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) || !maps.Equal(got, want) {
		s.Fatalf("%s holds %.60q, want %.60q (%v)", folder, got, want, err)
	}
}

// wantLanded empties the queue into a new folder, and fails unless just these files land.
func (s site) wantLanded(want files) {
	s.Helper()
	into, wanted := s.TempDir(), s.TempDir()
	s.run(0, "receive", "--from", "queue", "--into", into, "--once", "--events", "events")
	for name, text := range want {
		testtool.WriteFile(s, filepath.Join(wanted, name), text)
	}
	testtool.Same(s, wanted, into)
}

func (s site) start(args ...string) *testtool.Process {
	process := testtool.Start(s, s.dir, args...)
	s.Cleanup(func() {
		if strings.Contains(process.Output(), testserver.Secret) {
			s.Errorf("%s printed a password:\n%s", args[0], process.Output())
		}
	})
	return process
}

func (s site) run(wantCode int, args ...string) *testtool.Process {
	s.Helper()
	return s.start(args...).Expect(wantCode)
}

func (s site) pieces() []string {
	found, _ := filepath.Glob(s.local("queue/*.piece")) // the pattern is a good one
	return found
}

func (s site) awaitPiece() {
	s.Helper()
	testtool.Eventually(s, "a piece is queued", func() bool { return len(s.pieces()) > 0 })
}

// wantNoSecretOnDisk looks in pieces, state, events and tables.
func (s site) wantNoSecretOnDisk() {
	_ = filepath.WalkDir(s.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(name) == ".yaml" {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Size() < 1<<26 && strings.Contains(testtool.ReadFile(s, name), testserver.Secret) {
			s.Errorf("%s holds a password", name)
		}
		return nil
	})
}

func random(seed byte, size int) string { return string(testtool.RandomBytes(seed, size)) }
