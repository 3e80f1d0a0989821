package control

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

// propertiesFormat is Java's, with the keys checksum, count and filesize.
type propertiesFormat struct{}

var errNotText = errors.New("it is not text: save it as UTF-8")

func (propertiesFormat) recognizes(text string) bool { return !strings.Contains(text, "\x00") }

// A line that looks as if it set one of the three keys.
var keyLine = regexp.MustCompile(`(?im)^[\pZ\t\f\x{feff}"']*(checksum|count|filesize)[\pZ\t\f"']*[=:;,]`)

func (propertiesFormat) read(text, _ string) (*Expected, error) {
	expected := &Expected{}
	// Entry by entry, since the parser keeps only the last of a repeated key, and
	// fails on a Windows path under a key that is of no interest here.
	for _, entry := range entryShape.FindAllString(text, -1) {
		key, value, err := parseEntry(entry)
		if err != nil {
			return nil, err
		}
		if err := expected.set(key, value); err != nil {
			return nil, err
		}
	}
	if *expected == (Expected{}) {
		return nil, errors.New("it has none of the keys checksum, count and filesize: add a line such as count=120")
	}
	return expected, nil
}

// entryShape is a comment, or a line with those that a final backslash joins to it.
var entryShape = regexp.MustCompile(`(?m)^[ \t]*[#!].*|(?:[^\\\n]|\\(?s:.)?)+`)

// parseEntry returns the key in lower case. It refuses an entry that hides one
// of the three keys, as that check would be skipped without a word.
func parseEntry(entry string) (key, value string, err error) {
	// Expansion would read the environment.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if values, err := loader.LoadBytes([]byte(entry)); err == nil {
		for name, text := range values.Map() {
			key = strings.ToLower(unwrap(name))
			value = unwrap(text)
		}
	}
	for _, match := range keyLine.FindAllStringSubmatch(entry, -1) {
		if meant := strings.ToLower(match[1]); meant != key {
			return "", "", fmt.Errorf("cannot read %.80q: write %s=VALUE, and end the line above it without a backslash", entry, meant)
		}
	}
	return key, value, nil
}

func unwrap(text string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(text), "\"'\ufeff"))
}

func (e *Expected) set(key, value string) error {
	switch key {
	case "checksum":
		digest, _, _ := strings.Cut(value, " ") // checksum=$(md5sum FILE) adds the name
		return e.setChecksum(digest)
	case "count":
		return setNumber(&e.count, key, value)
	case "filesize":
		return setNumber(&e.size, key, value)
	}
	return nil
}

var wholeNumber = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(,\d{3})+)$`)

func setNumber(field **int64, key, value string) error {
	number, err := strconv.ParseInt(strings.ReplaceAll(value, ",", ""), 10, 64)
	if err != nil || !wholeNumber.MatchString(value) {
		return fmt.Errorf("%s is %.40q, which is not a whole number: write digits only", key, value)
	}
	if *field != nil && **field != number {
		return fmt.Errorf("it gives %s twice, as %d and %d: keep one", key, **field, number)
	}
	*field = &number
	return nil
}
