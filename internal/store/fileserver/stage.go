package fileserver

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var _ store.Stager = (*server)(nil)

var (
	// errAtLimit keeps a staged upload from taking the connection that the file before it needs.
	errAtLimit = errors.New("the server has no connection to spare")
	// errNoRemove keeps each crash from leaving several files in a drop box for good.
	errNoRemove = errors.New("the server forbids removing")
)

// staged is a file under its temporary key.
type staged struct {
	server         *server
	temporary, key string
}

func (s *server) Stage(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) (store.Staged, error) {
	if err := s.checkNewKey(key); err != nil {
		return nil, s.address.Fail(key, err)
	}
	s.sessions.keepFew()
	if s.sessions.isAtLimit() {
		return nil, s.address.Fail(key, errAtLimit)
	}
	file := staged{server: s, key: key}
	uploading, checked := remote.NewContent(ctx, content, size)
	err := checked.Finish(s.sessions.share(uploading, func(c Session) error {
		if !s.mayRename(c, key) {
			return errNoRename
		}
		s.leftovers.sweep(c, key)
		if s.leftovers.areStuck.Load() {
			return errNoRemove
		}
		file.temporary = temporaryIn(path.Dir(key), anyName)
		return c.Write(file.temporary, checked, size, options)
	}))
	if err == nil {
		return file, nil
	}
	if file.temporary != "" {
		file.Discard(ctx)
	}
	return nil, s.address.Fail(key, err)
}

func (f staged) Publish(ctx context.Context) error {
	err := f.server.sessions.share(ctx, func(c Session) error {
		if err := f.server.publish(ctx, c, f.temporary, f.key, true); err != nil {
			return err
		}
		return syncFolder(c, path.Dir(f.key))
	})
	if err != nil {
		f.Discard(ctx)
	}
	return f.server.address.Fail(f.key, err)
}

func (f staged) Discard(ctx context.Context) {
	if f.server.discard(ctx, f.temporary) != nil {
		f.server.leftovers.noteStaged(f.temporary)
	}
}
