package aggregator

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

var errNotAFile = errors.New("is not a regular file")

// target is the folder that files land in. All that changes it goes through root,
// which no symlink can lead out of.
type target struct {
	path string // without symlinks
	root *os.Root
	// resolved maps folders to where they really are, for the length of a round.
	resolved map[string]string
}

func openTarget(root string) (*target, error) {
	real, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	t := &target{path: real, resolved: map[string]string{}}
	if t.root, err = os.OpenRoot(real); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *target) close() error { return t.root.Close() }

// resolve follows the symlinks among a clean name's folders, and refuses those that
// lead out of the root or into its state.
func (t *target) resolve(name string, isFolder bool) (string, error) {
	folder := path.Dir(name)
	base := path.Base(name)
	if isFolder {
		folder = name
		base = ""
	}
	real, err := t.resolveFolder(folder)
	if err != nil {
		return "", markNameFault(err)
	}
	real = path.Join(real, base)
	if real != name && real != "." {
		if _, err := targetname.Clean(real); err != nil {
			return "", fault.Errorf(fault.BadName, "the name %q leads through a symlink to outside the receiver's root, or into %s", name, StateFolder)
		}
	}
	return real, nil
}

func (t *target) resolveFolder(folder string) (string, error) {
	if real, found := t.resolved[folder]; found || folder == "." {
		return path.Clean(real), nil
	}
	parent, err := t.resolveFolder(path.Dir(folder))
	if err != nil {
		return "", err
	}
	real := path.Join(parent, path.Base(folder))
	full := filepath.Join(t.path, real)
	if info, err := os.Lstat(full); err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		if full, err = filepath.EvalSymlinks(full); err == nil {
			real, err = filepath.Rel(t.path, full)
		}
		if err != nil {
			return "", fault.Errorf(fault.BadName, "%q is a symlink that leads nowhere inside the receiver's root", folder)
		}
	}
	t.resolved[folder] = filepath.ToSlash(real)
	return t.resolved[folder], nil
}

// Inspect says what a resolved name holds.
func (t *target) Inspect(_ context.Context, name string) (Stored, error) {
	info, err := os.Lstat(filepath.Join(t.path, name))
	switch {
	case err != nil:
		return Stored{}, markNameFault(err)
	case !info.Mode().IsRegular():
		return Stored{}, fault.Errorf(fault.NotAFile, "the target %q %w, but a folder, a symlink or the like: move it away, then retry the transfer", name, errNotAFile)
	}
	return Stored{Size: info.Size(), ModTime: info.ModTime(), Mode: info.Mode(), Version: local.Version(info)}, nil
}

// Open reads what a resolved name holds.
func (t *target) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// markNameFault makes a fault of an error that concerns the name of a file, and not the disk.
func markNameFault(err error) error {
	for _, cause := range []error{
		fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.ENOTEMPTY, syscall.EEXIST, syscall.ENAMETOOLONG,
		syscall.EINVAL, syscall.EILSEQ, syscall.ELOOP, syscall.EMLINK, syscall.EFBIG,
	} {
		if errors.Is(err, cause) {
			return fault.Errorf(fault.BadName, "it cannot land under its name: %w", err)
		}
	}
	if errors.Is(err, syscall.EXDEV) {
		return fault.Errorf(fault.BadName, "its folder is on another file system than the receiver's root, so it cannot land atomically: %w", err)
	}
	return err
}

func (t *transfer) folder() string {
	if t.Head.IsFolder() {
		return t.Plan.Name
	}
	return path.Dir(t.Plan.Name)
}
