// Package freename finds a name beside one that is taken: report.csv gives
// report-1.csv, then report-2.csv.
package freename

import (
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
)

// A longer ending is part of the stem, which may have to give way to the number.
const longestExtension = 64

// Find returns a numbered form of name that is not taken.
func Find(name string, isTaken func(string) (bool, error)) (string, error) {
	number, err := FreeNumber(name, isTaken)
	return Numbered(name, number), err
}

// FreeNumber returns the number for Find. It doubles and then halves its steps, so
// that thousands of earlier copies cost a few looks.
func FreeNumber(name string, isTaken func(string) (bool, error)) (int, error) {
	taken := 0
	free := 0
	for free != taken+1 {
		next := (taken + free) / 2
		if free == 0 {
			next = max(2*taken, 1)
		}
		found, err := isTaken(Numbered(name, next))
		switch {
		case err != nil:
			return 0, err
		case found:
			taken = next
		default:
			free = next
		}
	}
	return free, nil
}

// Numbered returns name with a number before its extension. It shortens a base name
// that would be too long for a disk.
func Numbered(name string, number int) string {
	folder, base := path.Split(name)
	extension := path.Ext(base)
	if extension == base || len(extension) > longestExtension {
		extension = ""
	}
	stem := strings.TrimSuffix(base, extension)
	ending := fmt.Sprintf("-%d%s", number, extension)
	room := targetname.MaxPartLength - len(ending)
	if len(stem) > room && len(base) <= targetname.MaxPartLength {
		for room > 1 && !utf8.RuneStart(stem[room]) {
			room--
		}
		stem = stem[:room]
	}
	return folder + stem + ending
}
