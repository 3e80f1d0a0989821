package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// tidyTime is how long a failed Put tries to take its temporary file away.
const tidyTime = 3 * time.Second

func (s *server) Put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	err := s.checkKey(key)
	switch {
	case err != nil:
	case s.address.Scheme != remote.SFTP && !utf8.ValidString(key):
		err = remote.Mark(fs.ErrInvalid, "its name is not UTF-8, and an FTP server might store it as another")
	case isTemporary(path.Base(key)):
		err = remote.Mark(fs.ErrInvalid, "such names are kept for unfinished uploads")
	case strings.HasSuffix(key, "/"):
		err = s.sessions.use(ctx, func(c session) error { return makeFolders(c, path.Clean(key)) })
	default:
		err = s.putFile(ctx, key, content, size, options)
	}
	return s.address.Fail(key, err)
}

func (s *server) putFile(ctx context.Context, key string, source io.Reader, size int64, options store.PutOptions) error {
	temporary, begun := temporaryKey(key), false
	uploading, content := remote.NewContent(ctx, source, size)
	err := content.Finish(s.sessions.use(uploading, func(c session) error {
		if err := makeRoom(c, key, options.Exclusive); err != nil {
			return err
		}
		s.leftovers.sweep(c, key)
		begun = true
		if err := c.write(temporary, content, size, options); err != nil {
			return err
		}
		return publish(c, temporary, key, options.Exclusive)
	}))
	if err != nil && begun {
		s.discard(ctx, temporary)
	}
	return err
}

func (s *server) discard(ctx context.Context, temporary string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	if s.sessions.use(ctx, func(c session) error { return c.remove(temporary) }) != nil {
		s.leftovers.forget(path.Dir(temporary))
	}
}

// makeRoom makes the folders above a key, and refuses before the upload what the rename would refuse after it.
func makeRoom(c session, key string, exclusive bool) error {
	found, err := c.stat(key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return makeFolders(c, path.Dir(key))
	case errors.Is(err, fs.ErrPermission): // a drop box lets nobody look
		return nil
	case err == nil && found.Mode.IsDir():
		return remote.Mark(fs.ErrExist, "a folder has that name")
	case err == nil && exclusive:
		return remote.ErrExists
	}
	return err
}

func makeFolders(c session, folder string) error {
	found, err := c.stat(folder)
	switch {
	case err == nil && !found.Mode.IsDir():
		return remote.Mark(fs.ErrExist, "%q is a file, not a folder", folder)
	case !errors.Is(err, fs.ErrNotExist) || folder == "/":
		return err
	}
	if err := makeFolders(c, path.Dir(folder)); err != nil {
		return err
	}
	if err := c.makeFolder(folder); err != nil {
		if found, _ := c.stat(folder); !found.Mode.IsDir() { // somebody else may have been quicker
			return fmt.Errorf("cannot make the folder %q: %w", folder, err)
		}
	}
	return nil
}

func publish(c session, temporary, key string, exclusive bool) error {
	if exclusive && isFile(c, key) {
		return remote.ErrExists
	}
	err := c.rename(temporary, key, !exclusive)
	switch {
	case err == nil || !isFile(c, key) || !isFile(c, temporary):
		return err
	case exclusive:
		return remote.ErrExists
	}
	return replaceInTwoSteps(c, temporary, key)
}

func isFile(c session, key string) bool {
	found, err := c.stat(key)
	return err == nil && found.Mode.IsRegular()
}

// replaceInTwoSteps serves servers that never rename onto a file. The old file
// is moved and not deleted, so that it can come back if the new one is refused.
func replaceInTwoSteps(c session, temporary, key string) error {
	old := temporaryKey(key)
	if err := c.rename(key, old, false); err != nil {
		return err
	}
	if err := c.rename(temporary, key, false); err != nil {
		_ = c.rename(old, key, false) // the first failure is the one to tell
		return err
	}
	_ = c.remove(old) // the new file is in place, and a later upload sweeps up
	return nil
}
