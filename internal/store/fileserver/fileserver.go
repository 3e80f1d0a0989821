// Package fileserver is the store on an SFTP, FTP or FTPS server.
package fileserver

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	longestName = 255
	longestPath = 4000
)

// session is one logged-in connection, which does one thing at a time. It
// takes keys, and returns errors that are fit to show.
type session interface {
	// stat follows symlinks.
	stat(key string) (store.Object, error)
	// list does not follow symlinks.
	list(folder string) (listing, error)
	// resolve returns a folder's path without symlinks.
	resolve(folder string) (string, error)
	// names is a cheaper list, of names alone.
	names(folder string) ([]string, error)
	read(key string, offset, size int64) (io.ReadCloser, error)
	write(key string, content io.Reader, size int64, options store.PutOptions) error
	// rename replaces a file only if asked to, as far as the protocol can say so.
	rename(from, to string, replace bool) error
	remove(key string) error
	// makeFolder makes a folder that is no more open than limit, if the server has modes.
	makeFolder(key string, limit fs.FileMode) error
	ping() error
	// close may be called while another method runs, and makes that one fail.
	close()
}

// listing is the content of a folder.
type listing struct {
	entries []store.Object // each with its bare name as its Key
	// unreadable is what the server listed in a way that describes no file.
	unreadable []string
}

type server struct {
	address   remote.Address
	sessions  *pool
	leftovers leftovers
	renames   renameRights

	warnOfNoRename sync.Once
}

// New returns the store at an sftp://, ftp:// or ftps:// address, without connecting.
func New(_ context.Context, address remote.Address) (store.Store, error) {
	newDialer := newFTPDialer
	if address.Scheme == remote.SFTP {
		newDialer = newSFTPDialer
	}
	dial, err := newDialer(address)
	if err != nil {
		return nil, address.Fail("", err)
	}
	return &server{address: address, sessions: &pool{dial: dial}}, nil
}

func (s *server) URL(key string) string    { return s.address.URL(key) }
func (s *server) Features() store.Features { return s.address.Features() }

func (s *server) Close() error {
	s.sessions.close()
	return nil
}

func (s *server) Stat(ctx context.Context, key string) (store.Object, error) {
	object, err := s.stat(ctx, key)
	return object, s.address.Fail(key, err)
}

func (s *server) stat(ctx context.Context, key string) (object store.Object, err error) {
	if err := s.checkKey(key); err != nil {
		return object, err
	}
	key = path.Clean(key)
	err = s.sessions.use(ctx, func(c session) (err error) {
		object, err = identify(c, key)
		return err
	})
	return s.describe(key, object), err
}

func (s *server) describe(key string, object store.Object) store.Object {
	object.Key = key
	object.Facts = map[string]string{"file": key, "remoteUri": s.URL(key)}
	return object
}

func (s *server) Open(ctx context.Context, object store.Object, offset int64) (io.ReadCloser, error) {
	if err := s.checkKey(object.Key); err != nil {
		return nil, s.address.Fail(object.Key, err)
	}
	if err := awaitNextSecond(ctx, object); err != nil {
		return nil, s.address.Fail(object.Key, err)
	}
	return remote.Source{
		URL:      s.URL(object.Key),
		Size:     object.Size,
		Patience: s.address.Timeout,
		Open:     func(offset int64) (io.ReadCloser, error) { return s.openStream(ctx, object, offset) },
		Check: func() error {
			return s.sessions.use(ctx, func(c session) error { return unchanged(c, object) })
		},
	}.Read(ctx, offset)
}

func (s *server) openStream(ctx context.Context, object store.Object, offset int64) (io.ReadCloser, error) {
	c, release, err := s.sessions.take(ctx)
	if err != nil {
		return nil, err
	}
	if err := seemsUnchanged(c, object); err != nil {
		return nil, release(err)
	}
	stream, err := c.read(object.Key, offset, object.Size)
	if err != nil {
		return nil, release(err)
	}
	return &leasedStream{ReadCloser: stream, session: c, release: release}, nil
}

// leasedStream keeps a session to itself until it is closed.
type leasedStream struct {
	io.ReadCloser
	session session
	release func(error) error
}

func (l *leasedStream) Close() error {
	err := l.ReadCloser.Close()
	if err != nil {
		l.session.close() // a reply to the broken transfer may be yet to come
	}
	return l.release(err)
}

func (s *server) Remove(ctx context.Context, object store.Object) error {
	err := s.checkKey(object.Key)
	if err == nil {
		err = s.sessions.use(ctx, func(c session) error {
			if err := unchanged(c, object); err != nil {
				return err
			}
			return c.remove(object.Key)
		})
	}
	return s.address.Fail(object.Key, err)
}

func (s *server) checkKey(key string) error {
	switch {
	case strings.Contains(key, "\x00"):
		return remote.Mark(fs.ErrInvalid, "its name holds a NUL")
	case s.address.Scheme != remote.SFTP && strings.ContainsAny(key, "\r\n"):
		return errLineBreak
	case len(key) > longestPath:
		return remote.Mark(fs.ErrInvalid, "its path is longer than %d bytes", longestPath)
	}
	for name := range strings.SplitSeq(key, "/") {
		if len(name) > longestName {
			return remote.Mark(fs.ErrInvalid, "a part of its name is longer than %d bytes", longestName)
		}
	}
	return remote.CheckKey(key)
}

// homeFolder is where a login starts, which keys call /~.
type homeFolder string

func (h homeFolder) path(key string) string {
	if key == "/~" || strings.HasPrefix(key, "/~/") {
		return path.Join(string(h), key[len("/~"):])
	}
	return key
}
