package fileserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var _ store.Spooler = (*server)(nil)

// Parallel leaves room for a few more connections among the ten logins that OpenSSH takes at once.
func (s *server) Parallel() int { return 6 }

// spool does a Spooler's work on a key.
func (s *server) spool(ctx context.Context, key string, work func(Session) error) error {
	err := s.checkKey(key)
	if err == nil {
		err = s.sessions.share(ctx, work)
	}
	return s.address.Fail(key, err)
}

func (s *server) List(ctx context.Context, folder, prefix string, visit func(store.Object)) error {
	var found Listing
	err := s.spool(ctx, folder, func(c Session) (err error) {
		found, err = c.List(folder)
		return err
	})
	if err != nil {
		return err
	}
	for _, entry := range found.Entries {
		if entry.Mode.IsRegular() && strings.HasPrefix(entry.Key, prefix) && !strings.Contains(entry.Key, "/") {
			entry.Key = path.Join(folder, entry.Key)
			visit(entry)
		}
	}
	return s.address.Fail(folder, found.checkComplete())
}

// Add names its temporary file as a queue folder does, so that a receiver on the server itself sweeps it up too.
func (s *server) Add(ctx context.Context, key string, content []byte, mode fs.FileMode) error {
	temporary := path.Join(path.Dir(key), durable.TempName(rand.Text())) // both ends may add the marker at once
	return s.spool(ctx, key, func(c Session) error {
		err := c.Write(temporary, bytes.NewReader(content), int64(len(content)), store.PutOptions{Mode: &mode})
		if err == nil {
			err = c.Rename(temporary, key, false)
			if IsForbidden(err) {
				err = remote.Mark(fs.ErrPermission, "the server forbids renaming, which a queue needs: ask for that right")
			}
		}
		if err != nil {
			_ = c.Remove(temporary) // the queue sweeps up what stays
			return err
		}
		return s.syncAdded(c, path.Dir(key))
	})
}

// syncAdded passes over a refusal only from a server that has never synced a folder, as some
// cannot. From any other it means that the new name may be lost.
func (s *server) syncAdded(c Session, folder string) error {
	syncer, canSync := c.(DurableSession)
	if !canSync {
		return nil
	}
	err := syncer.SyncFolder(folder)
	if err == nil {
		s.syncsFolders.Store(true)
	}
	if s.syncsFolders.Load() {
		return err
	}
	return OnlyLostConnection(err)
}

func (s *server) Load(ctx context.Context, key string, buffer []byte) error {
	err := s.spool(ctx, key, func(c Session) error {
		content, err := c.Read(key, 0, int64(len(buffer)))
		if err != nil {
			return remote.MarkGone(orMissing(c, key, err))
		}
		_, err = io.ReadFull(content, buffer)
		if closeErr := content.Close(); closeErr != nil {
			c.Close() // a reply to the broken transfer may be yet to come
			err = cmp.Or(err, errDoubtful)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return store.ErrChanged
		}
		return err
	})
	if errors.Is(err, errDoubtful) {
		return nil
	}
	return err
}

func (s *server) Delete(ctx context.Context, key string) error {
	return s.spool(ctx, key, func(c Session) error {
		if err := orMissing(c, key, c.Remove(key)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// orMissing tells a missing file from a forbidden one, for which FTP has one code.
func orMissing(c Session, key string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, remote.ErrConnection) {
		return err
	}
	if _, lookErr := c.Stat(key); errors.Is(lookErr, fs.ErrNotExist) {
		return lookErr
	}
	return err
}

func (s *server) AddFolder(ctx context.Context, key string, mode fs.FileMode) error {
	return s.spool(ctx, key, func(c Session) error {
		if isFolder(c, key) {
			return nil
		}
		if err := c.MakeFolder(key, mode.Perm()); err != nil {
			if isFolder(c, key) { // the other end was quicker
				return nil
			}
			return err
		}
		if modes, hasModes := c.(ModeSession); hasModes {
			_ = modes.Chmod(key, mode) // a server that refuses sets the rights itself
		}
		return syncFolder(c, path.Dir(key))
	})
}

// syncFolder makes the names in a folder durable, if the server can.
func syncFolder(c Session, folder string) error {
	if syncer, canSync := c.(DurableSession); canSync {
		return OnlyLostConnection(syncer.SyncFolder(folder))
	}
	return nil
}
