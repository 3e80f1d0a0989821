package fileserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// cleanUpTime is how long a failed Put tries to take its temporary file away.
const cleanUpTime = 3 * time.Second

func (s *server) Put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	err := s.checkNewKey(key)
	switch {
	case err != nil:
	case strings.HasSuffix(key, "/"):
		err = s.sessions.use(ctx, func(c Session) error { return makeFolders(c, path.Clean(key), options.FolderModes) })
	default:
		err = s.putFile(ctx, upload{key: key, source: content, size: size, options: options})
	}
	return s.address.Fail(key, err)
}

func (s *server) checkNewKey(key string) error {
	err := s.checkKey(key)
	if check := s.protocol.CheckNewKey; err == nil && check != nil {
		err = check(key)
	}
	if err == nil && isTemporary(path.Base(key)) {
		return remote.Mark(fs.ErrInvalid, "such names are kept for unfinished uploads")
	}
	return err
}

// upload is the Put of one file.
type upload struct {
	key     string
	source  io.Reader
	size    int64
	options store.PutOptions
}

// putFile uploads a file. If the server turns out only afterwards to forbid renaming, it
// uploads again under the final name.
func (s *server) putFile(ctx context.Context, u upload) error {
	source := &countingReader{Reader: u.source}
	err := s.tryUpload(ctx, u, source)
	if !errors.Is(err, errNoRename) || u.options.Exclusive {
		return err
	}
	s.renames.note(u.key, false)
	seeker, canRewind := u.source.(io.Seeker)
	if !canRewind {
		return err
	}
	if _, err := seeker.Seek(-source.count.Load(), io.SeekCurrent); err != nil {
		return err
	}
	return s.tryUpload(ctx, u, &countingReader{Reader: u.source})
}

// tryUpload uploads once, and takes away what a failure leaves.
func (s *server) tryUpload(ctx context.Context, u upload, source *countingReader) error {
	var written string // the key that the content goes to
	uploading, content := remote.NewContent(ctx, source, u.size)
	err := content.Finish(s.sessions.use(uploading, func(c Session) error {
		folderErr, err := prepareKey(c, u)
		if err != nil {
			return err
		}
		written, err = s.chooseKey(c, u)
		if err != nil {
			return err
		}
		s.leftovers.sweep(c, u.key)
		if written == u.key && u.options.Mode != nil {
			u.options.Mode = new(*u.options.Mode | 0o200) // or else nothing could replace it
		}
		err = c.Write(written, content, u.size, u.options)
		if IsMissingOrHidden(err) {
			return cmp.Or(folderErr, err)
		}
		if err == nil && written != u.key {
			err = s.publish(uploading, c, written, u.key, u.options.Exclusive)
		}
		if err != nil {
			return err
		}
		return syncFolder(c, path.Dir(u.key))
	}))
	// Under its final name, a file that the server would not open is still the old one.
	isUntouched := written == "" || (written == u.key && source.count.Load() == 0)
	if err != nil && !isUntouched && s.discard(ctx, written) != nil {
		s.leftovers.forget(path.Dir(written))
	}
	return err
}

// prepareKey makes the folders above a key, and refuses before the upload what
// the rename would refuse after it. A folder that could not be made may be
// there unseen, so folderErr matters only if the upload fails too.
func prepareKey(c Session, u upload) (folderErr, err error) {
	found, err := c.Stat(u.key)
	switch {
	case err == nil && found.Mode.IsDir():
		return nil, remote.Mark(fs.ErrExist, "a folder has that name")
	case err == nil && u.options.Exclusive:
		return nil, remote.ErrExists
	case !IsMissingOrHidden(err):
		return nil, err
	case errors.Is(err, fs.ErrPermission) && u.options.Exclusive:
		return nil, fmt.Errorf("cannot tell whether the name is free: %w", err)
	}
	err = makeFolders(c, path.Dir(u.key), u.options.FolderModes)
	if IsMissingOrHidden(err) {
		return err, nil
	}
	return nil, err
}

// chooseKey returns a temporary key to write to, or the final one where that cannot be renamed.
func (s *server) chooseKey(c Session, u upload) (string, error) {
	if s.mayRename(c, u.key) {
		return temporaryKey(u.key), nil
	}
	if u.options.Exclusive {
		return "", errNoRename
	}
	s.warnOfNoRename.Do(func() {
		slog.Warn("the server forbids renaming, so files show there before they are whole", "folder", s.URL(path.Dir(u.key)))
	})
	return u.key, nil
}

func (s *server) mayRename(c Session, key string) bool {
	return s.protocol.AlwaysRenames || s.renames.allow(c, key)
}

func (s *server) publish(ctx context.Context, c Session, temporary, key string, exclusive bool) error {
	if !exclusive {
		return publishOver(c, temporary, key)
	}
	release, err := remote.Claim(ctx, s.URL(key))
	if err != nil {
		return err
	}
	defer release()
	return publishNew(c, temporary, key)
}

func (s *server) discard(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return s.sessions.use(ctx, func(c Session) error { return c.Remove(key) })
}

type countingReader struct {
	io.Reader
	count atomic.Int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	r.count.Add(int64(count))
	return count, err
}
