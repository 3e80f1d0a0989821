package store

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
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
	return o.Shallow || (o.Prune != nil && o.Prune(folder))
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

// CompareNames is the order in which a walk takes the names of a folder. Numbers go by
// their value, so that part-10 follows part-9.
func CompareNames(a, b string) int {
	restA := a
	restB := b
	for restA != "" && restB != "" {
		numberA := leadingDigits(restA)
		numberB := leadingDigits(restB)
		if numberA == "" || numberB == "" {
			if restA[0] != restB[0] {
				return cmp.Compare(restA[0], restB[0])
			}
			restA = restA[1:]
			restB = restB[1:]
		} else {
			valueA := strings.TrimLeft(numberA, "0")
			valueB := strings.TrimLeft(numberB, "0")
			if order := cmp.Or(cmp.Compare(len(valueA), len(valueB)), strings.Compare(valueA, valueB)); order != 0 {
				return order
			}
			restA = restA[len(numberA):]
			restB = restB[len(numberB):]
		}
		if (restA == "") != (restB == "") {
			return cmp.Compare(len(restA), len(restB))
		}
	}
	return strings.Compare(a, b)
}

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end]
}
