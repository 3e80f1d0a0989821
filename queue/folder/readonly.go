package folder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/queue"
)

// isRefusal reports whether a change has failed for want of a right, or on a read-only disk.
func isRefusal(err error) bool {
	const windowsWriteProtect = syscall.Errno(19)
	if runtime.GOOS == "windows" && errors.Is(err, windowsWriteProtect) {
		return true
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// refusal returns why a folder may not be changed, or nil. It tries, since modes, ACLs,
// capabilities and servers all have a say.
func refusal(root *os.Root) error {
	name := durable.TempName(rand.Text())
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = file.Close()      // it is empty
		_ = root.Remove(name) // a sweep takes what stays
	}
	if isRefusal(err) {
		return cause(err)
	}
	return nil
}

// cause strips an error of the name of a temporary file, which means nothing to people.
func cause(err error) error {
	if failure, is := errors.AsType[*fs.PathError](err); is {
		return failure.Err
	}
	return err
}

// kept has the pieces that were acknowledged and may not be removed. It holds a hash of each
// name, and one of the size and the time: another disk may use the name for another piece.
type kept map[uint64]uint64

var keptSeed = maphash.MakeSeed()

func versionOf(info fs.FileInfo) uint64 {
	return maphash.Comparable(keptSeed, [2]int64{info.Size(), info.ModTime().UnixNano()})
}

// has reports whether a listed file was delivered as it is, and if so notes that in present.
func (k kept) has(root *os.Root, name string, present kept) bool {
	key := maphash.String(keptSeed, name)
	version, found := k[key]
	if !found {
		return false
	}
	if info, err := root.Stat(name); err == nil && versionOf(info) != version {
		return false
	}
	present[key] = version
	return true
}

// keep passes over pieces from now on, and says so the first time.
func (c *consumer) keep(pieces map[string]fs.FileInfo, reason error) {
	for name, info := range pieces {
		c.kept[maphash.String(keptSeed, name)] = versionOf(info)
	}
	if len(pieces) > 0 && !c.hasSaidKept {
		c.hasSaidKept = true
		c.options.Log().Warn(fmt.Sprintf("%s cannot be changed (%v), so its pieces stay there after they are read", filepath.Join(c.path, c.folder()), reason))
	}
}

// explainPublishing adds the cure to a publisher's error. That no reply can go to a read-only
// queue is said once.
func (a address) explainPublishing(err error) error {
	if a.token == "" || !a.disk.isReadOnly.Load() || errors.Is(err, errClosed) {
		return a.explainReplies(err)
	}
	a.disk.sayNoReceipts.Do(func() {
		a.options.Log().Warn(fmt.Sprintf("receipts cannot go back through %s, which is read-only: a sender that waits for them keeps its sources", a.path))
	})
	return fmt.Errorf("%w: %w", queue.ErrReadOnly, err)
}
