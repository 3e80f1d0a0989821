//go:build !linux && !darwin

package filechange

import (
	"io/fs"
	"time"
)

// Time returns when a file last changed. This system tells only the modification time.
func Time(info fs.FileInfo) time.Time { return info.ModTime() }
