package history

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

// ErrBadPattern says that a query's Name is no pattern.
var ErrBadPattern = errors.New(`it is no pattern: use *, ? and [a-z], and put \ before a [ or a \ that is part of the name`)

// wildcard finds what is not plain text in a pattern.
var wildcard = regexp.MustCompile(`(?s)[*?]|\\.|\[(\\.|[^\]])*\]`)

// CheckPattern reports what is wrong with a query's Name.
func CheckPattern(pattern string) error {
	_, err := named(pattern)
	return err
}

// exactly returns the pattern for one name.
func exactly(name string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(name)
}

func named(pattern string) ([]filter, error) {
	if pattern == "" {
		return nil, nil
	}
	pattern = fold(strings.Trim(pattern, "/"))
	if !strings.HasPrefix(pattern, "*") {
		pattern = "*" + slash + pattern
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, ErrBadPattern
	}
	// Looking for the plain parts rules out most names at a tenth of the cost of matching.
	plain := wildcard.Split(pattern, -1)
	end := plain[len(plain)-1]
	matches := func(line string) bool {
		for name := range strings.SplitSeq(line, nameSeparator) {
			if !strings.HasSuffix(name, end) || !containsAll(name, plain) {
				continue
			}
			if isMatch, _ := path.Match(pattern, name); isMatch { // the pattern was checked
				return true
			}
		}
		return false
	}
	return []filter{{field: nameField, needs: plain, matches: matches}}, nil
}
