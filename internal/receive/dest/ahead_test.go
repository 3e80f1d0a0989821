package dest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/sftp"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// countedStore counts the uploads that were staged.
type countedStore struct {
	store.Store
	staged atomic.Int64
	// These may be nil.
	afterPut, beforePublish func()
}

type watchedUpload struct {
	store.Staged
	beforePublish func()
}

func (u watchedUpload) Publish(ctx context.Context) error {
	u.beforePublish()
	return u.Staged.Publish(ctx)
}

func (s *countedStore) Put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	if s.afterPut != nil {
		defer s.afterPut()
	}
	return s.Store.Put(ctx, key, content, size, options)
}

func (s *countedStore) Stage(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) (store.Staged, error) {
	s.staged.Add(1)
	staged, err := s.Store.(store.Stager).Stage(ctx, key, content, size, options)
	if err == nil && s.beforePublish != nil {
		staged = watchedUpload{staged, s.beforePublish}
	}
	return staged, err
}

// sftpFolder is a place on a real server, whose files are on this machine too.
type sftpFolder struct {
	*testing.T
	place *storeDestination
	store *countedStore
	files string
}

func newSFTPFolder(t *testing.T, server *testserver.Server) sftpFolder {
	t.Helper()
	name := path.Base(t.Name())
	into, err := locate.Parse(server.URL(name))
	if err != nil {
		t.Fatal(err)
	}
	opened, err := into.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	counted := &countedStore{Store: opened}
	return sftpFolder{t, newStoreDestination(counted, into.Key), counted, filepath.Join(server.Files, name)}
}

// openWith returns an aggregator that holds files, each given as NAME=CONTENT. They were sent in the order of their contents.
func (f sftpFolder) openWith(root string, options aggregator.Options, files ...string) *aggregator.Aggregator {
	f.Helper()
	options.Destination = f.place
	a, err := aggregator.Open(root, options)
	if err != nil {
		f.Fatal(err)
	}
	for i, file := range files {
		name, content, _ := strings.Cut(file, "=")
		sent, _ := strconv.ParseInt(content, 10, 64)
		head := message.Piece{TransferID: fmt.Sprint("id", i), TargetName: name, Permissions: "0600", SourceHost: "hq", StartTime: time.Unix(sent+1, 0)}
		if err := a.Add(message.Single(head, []byte(content))); err != nil {
			f.Fatal(err)
		}
	}
	return a
}

// landAll lands files in one page, and closes the place.
func (f sftpFolder) landAll(options aggregator.Options, files ...string) {
	f.Helper()
	a := f.openWith(f.TempDir(), options, files...)
	defer a.Close()
	defer f.place.Close()
	if err := a.Land(f.Context()); err != nil || a.Postponed() != nil {
		f.Fatal(err, a.Postponed())
	}
}

// landUntilStop has a hook of the store stop the landing of four files, and wants just some to show and be on record.
func (f sftpFolder) landUntilStop(hook *func(), want ...string) {
	f.Helper()
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	*hook = stop
	var recorded []string
	report := func(o aggregator.Outcome) { recorded = append(recorded, o.Name+"=1") }
	a := f.openWith(f.TempDir(), aggregator.Options{Report: report}, "a=1", "b=1", "c=1", "d=1")
	defer a.Close()
	if err := errors.Join(a.Land(ctx), f.place.Close()); !errors.Is(err, context.Canceled) || !slices.Equal(recorded, want) {
		f.Errorf("%q are on record (%v)", recorded, err)
	}
	if shown, _ := f.held(); !slices.Equal(shown, want) {
		f.Errorf("the folder shows %q", shown)
	}
}

// held returns the folder's files as NAME=CONTENT. Hidden ones may vanish meanwhile, so they are only named.
func (f sftpFolder) held() (shown, hidden []string) {
	entries, _ := os.ReadDir(f.files)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			hidden = append(hidden, entry.Name())
		} else {
			shown = append(shown, entry.Name()+"="+testtool.ReadFile(f, filepath.Join(f.files, entry.Name())))
		}
	}
	return shown, hidden
}

func (f sftpFolder) want(files ...string) {
	f.Helper()
	if shown, hidden := f.held(); !slices.Equal(shown, files) || len(hidden) > 0 {
		f.Errorf("the folder holds %q and %q, want %q", shown, hidden, files)
	}
}

