package filechange

import (
	"io/fs"
	"syscall"
	"time"
)

// Time returns when a file's content or attributes last changed.
func Time(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
