package store

import (
	"errors"
	"io/fs"
)

// WalkOptions narrow a walk.
type WalkOptions struct {
	Shallow        bool // stay out of sub-folders
	FollowSymlinks bool
	// Prune, if set, names folders to stay out of.
	Prune func(key string) bool
}

// StaysOutOf reports whether the walk leaves out a folder below its top.
func (o WalkOptions) StaysOutOf(folder string) bool {
	return o.Shallow || o.Prune != nil && o.Prune(folder)
}

// ErrSymlinkLoop is what Walk reports for a link that it would follow for ever.
var ErrSymlinkLoop = errors.New("it is a symlink loop: it leads to a folder that contains it")

// SkippedError is what Walk reports for a symlink or special file that it
// passes over on purpose.
type SkippedError struct{ Kind string }

func (e *SkippedError) Error() string { return "it is " + e.Kind }

// Unusable returns a *SkippedError for what is neither a file nor a folder.
func Unusable(mode fs.FileMode) error {
	switch {
	case mode.IsRegular() || mode.IsDir():
		return nil
	case mode&fs.ModeSymlink != 0:
		return &SkippedError{Kind: "a symlink"}
	case mode&fs.ModeNamedPipe != 0:
		return &SkippedError{Kind: "a FIFO (named pipe)"}
	case mode&fs.ModeSocket != 0:
		return &SkippedError{Kind: "a socket"}
	}
	return &SkippedError{Kind: "a device or other special file"}
}
