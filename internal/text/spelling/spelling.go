// Package spelling finds the flag or key that somebody meant.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxTypos  = 2
	maxLength = 100 // bounds the work; no name is this long
)

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "")

func plain(name string) string {
	return punctuation.Replace(strings.ToLower(name[:min(len(name), maxLength)]))
}

// Nearest returns the name that is closest to what was typed, or "" if none is close.
// isSame says that the two differ only in letter case, dashes, underscores and spaces.
func Nearest(typed string, names []string) (nearest string, isSame bool) {
	fewest := maxTypos + 1
	for _, name := range names {
		if typos := levenshtein.ComputeDistance(plain(typed), plain(name)); typos < min(fewest, len(name)) {
			nearest = name
			fewest = typos
		}
	}
	return nearest, fewest == 0
}
