//go:build unix

package durable

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Space returns the free and the total bytes of a path's file system. A total of 0 says that they are unknown.
func Space(path string) (free, total int64) {
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil {
		return 0, 0
	}
	blockSize := uint64(info.Bsize)
	return int64(info.Bavail * blockSize), int64(info.Blocks * blockSize)
}

// SetModTime sets a file's modification time, unless that is zero. Unlike os.Chtimes,
// it takes the years before 1678 and after 2262.
func SetModTime(path string, modified time.Time) error {
	if modified.IsZero() {
		return nil
	}
	accessed := unix.NsecToTimespec(time.Now().UnixNano())
	wanted, err := unix.TimeToTimespec(modified)
	if err == nil {
		err = unix.UtimesNano(path, []unix.Timespec{accessed, wanted})
	}
	return os.NewSyscallError("utimensat", err)
}
