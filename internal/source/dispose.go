package source

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/freename"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// Dispose deletes or archives a file that is safe elsewhere, and its control file,
// as the settings say. It fails with store.ErrChanged if the file is no longer what
// was read. Folders stay.
func (s *Selection) Dispose(ctx context.Context, f File) (archivedAs string, err error) {
	if s.settings.After == config.Keep || f.IsFolder() {
		return "", nil
	}
	if err := store.Unchanged(ctx, s.Store(f), f.Object); err != nil {
		return "", err
	}
	// The control file goes first: left by a crash, it would misjudge the next file
	// of this name. One whose name is fixed serves other files too, and stays.
	if f.Control != nil && strings.Contains(s.settings.ControlName, "$") {
		_, err := s.dispose(ctx, f, s.Refresh(ctx, f, *f.Control))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, store.ErrChanged) {
			return "", err
		}
	}
	return s.dispose(ctx, f, f.Object)
}

// WasMerelyTouched reports whether an object that is f, or lies beside it, may have a new
// version only through a chmod or a hard link. Only the local disk can tell.
func (s *Selection) WasMerelyTouched(f File, before, now store.Object) bool {
	return s.roots[f.Root].IsLocal() && local.IsSameFile(before, now)
}

// Refresh returns such an object as it is now if it was merely touched, and else as it was.
func (s *Selection) Refresh(ctx context.Context, f File, object store.Object) store.Object {
	if now, err := s.Store(f).Stat(ctx, object.Key); err == nil && s.WasMerelyTouched(f, object, now) {
		return now
	}
	return object
}

// dispose takes an object that lies beside f, or is f.
func (s *Selection) dispose(ctx context.Context, f File, object store.Object) (string, error) {
	if s.archive == nil {
		return "", s.Store(f).Remove(ctx, object)
	}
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
		if err = s.move(ctx, f, object, key); !errors.Is(err, fs.ErrExist) {
			return s.archive.store.URL(key), err
		}
		if overtaken, _ := isTaken(key); !overtaken {
			return "", err
		}
	}
}

func (s *Selection) move(ctx context.Context, f File, object store.Object, key string) error {
	if s.roots[f.Root].IsLocal() && s.archive.IsLocal() {
		if err := local.Move(ctx, object, key); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	content, err := s.Store(f).Open(ctx, object, 0)
	if err != nil {
		return err
	}
	options := store.PutOptions{Exclusive: true, ModTime: object.ModTime}
	if object.Mode.Perm() != 0 {
		options.Mode = new(object.Mode.Perm())
	}
	err = s.archive.store.Put(ctx, key, content, object.Size, options)
	if err := errors.Join(err, content.Close()); err != nil {
		return err
	}
	return s.Store(f).Remove(ctx, object)
}
