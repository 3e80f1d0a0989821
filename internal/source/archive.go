package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/freename"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// archiver moves or copies an object, which is f or its control file, to a key in the archive.
type archiver func(ctx context.Context, f File, object store.Object, key string) error

// intoArchive puts an object under its relative path in the archive, with a number if
// that name is taken. It returns the URL.
func (s *Selection) intoArchive(ctx context.Context, f File, object store.Object, put archiver) (string, error) {
	wanted := path.Join(s.archive.Key, path.Dir(f.Relative), path.Base(object.Key))
	isTaken := func(key string) (bool, error) { return store.Exists(ctx, s.archive.store, key) }
	for {
		key := wanted
		taken, err := isTaken(key)
		if taken {
			key, err = freename.Find(wanted, isTaken)
		}
		if err != nil {
			return "", err
		}
		err = put(ctx, f, object, key)
		if !errors.Is(err, fs.ErrExist) {
			return s.archive.store.URL(key), err
		}
		if isTakenNow, _ := isTaken(key); !isTakenNow { // so something else is in the way
			return "", err
		}
	}
}

func (s *Selection) move(ctx context.Context, f File, object store.Object, key string) error {
	if s.hasPath(f) && s.archive.features.Paths {
		if err := local.Move(ctx, object, key, s.FolderModes(ctx, f)); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := s.copy(ctx, f, object, key); err != nil {
		return err
	}
	// A copy takes time, and unlike a rename it misses what is written later.
	if object.Key == f.Key && s.Writers(f) == durable.HasWriter {
		return ErrBeingWritten
	}
	return s.Store(f).Remove(ctx, object)
}

func (s *Selection) copy(ctx context.Context, f File, object store.Object, key string) error {
	content, err := s.Store(f).Open(ctx, object, 0)
	if err != nil {
		return err
	}
	options := store.PutOptions{Exclusive: true, ModTime: object.ModTime, FolderModes: s.FolderModes(ctx, f)}
	if object.Mode.Perm() != 0 {
		options.Mode = new(object.Mode.Perm())
	}
	return errors.Join(s.archive.store.Put(ctx, key, content, object.Size, options), content.Close())
}

// FindArchived returns a file's copy in an archive, which has its size and checksum. It
// tries the latest number first, and fails with fs.ErrNotExist if there is none.
func FindArchived(ctx context.Context, in store.Store, archive string, f File, algorithm checksum.Algorithm, sum string) (store.Object, error) {
	wanted := path.Join(archive, f.Relative)
	free, err := freename.FreeNumber(wanted, func(key string) (bool, error) { return store.Exists(ctx, in, key) })
	for number := free - 1; number >= 0 && err == nil; number-- {
		key := wanted
		if number > 0 {
			key = freename.Numbered(wanted, number)
		}
		object, statErr := in.Stat(ctx, key)
		if statErr != nil || object.Size != f.Size {
			continue
		}
		var found string
		found, err = checksumOf(ctx, in, object, algorithm)
		if err == nil && found == sum {
			return object, nil
		}
	}
	return store.Object{}, cmp.Or(err, fs.ErrNotExist)
}
