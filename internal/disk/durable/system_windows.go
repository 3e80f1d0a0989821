package durable

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// Space returns the free and the total bytes of a path's file system. A total of 0 says that they are unknown.
func Space(path string) (free, total int64) {
	name, err := windows.UTF16PtrFromString(path)
	var available, size uint64
	if err != nil || windows.GetDiskFreeSpaceEx(name, &available, &size, nil) != nil {
		return 0, 0
	}
	return int64(available), int64(size)
}

// SetModTime sets a file's modification time, unless that is zero.
func SetModTime(path string, modified time.Time) error {
	return os.Chtimes(path, time.Time{}, modified)
}
