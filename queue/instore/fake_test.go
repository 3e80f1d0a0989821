package instore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/instore"
)

// These tests are of what takes hours or needs odd failures, so their store is in memory and
// their clock is a false one. integration/stores has the tests against real servers.

// servers has each fake server by its host name.
var servers sync.Map

func TestMain(m *testing.M) {
	locate.Register(func(_ context.Context, address remote.Address) (store.Store, error) {
		found, _ := servers.Load(address.Host)
		return client{server: found.(*server), address: address}, nil
	}, remote.S3, remote.SFTP)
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

type file struct {
	content  string
	modified time.Time
}

type server struct {
	*testing.T
	scheme, host string

	mu    sync.Mutex
	files map[string]file
	// skew is how far the server's clock is ahead.
	skew     time.Duration
	requests map[string]int
	// before, if set, may delay or fail a request.
	before func(request, user, key string) error
	log    strings.Builder
}

func newServer(t *testing.T, scheme string) *server {
	s := &server{T: t, scheme: scheme, host: strings.ToLower(rand.Text()), files: map[string]file{}, requests: map[string]int{}}
	servers.Store(s.host, s)
	t.Cleanup(func() { servers.Delete(s.host) })
	return s
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) Write(line []byte) (count int, err error) {
	s.locked(func() { count, err = s.log.Write(line) })
	return count, err
}

func (s *server) wantLogged(text string) {
	s.Helper()
	var log string
	s.locked(func() { log = s.log.String() })
	if !strings.Contains(log, text) {
		s.Errorf("the log lacks %q:\n%s", text, log)
	}
}

// queue returns the queue in /q. A login, such as "north@", tells whose requests are whose.
func (s *server) queue(login string, options queue.Options) queue.Queue {
	options.Logger = slog.New(slog.NewTextHandler(s, nil))
	q, err := instore.New(s.scheme+"://"+login+s.host+"/q", options)
	s.must(err)
	return q
}

func (s *server) consumer(q queue.Queue) queue.Consumer {
	s.Helper()
	consumer, err := q.Consumer(s.Context())
	s.must(err)
	s.Cleanup(func() { _ = consumer.Close() })
	return consumer
}

func (s *server) publisher(q queue.Queue) queue.Publisher {
	s.Helper()
	publisher, err := q.Publisher(s.Context())
	s.must(err)
	s.Cleanup(func() { _ = publisher.Close() })
	return publisher
}

func (s *server) intercept(before func(request, user, key string) error) {
	s.locked(func() { s.before = before })
}

func (s *server) put(key, content string) {
	s.locked(func() { s.files[key] = file{content, time.Now().Add(s.skew)} })
}

// keys returns those that end in a suffix, in order.
func (s *server) keys(suffix string) (keys []string) {
	s.locked(func() { keys = slices.Sorted(maps.Keys(s.files)) })
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, suffix) })
}

func (s *server) takeRequests() (requests map[string]int) {
	s.locked(func() {
		requests = s.requests
		s.requests = map[string]int{}
	})
	return requests
}

func piece(id string) *message.Piece {
	return message.Single(message.Piece{TransferID: id, TargetName: id}, []byte("the body of "+id))
}

func (s *server) encoded(id string) string {
	content, err := piece(id).MarshalBinary()
	s.must(err)
	return string(content)
}

var errDown = remote.Mark(remote.ErrConnection, "the line is down")

// client is a store.Spooler.
type client struct {
	store.Store
	server  *server
	address remote.Address
}

func (c client) Features() store.Features { return c.address.Features() }
func (client) Close() error               { return nil }
func (client) Parallel() int              { return 16 }

func (client) AddFolder(context.Context, string, fs.FileMode) error { return nil }

func (c client) request(ctx context.Context, name, key string, do func(files map[string]file) error) (err error) {
	var before func(request, user, key string) error
	c.server.locked(func() {
		c.server.requests[name]++
		before = c.server.before
	})
	if before != nil {
		err = before(name, c.address.User, key)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		c.server.locked(func() { err = do(c.server.files) })
	}
	return err
}

func (f file) object(key string) store.Object {
	return store.Object{Key: key, Size: int64(len(f.content)), ModTime: f.modified, Version: fmt.Sprint(len(f.content), f.modified)}
}

func (c client) Stat(ctx context.Context, key string) (object store.Object, err error) {
	err = c.request(ctx, "stat", key, func(files map[string]file) error {
		found, exists := files[key]
		object = found.object(key)
		if key == "/q" {
			object.Mode = fs.ModeDir
		} else if !exists {
			return fs.ErrNotExist
		}
		return nil
	})
	return object, err
}

func (c client) List(ctx context.Context, folder, prefix string, visit func(store.Object)) error {
	var listed []store.Object
	err := c.request(ctx, "list", folder, func(files map[string]file) error {
		for key := range files {
			if path.Dir(key) == folder && strings.HasPrefix(path.Base(key), prefix) {
				listed = append(listed, files[key].object(key))
			}
		}
		return nil
	})
	for _, object := range listed {
		visit(object)
	}
	return err
}

func (c client) Add(ctx context.Context, key string, content []byte, _ fs.FileMode) error {
	return c.request(ctx, "add", key, func(files map[string]file) error {
		files[key] = file{string(content), time.Now().Add(c.server.skew)}
		return nil
	})
}

func (c client) Load(ctx context.Context, key string, buffer []byte) error {
	return c.request(ctx, "load", key, func(files map[string]file) error {
		if copy(buffer, files[key].content) < len(buffer) {
			return store.ErrChanged
		}
		return nil
	})
}

func (c client) Open(ctx context.Context, object store.Object, _ int64) (content io.ReadCloser, err error) {
	err = c.request(ctx, "open", object.Key, func(files map[string]file) error {
		content = io.NopCloser(strings.NewReader(files[object.Key].content))
		return nil
	})
	return content, err
}

func (c client) Delete(ctx context.Context, key string) error {
	return c.request(ctx, "delete", key, func(files map[string]file) error {
		delete(files, key)
		return nil
	})
}

func (c client) Remove(ctx context.Context, object store.Object) error {
	if err := store.Unchanged(ctx, c, object); err != nil {
		return err
	}
	return c.Delete(ctx, object.Key)
}
