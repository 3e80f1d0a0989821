package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/queue"
)

// activate makes sure that the folder is there and that this consumer holds its lock.
func (c *consumer) activate() error {
	if err := c.reattach(); err != nil || c.token != "" {
		return err
	}
	if c.lock != nil {
		if c.holdsMarker() {
			return nil
		}
		_ = c.lock.Close() // it guards a file that is no longer the marker
		c.lock = nil
	}
	if c.checkMarker() != nil { // somebody has tidied it away
		if err := c.mark(); err != nil {
			return fmt.Errorf("marking the queue folder: %w", err)
		}
	}
	// NFS grants an exclusive lock only on a file that is open for writing.
	lock := flock.New(c.markerPath(), flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if errors.Is(err, fs.ErrPermission) {
		lock = flock.New(c.markerPath(), flock.SetFlag(os.O_RDONLY))
		locked, err = lock.TryLock()
	}
	switch {
	case err != nil:
		return fmt.Errorf("locking the queue folder: %w", err)
	case !locked && c.options.Patient:
		return fmt.Errorf("%w, so this one is a standby", queue.ErrBusy)
	case !locked:
		return fmt.Errorf("%s: %w", c.path, queue.ErrBusy)
	}
	c.lock = lock
	return nil
}

// holdsMarker reports whether the locked file is still the folder's marker.
func (c *consumer) holdsMarker() bool {
	locked, lockedErr := c.lock.Stat()
	marker, markerErr := os.Stat(c.markerPath())
	return lockedErr == nil && markerErr == nil && os.SameFile(locked, marker)
}
