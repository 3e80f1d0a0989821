package source

import (
	"context"
	"runtime"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// VersionIsProof reports whether the same Version means the same content. Elsewhere
// it is little more than a size and a time.
func (s *Selection) VersionIsProof(f File) bool {
	hasChangeTime := s.hasPath(f) && runtime.GOOS != "windows"
	return f.IsFolder() || hasChangeTime || f.Facts["etag"] != ""
}

// WasMerelyTouched reports whether two versions of an object differ by no more than a chmod
// or a hard link does. The object is in f's store. Only the local disk can tell.
func (s *Selection) WasMerelyTouched(f File, before, now store.Object) bool {
	return s.hasPath(f) && local.IsSameFile(before.Version, now.Version)
}

// MayHaveGrown reports whether a file is larger than it was, and may be the same file.
func (s *Selection) MayHaveGrown(f File, before store.Object) bool {
	isReplaced := s.hasPath(f) && !local.HaveOneInode(before.Version, f.Version)
	return f.Size > before.Size && !isReplaced
}

// Refresh returns an object of f's store as it is now if it WasMerelyTouched, and else as it was.
func (s *Selection) Refresh(ctx context.Context, f File, object store.Object) store.Object {
	if now, err := s.Store(f).Stat(ctx, object.Key); err == nil && s.WasMerelyTouched(f, object, now) {
		return now
	}
	return object
}
