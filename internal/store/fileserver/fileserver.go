// Package fileserver makes a store of a server that has files, folders and renames. It
// pools the connections, uploads under temporary names, and walks folders. A driver,
// such as sftp or ftp, gives it a Protocol.
package fileserver

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	longestName = 255
	longestPath = 4000
)

type server struct {
	address   remote.Address
	protocol  Protocol
	sessions  *pool
	leftovers leftovers
	renames   renameRights
	// syncsFolders is set once the folder of an added file was synced.
	syncsFolders atomic.Bool

	warnOfNoRename sync.Once
}

// New returns the store at an address, without connecting.
func New(address remote.Address, protocol Protocol) store.Store {
	return &server{address: address, protocol: protocol, sessions: &pool{dial: protocol.Dial}}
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
	err = s.sessions.use(ctx, func(c Session) (err error) {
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
	if !s.protocol.ExactVersions {
		if err := awaitNextSecond(ctx, object); err != nil {
			return nil, s.address.Fail(object.Key, err)
		}
	}
	return remote.Source{
		URL:      s.URL(object.Key),
		Size:     object.Size,
		Patience: s.address.Timeout,
		Open:     func(offset int64) (io.ReadCloser, error) { return s.openStream(ctx, object, offset) },
		Check: func() error {
			return s.sessions.use(ctx, func(c Session) error { return unchanged(c, object) })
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
	stream, err := c.Read(object.Key, offset, object.Size)
	if err != nil {
		return nil, release(err)
	}
	return &leasedStream{ReadCloser: stream, session: c, release: release}, nil
}

// leasedStream keeps a session to itself until it is closed.
type leasedStream struct {
	io.ReadCloser
	session Session
	release func(error) error
}

func (l *leasedStream) Close() error {
	err := l.ReadCloser.Close()
	if err != nil {
		l.session.Close() // a reply to the broken transfer may be yet to come
	}
	if err == nil {
		_ = l.release(errDoubtful)
		return nil
	}
	return l.release(err)
}

func (s *server) Remove(ctx context.Context, object store.Object) error {
	err := s.checkKey(object.Key)
	if err == nil {
		err = s.sessions.use(ctx, func(c Session) error {
			if err := unchanged(c, object); err != nil {
				return err
			}
			return c.Remove(object.Key)
		})
	}
	return s.address.Fail(object.Key, err)
}

// CheckClosed makes the server a store.Leaser.
func (s *server) CheckClosed(ctx context.Context, key string) error {
	return s.address.Fail(key, s.sessions.use(ctx, func(c Session) error { return checkClosed(c, key) }))
}

func (s *server) checkKey(key string) error {
	if strings.Contains(key, "\x00") {
		return remote.Mark(fs.ErrInvalid, "its name holds a NUL")
	}
	if check := s.protocol.CheckKey; check != nil {
		if err := check(key); err != nil {
			return err
		}
	}
	if len(key) > longestPath {
		return remote.Mark(fs.ErrInvalid, "its path is longer than %d bytes", longestPath)
	}
	for name := range strings.SplitSeq(key, "/") {
		if len(name) > longestName {
			return remote.Mark(fs.ErrInvalid, "a part of its name is longer than %d bytes", longestName)
		}
	}
	return remote.CheckKey(key)
}
