//go:build !linux

package durable

import "os"

// StartWriting does nothing on this system.
func StartWriting(*os.File, int64, int64) {}
