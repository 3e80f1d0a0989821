package fileserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// timeStep is how long a file's time can stay the same while it is written to:
// the protocols' one second, and a little for the coarse clock of a file system.
const timeStep = time.Second + 20*time.Millisecond

// FileObject describes a file by its size and time, which are all that these protocols tell.
func FileObject(size int64, modified time.Time) store.Object {
	return store.Object{Size: size, ModTime: modified, Version: fmt.Sprintf("%d@%d", size, modified.Unix())}
}

// lacksTime reports whether a file has no modification time, so that only its content can
// show a rewrite at the same size. SFTP gives a missing time as the start of 1970.
func lacksTime(object store.Object) bool {
	hasTime := !object.ModTime.IsZero() && object.ModTime.Unix() != 0
	return object.Mode.IsRegular() && object.Size > 0 && !hasTime
}

// identify describes a key with a Version that a rewrite changes. It reads a file that has no time.
func identify(c Session, key string) (store.Object, error) {
	object, err := c.Stat(key)
	if err != nil || !lacksTime(object) {
		return object, err
	}
	content, err := c.Read(key, 0, object.Size)
	if err != nil {
		return object, err
	}
	digest, err := checksum.Default.Of(content)
	if closeErr := content.Close(); closeErr != nil {
		c.Close() // a reply to the broken transfer may be yet to come
		err = cmp.Or(err, closeErr)
	}
	object.Version = fmt.Sprintf("%d#%s", object.Size, digest)
	return object, err
}

func checkClosed(c Session, key string) error {
	leases, hasLeases := c.(LeaseSession)
	if !hasLeases {
		return errors.ErrUnsupported
	}
	isClosed, err := leases.IsClosed(key)
	if err == nil && !isClosed {
		return store.ErrLeased
	}
	return err
}

// unchanged fails unless a file is closed and is the listed version. It asks in that
// order, since a file's size and time are brought up to date only when it is closed.
func unchanged(c Session, object store.Object) error {
	if err := checkClosed(c, object.Key); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return remote.MarkGone(err)
	}
	found, err := identify(c, object.Key)
	return remote.Unchanged(object, found, err)
}

// seemsUnchanged is the check before a read. Of a file without a time it checks only the
// size, since the check after the read compares the content.
func seemsUnchanged(c Session, object store.Object) error {
	if !lacksTime(object) {
		return unchanged(c, object)
	}
	found, err := c.Stat(object.Key)
	if err == nil && found.Size != object.Size {
		return store.ErrChanged
	}
	return remote.MarkGone(err)
}

// awaitNextSecond holds back the read of a file that was written in this very
// second. From then on no write can leave its time, and so its Version, as it is.
func awaitNextSecond(ctx context.Context, object store.Object) error {
	age := time.Since(object.ModTime.Truncate(time.Second))
	if object.Size == 0 || age < 0 || age >= timeStep {
		return nil
	}
	return retry.Sleep(ctx, timeStep-age)
}
