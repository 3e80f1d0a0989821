//go:build !unix

package folder

import "io/fs"

// ownerOf takes every file for our own, where files inherit their folder's rights.
func ownerOf(fs.FileInfo) owner { return self }

// deviceOf is the same for all paths: a drive that is away has no folder beneath it.
func deviceOf(string) uint64 { return 0 }
