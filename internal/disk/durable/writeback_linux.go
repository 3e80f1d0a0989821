package durable

import (
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting has the disk begin on a stretch of a file, so that a later sync waits less. It promises nothing.
func StartWriting(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // the sync reports errors
}
