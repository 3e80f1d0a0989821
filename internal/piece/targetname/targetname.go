// Package targetname says which names a file may land under.
package targetname

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// StateFolder is the folder under a root that holds Piecewise's own state.
const StateFolder = ".piecewise"

const (
	// MaxLength limits a name, in bytes.
	MaxLength = 4096
	// MaxPartLength limits the bytes between two slashes.
	MaxPartLength = 255
)

// Clean returns a name without "./", doubled slashes or a final slash, if it
// stays inside a root and out of every receiver's state.
func Clean(name string) (string, error) {
	parts := strings.Split(filepath.ToSlash(name), "/")
	clean := path.Clean(strings.Join(parts, "/"))
	var problem string
	switch {
	case len(name) > MaxLength || slices.ContainsFunc(parts, func(part string) bool { return len(part) > MaxPartLength }):
		problem = fmt.Sprintf("is too long: the limit is %d bytes, and %d between slashes", MaxLength, MaxPartLength)
	case strings.ContainsRune(name, 0):
		problem = "holds a NUL byte"
	case path.IsAbs(clean):
		problem = "is an absolute path, which is outside the receiver's root"
	case slices.Contains(parts, ".."):
		problem = `holds "..", which can lead outside the receiver's root`
	case clean == ".":
		problem = "names no file"
	case slices.ContainsFunc(parts, isStateFolder):
		problem = "points into " + StateFolder + ", the receiver's own state"
	case !filepath.IsLocal(clean):
		problem = "is outside the receiver's root, or reserved on this system"
	default:
		return clean, nil
	}
	return "", fmt.Errorf("the name %.300q %s", name, problem)
}

// isStateFolder reports whether a name means StateFolder, in any spelling that Windows
// or a share takes for the same.
func isStateFolder(part string) bool {
	part, _, _ = strings.Cut(part, ":")
	part = strings.TrimRight(part, ". ")
	isShortName := len(part) == 8 && strings.EqualFold(part[:7], "piecew~")
	return isShortName || strings.EqualFold(part, StateFolder)
}
