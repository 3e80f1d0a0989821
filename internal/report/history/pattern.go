package history

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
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
	// The plain parts and the ending rule out most names, at a tenth of the cost of matching.
	plain := wildcard.Split(pattern, -1)
	end := endingOf(pattern)
	matches := func(line string) bool {
		for name := range strings.SplitSeq(line, nameSeparator) {
			if !containsAll(name, plain) || !end.matches(name) {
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

// ending is what follows a pattern's last *. It stands for a fixed number of characters.
type ending struct {
	pattern string
	length  int
}

func endingOf(pattern string) ending {
	start := 0
	for _, at := range wildcard.FindAllStringIndex(pattern, -1) {
		if pattern[at[0]] == '*' {
			start = at[1]
		}
	}
	return ending{pattern[start:], utf8.RuneCountInString(wildcard.ReplaceAllString(pattern[start:], "?"))}
}

func (e ending) matches(name string) bool {
	start := len(name)
	for range e.length {
		_, size := utf8.DecodeLastRuneInString(name[:start])
		start -= size
	}
	isMatch, _ := path.Match(e.pattern, name[start:])
	return isMatch
}