// meddle writes a file on the server once another has landed, by when the next ones have been started on.
func (f sftpFolder) meddle(after, name string) func(aggregator.Outcome) {
	return func(o aggregator.Outcome) {
		if o.Name == after {
			for start := range maps.Values(f.place.starts) {
				<-start.done
			}
			testtool.WriteFile(f, filepath.Join(f.files, name), "theirs")
		}
	}
}

func TestHeadStarts(t *testing.T) {
	testserver.Isolate()
	locate.Register(sftp.New, remote.SFTP)
	server := testserver.SFTP(t)

	t.Run("ShowNothingBeforeItsTurn", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		files := []string{"a=1", "b=2", "c=3", "d=4", "e=5", "f=6", "g="}
		landed := 0
		f.landAll(aggregator.Options{Report: func(aggregator.Outcome) {
			landed++
			if shown, _ := f.held(); !slices.Equal(shown, files[:landed]) {
				t.Errorf("with %d on record, the folder shows %q", landed, shown)
			}
		}}, files...)
		f.want(files...)
		if info, err := os.Stat(filepath.Join(f.files, "e")); err != nil || info.Mode() != 0o600 {
			t.Errorf("the copy is more open than its source: %v, %v", info, err)
		}
		if staged := f.store.staged.Load(); staged != 6 {
			t.Errorf("%d files were staged", staged)
		}
	})
	t.Run("NumberTheSecondOfOneName", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{}, "a=1", "b=2", "b=3", "b-1=4", "b=2")
		f.want("a=1", "b=2", "b-1=3", "b-1-1=4")
	})
	t.Run("LetTheLastVersionWin", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{IfExists: aggregator.Replace}, "a=1", "b=2", "b=3", "b=4")
		f.want("a=1", "b=4")
	})
	t.Run("LetNoLateOlderVersionWin", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{IfExists: aggregator.Replace}, "a=1", "b=3", "b=2")
		f.want("a=1", "b=3")
	})
	t.Run("SkipTheSecondOfOneName", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{IfExists: aggregator.Skip}, "a=1", "b=2", "b=3")
		f.want("a=1", "b=2")
		if staged := f.store.staged.Load(); staged != 1 {
			t.Errorf("%d files were staged, which a drop box may not let us remove", staged)
		}
	})
	t.Run("RecordTheLastUploadBeforeAStop", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landUntilStop(&f.store.afterPut, "a=1")
	})
	t.Run("FinishARenameBeforeAStop", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landUntilStop(&f.store.beforePublish, "a=1", "b=1")
	})
	t.Run("AreNotForAlteredFiles", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		root := t.TempDir()
		a := f.openWith(root, aggregator.Options{}, "a=1", "b=2")
		defer a.Close()
		if err := a.Sync(); err != nil {
			t.Fatal(err)
		}
		staged, _ := filepath.Glob(filepath.Join(root, aggregator.StateFolder, "*", "2"))
		testtool.WriteFile(t, staged[0], "altered")
		err := errors.Join(a.Land(t.Context()), f.place.Close())
		if staged := f.store.staged.Load(); err != nil || staged != 0 {
			t.Errorf("%d files were staged (%v)", staged, err)
		}
		f.want("a=1")
	})
	t.Run("LeaveAFileThatCameSince", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{Report: f.meddle("b", "d")}, "a=1", "b=2", "c=3", "d=4")
		f.want("a=1", "b=2", "c=3", "d=theirs", "d-1=4")
	})
	t.Run("OutlastATidyUpJob", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		tidy := func(aggregator.Outcome) {
			for start := range maps.Values(f.place.starts) {
				<-start.done
			}
			_, hidden := f.held()
			for _, name := range hidden {
				_ = os.Remove(filepath.Join(f.files, name))
			}
		}
		f.landAll(aggregator.Options{Report: tidy}, "a=1", "b=2", "c=3", "d=4")
		f.want("a=1", "b=2", "c=3", "d=4")
	})
	t.Run("AreNotForFilesThatAStepMayRefuse", func(t *testing.T) {
		f := newSFTPFolder(t, server)
		f.landAll(aggregator.Options{Prepare: func(context.Context, *aggregator.File) error { return nil }}, "a=1", "b=2", "c=3")
		if staged := f.store.staged.Load(); staged != 0 {
			t.Errorf("%d files were staged", staged)
		}
	})
}
