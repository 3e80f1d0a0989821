//go:build !slim

package bucket

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// name returns the name of a key's object, without a final slash.
func (b *bucket) name(key string) (string, error) {
	err := remote.CheckKey(key)
	switch {
	case err != nil:
		return "", err
	case !utf8.ValidString(key):
		return "", remote.Mark(fs.ErrInvalid, "its name is not UTF-8")
	case strings.ContainsFunc(key, unicode.IsControl):
		return "", remote.Mark(fs.ErrInvalid, "its name holds a control character")
	}
	return path.Clean(key)[1:], b.service.checkName(key[1:])
}

// rewritten is what gocloud.dev/blob would change in a name.
var rewritten = regexp.MustCompile(`\.\./|__0x[+-]?[[:xdigit:]]+__`)

// checkSimpleName has the rules that S3 and Google Cloud Storage share.
func checkSimpleName(name string) error {
	const longestName = 1024
	switch {
	case len(name) > longestName:
		return remote.Mark(fs.ErrInvalid, "its name is longer than %d bytes", longestName)
	case rewritten.MatchString(name):
		return remote.Mark(fs.ErrInvalid, "its name holds %q, which this driver cannot keep", rewritten.FindString(name))
	}
	return nil
}
