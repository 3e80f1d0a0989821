// Package locate turns what a user typed, a path or a URL, into a store and a key.
// It links only the driver of the local disk: a program adds others with Register.
package locate

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// Location is a file or a folder in a store. To name another one in the same
// store, copy it and set Key.
type Location struct {
	// Key is a clean absolute path with forward slashes, in every store: that of
	// s3://bucket/a/b/ is /a/b, and that of the bucket itself is /.
	Key     string
	address remote.Address
}

// IsURL reports whether text is meant as a URL, be it a good one or not.
func IsURL(text string) bool {
	_, isURL := redact.SplitURL(text)
	return isURL
}

// Parse checks a path or a URL without connecting. Its errors hold no
// credentials; text may, so callers must not print it.
func Parse(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("the path is empty")
	}
	if !IsURL(text) {
		absolute, err := filepath.Abs(text)
		return Location{Key: filepath.ToSlash(absolute)}, err
	}
	address, key, err := remote.Parse(text)
	if err != nil {
		return Location{}, err
	}
	if _, err := driverFor(address.Scheme); err != nil {
		return Location{}, err
	}
	return Location{Key: key, address: address}, nil
}

// Open returns the store. It fails only for settings that no retry can mend,
// such as an unreadable key file: a store connects when it is first used, and
// again after it has lost its connection.
func (l Location) Open(ctx context.Context) (store.Store, error) {
	if l.isLocal() {
		return local.New(), nil
	}
	open, err := driverFor(l.address.Scheme)
	if err != nil {
		return nil, err
	}
	return open(ctx, l.address)
}

// String returns the path, or the URL with its options and without its password.
func (l Location) String() string {
	if l.isLocal() {
		return filepath.FromSlash(l.Key)
	}
	return l.address.FullURL(l.Key)
}

// Identity names a location in a remote store in one way, whatever its credentials and its timeout.
func (l Location) Identity() string { return l.address.Identity(l.Key) }

// isLocal reports whether the location is on this machine's file system.
func (l Location) isLocal() bool { return l.address.Scheme == "" }

// Features says what the store can do, without connecting.
func (l Location) Features() store.Features {
	if l.isLocal() {
		return local.New().Features()
	}
	return l.address.Features()
}

// SameStore reports whether equal keys in the two locations name the same file.
func (l Location) SameStore(other Location) bool { return l.address.SameStore(other.address) }

// Is reports whether two locations are one file or folder, even through symlinks.
func (l Location) Is(other Location) bool {
	return l.SameStore(other) && l.RealKey() == other.RealKey()
}

// Under returns where a location lies in a folder, even through symlinks. That is "" for the folder itself.
func (l Location) Under(folder Location) (relative string, found bool) {
	if !l.SameStore(folder) {
		return "", false
	}
	return store.Under(folder.RealKey(), l.RealKey())
}

// RealKey returns the Key. On the local disk it resolves the symlinks in as much of
// the path as exists.
func (l Location) RealKey() string {
	if !l.isLocal() || l.Key == "" {
		return l.Key
	}
	existing := filepath.FromSlash(l.Key)
	missing := ""
	for {
		resolved, err := filepath.EvalSymlinks(existing)
		if err == nil || filepath.Dir(existing) == existing {
			return filepath.ToSlash(filepath.Join(resolved, missing))
		}
		missing = filepath.Join(filepath.Base(existing), missing)
		existing = filepath.Dir(existing)
	}
}
