package durable

import (
	"io/fs"
	"os"
	"runtime"
)

// PrivateMode returns the mode for a file of state, events or rejects in a folder.
// It is closed to others, and open to the group only if that may write to the folder,
// as when a service shares it with its operators.
func PrivateMode(folder string) fs.FileMode {
	if info, err := os.Stat(folder); err == nil && info.Mode()&0o020 != 0 {
		return 0o660
	}
	return 0o600
}

// PrivateFolderMode is PrivateMode for a folder in a folder.
func PrivateFolderMode(parent string) fs.FileMode {
	mode := PrivateMode(parent)
	enter := (mode & 0o440) >> 2 // whoever may read may also enter
	return mode | enter
}

// Narrow takes from a file or a folder the permissions that limit lacks.
// Windows has none to take.
func Narrow(path string, limit fs.FileMode) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm()&^limit == 0 || runtime.GOOS == "windows" {
		return err
	}
	return os.Chmod(path, info.Mode()&^(fs.ModePerm&^limit))
}
