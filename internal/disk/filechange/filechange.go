// Package filechange compares two looks at a name on the local disk, to tell whether
// it still holds the same file with the same content.
package filechange

import (
	"io/fs"
	"os"
)

// Kind says how a file differs from what it was.
type Kind int

// The kinds of change, from the least to the greatest.
const (
	None Kind = iota
	// Touched says that only the change time is new. A chmod or another hard link does
	// that, and so does a writer that sets the modification time back.
	Touched
	Written  // the modification time is new
	Resized  // the size is new
	Replaced // another file has the name
)

// Between returns the greatest change from one look to a later one.
func Between(before, now fs.FileInfo) Kind {
	switch {
	case !os.SameFile(before, now):
		return Replaced
	case before.Size() != now.Size():
		return Resized
	case !before.ModTime().Equal(now.ModTime()):
		return Written
	case !Time(before).Equal(Time(now)):
		return Touched
	}
	return None
}
