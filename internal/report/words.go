package report

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size spells a number of bytes for people.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Count spells a number of things, such as "1 piece" or "2 pieces".
func Count(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// WithoutPath drops a file's name from the front of its error, for a message that names it anyway.
func WithoutPath(err error, name string) string {
	if failure, is := err.(*fs.PathError); is && failure.Path == name { //nolint:errorlint // a wrapper's words must stay
		return failure.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), name+": ")
}
