//go:build !unix

package folder

import "io/fs"

// ownerOf takes every file for our own, where files inherit their folder's rights.
func ownerOf(fs.FileInfo) owner { return self }
