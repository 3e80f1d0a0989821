// Package textfile reads the small text files that people write, such as passwords,
// keys and control files. An editor may start one with a byte order mark, and on
// Windows may save it as UTF-16.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops a byte order mark, and turns UTF-16 that has one into UTF-8.
// Text without a mark passes unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read returns a whole file, as NewReader gives it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(NewReader(file))
}

// ReadLines returns the lines of a file that are not blank, without their line ends.
func ReadLines(path string) ([]string, error) {
	content, err := Read(path)
	if err != nil {
		return nil, err
	}
	isLineEnd := func(r rune) bool { return r == '\r' || r == '\n' }
	isBlank := func(line string) bool { return strings.TrimSpace(line) == "" }
	return slices.DeleteFunc(strings.FieldsFunc(string(content), isLineEnd), isBlank), nil
}

// WithoutPath is for the error of a file that is to hold a secret. Its path may be the secret itself, by mistake.
func WithoutPath(err error) error {
	if pathError, has := errors.AsType[*fs.PathError](err); has {
		err = pathError.Err
	}
	return fmt.Errorf("%w: give the path of a file that holds the secret", err)
}
