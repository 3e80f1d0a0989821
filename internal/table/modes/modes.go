// Package modes works out how open a table's files and folders may be.
package modes

import "io/fs"

// Limit returns the widest mode for a file with a source's rows: the source's own, without
// the group or the others if one of its folders shuts them out.
func Limit(source fs.FileMode, folders []fs.FileMode) fs.FileMode {
	entered := fs.FileMode(0o011)
	for _, folder := range folders {
		entered &= folder
	}
	return source.Perm()&ForReaders(entered<<2) | 0o600
}

// ForReaders returns every permission for the owner, and for the group and the others if
// limit lets them read.
func ForReaders(limit fs.FileMode) fs.FileMode {
	readers := limit & 0o044
	return 0o700 | readers | readers>>1 | readers>>2
}
