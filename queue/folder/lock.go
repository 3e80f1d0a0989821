package folder

import (
	"fmt"
	"os"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/queue"
)

// activate makes sure that the folder is there and that this consumer holds its lock. A folder
// that can only be read needs none, since no consumer takes a piece from another.
func (c *consumer) activate() error {
	if !c.isAttached() {
		if err := c.attach(c.admitUnmarked); err != nil {
			return err
		}
		c.checkRights()
	}
	if c.token != "" || (c.lock != nil && c.holdsMarker()) {
		return nil
	}
	c.unlock() // it guards a file that is no longer the marker
	if c.isReadOnly() {
		return nil
	}
	if c.lacksMarker() {
		err := c.mark()
		if durable.IsFull(err) { // only taking pieces makes room for it
			return nil
		}
		if err != nil {
			return c.explainUnusable(err)
		}
	}
	// NFS grants an exclusive lock only on a file that is open for writing.
	lock := flock.New(c.markerPath(), flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if isRefusal(err) {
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

// admitUnmarked admits a folder that has taken the queue's place, such as one that pieces
// were copied to by hand.
func (c *consumer) admitUnmarked(at site) error {
	isAnotherDisk := at.isAtTop() || c.isReadOnly()
	if c.token != "" || !isAnotherDisk || !isFolder(c.path) {
		return c.refuse(at)
	}
	return nil
}

// checkRights finds out whether the folder that was just opened can only be read.
func (c *consumer) checkRights() {
	if c.token == "" {
		c.refusal = refusal(c.root)
		c.disk.isReadOnly.Store(c.isReadOnly())
	}
}

func (c *consumer) isReadOnly() bool { return c.refusal != nil }

func (c *consumer) unlock() {
	if c.lock != nil {
		_ = c.lock.Close() // nothing was written
		c.lock = nil
	}
}

// holdsMarker reports whether the locked file is still the folder's marker.
func (c *consumer) holdsMarker() bool {
	locked, lockedErr := c.lock.Stat()
	marker, markerErr := os.Stat(c.markerPath())
	return lockedErr == nil && markerErr == nil && os.SameFile(locked, marker)
}
