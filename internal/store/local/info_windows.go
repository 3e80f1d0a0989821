package local

import (
	"fmt"
	"io/fs"
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	nonBlocking    = 0
	errCrossDevice = windows.ERROR_NOT_SAME_DEVICE
)

// Version returns a text that changes whenever a file's content may have.
func Version(info fs.FileInfo) string {
	created := info.Sys().(*syscall.Win32FileAttributeData).CreationTime
	return fmt.Sprintf("%d:%d:%d", info.Size(), info.ModTime().UnixNano(), created.Nanoseconds())
}

func withoutChangeTime(version string) string { return version }

func owners(fs.FileInfo) (owner, group string) { return "", "" }
