package follow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// ErrNotYet says that the agent has not made its state folder, or that another process has the file.
var ErrNotYet = errors.New("the state is not free yet")

const (
	version    = 1
	lockSuffix = ".lock"
)

type stored[State any] struct {
	Version int    `json:"version"`
	State   *State `json:"state"`
}

// File keeps a reader's state as JSON. One process at a time may change it.
type File[State any] struct {
	Path string

	lock  *flock.Flock
	saved []byte
}

// Load returns the state, or nil if there is none.
func (f *File[State]) Load() (*State, error) {
	text, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var content stored[State]
	err = json.Unmarshal(text, &content)
	switch {
	case content.Version > version:
		return nil, fmt.Errorf("a newer Piecewise wrote %s: upgrade this one", f.Path)
	case err != nil || content.State == nil:
		return nil, fmt.Errorf("%s is damaged: remove it, and a new one is begun from now", f.Path)
	}
	f.saved = text
	return content.State, nil
}

// Claim locks the file until Release, and loads it. It creates no folder, whose mount may be away.
func (f *File[State]) Claim() (*State, error) {
	if f.lock == nil {
		mode := durable.PrivateMode(filepath.Dir(f.Path))
		f.lock = flock.New(f.Path+lockSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(mode))
	}
	isLocked, err := f.lock.TryLock()
	switch {
	case isLocked:
		return f.Load()
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return nil, ErrNotYet
	}
	return nil, err
}

// Save puts the state on stable storage, if it has changed.
func (f *File[State]) Save(state *State) error {
	text, err := json.Marshal(stored[State]{Version: version, State: state})
	if err != nil || bytes.Equal(text, f.saved) {
		return err
	}
	if err := WritePrivate(f.Path, text, false); err != nil {
		return err
	}
	f.saved = text
	return nil
}

// Release lets another process claim the file.
func (f *File[State]) Release() {
	if f.lock != nil {
		_ = f.lock.Close() // the process's end would release it too
	}
}

// Remove deletes a reader's file, unless a running process has it.
func Remove(path string) error {
	if _, err := os.Stat(path); err != nil {
		return nil //nolint:nilerr // there is none, or the agent reports that its folder cannot be read
	}
	lock := flock.New(path + lockSuffix)
	defer lock.Close()
	isLocked, err := lock.TryLock()
	if !isLocked {
		return err
	}
	return os.Remove(path)
}

// WritePrivate writes a small file of state that others cannot read. If exclusive, it fails with
// fs.ErrExist in place of replacing one.
func WritePrivate(path string, content []byte, exclusive bool) error {
	mode := durable.PrivateMode(filepath.Dir(path))
	return durable.WriteFile(path, durable.FileOptions{Mode: &mode, Exclusive: exclusive}, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}
