package expression

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A comma only groups thousands, so that 1,5MB is refused and not read as 15MB.
var sizeShape = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(,\d{3})+)(\s*b?|(\.\d+)?\s*[kmgtp]i?b?)$`)

// ParseSize reads a number of bytes: 1000, 10 MB, 4MiB or ${10 * MB}. Units
// ignore case; MB is 1000 * 1000 and MiB is 1024 * 1024.
func ParseSize(text string) (int64, error) {
	template, err := CompileTemplate(text)
	if err != nil {
		return 0, err
	}
	literal, constant := template.Constant()
	if !constant {
		return 0, fmt.Errorf("%q must be one size for all files, such as ${10 * MB}", text)
	}
	if computed, err := strconv.ParseFloat(literal, 64); err == nil && literal != text && computed >= 1 {
		literal = strconv.FormatFloat(computed, 'f', 0, 64) // ${MB / 3} has a fraction
	}
	return parseLiteralSize(literal)
}

func parseLiteralSize(text string) (int64, error) {
	plain := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if !sizeShape.MatchString(plain) {
		return 0, fmt.Errorf("%q is not a number of bytes: write it like 1000, 1.5MB, 4MiB or ${10 * MB}", text)
	}
	size, err := humanize.ParseBigBytes(plain) // exact, where a float makes 4.1MB a byte short
	if err != nil || !size.IsInt64() {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return size.Int64(), nil
}

var perSecond = regexp.MustCompile(`(?i)\s*/\s*s(ec(ond)?)?\s*$`)

// ParseRate reads bytes a second: a size, with or without "/s".
func ParseRate(text string) (int64, error) {
	return ParseSize(perSecond.ReplaceAllString(text, ""))
}

var (
	octalMode = regexp.MustCompile(`^(?:0o)?0*([0-7]?[0-7]{3})$`)
	// ls marks a file that has an ACL or extended attributes with a final sign.
	symbolicMode = regexp.MustCompile(`^-?([r-][w-][xs-][r-][w-][xs-][r-][w-][xt-])[.+@]?$`)
)

// ParseMode reads permissions: 0444, 444, -r--r--r-- or r--r--r--.
func ParseMode(text string) (fs.FileMode, error) {
	var mode fs.FileMode
	plain := strings.ToLower(strings.TrimSpace(text))
	if match := octalMode.FindStringSubmatch(plain); match != nil {
		for _, digit := range match[1] {
			mode = mode<<3 | fs.FileMode(digit-'0')
		}
	} else if match := symbolicMode.FindStringSubmatch(plain); match != nil {
		for i, letter := range match[1] {
			if letter != '-' {
				mode |= 0o400 >> i
			}
		}
	} else {
		return 0, fmt.Errorf("%q is not a mode: write it like 0444 or -r--r--r--", text)
	}
	if mode != mode.Perm() || strings.ContainsAny(plain, "st") {
		return 0, fmt.Errorf("%q asks for setuid, setgid or sticky, which landed files never get: use a mode up to 0777", text)
	}
	return mode, nil
}
