package expression

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ncruces/go-strftime"
)

// library is what every expression can name, beside expr's own functions.
var library = sync.OnceValue(func() map[string]any {
	all := map[string]any{
		"regexReplace": regexReplace,
		"regexCapture": regexCapture,
		"formatDate":   formatDate,
		"parseDate":    parseDate,
		"strftime":     func(t time.Time, pattern string) string { return strftime.Format(pattern, t) },
		"baseName":     baseName,
		"dirName":      dirName,
		"extension":    extension,
		"stem":         func(path string) string { return withoutExtension(baseName(path)) },
	}
	for name, bytes := range sizeConstants {
		all[name] = bytes
	}
	maps.Copy(all, streamSetsFunctions)
	maps.Copy(all, clockFunctions)
	return all
})

var sizeConstants = map[string]int{
	"KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12,
	"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40,
}

// literalRegexes holds only the regexes that stand in settings, so it cannot
// grow with the files.
var literalRegexes sync.Map

func keepRegex(pattern string) error {
	regex, err := regexp.Compile(pattern)
	if err == nil {
		literalRegexes.Store(pattern, regex)
	}
	return err
}

func regexFor(pattern string) (*regexp.Regexp, error) {
	if regex, kept := literalRegexes.Load(pattern); kept {
		return regex.(*regexp.Regexp), nil
	}
	return regexp.Compile(pattern)
}

var groupReference = regexp.MustCompile(`\$\$|\$\d+`)

func regexReplace(text, pattern, replacement string) (string, error) {
	regex, err := regexFor(pattern)
	if err != nil {
		return "", err
	}
	// Go would read $1_old as a group named 1_old.
	replacement = groupReference.ReplaceAllStringFunc(replacement, func(reference string) string {
		group, notNumber := strconv.Atoi(reference[1:])
		if notNumber != nil {
			return reference
		}
		if group > regex.NumSubexp() {
			err = missingGroup(pattern, group)
		}
		return "${" + strconv.Itoa(group) + "}"
	})
	return regex.ReplaceAllString(text, replacement), err
}

// regexCapture returns a group of the first match, or "" without a match.
func regexCapture(text, pattern string, group int) (string, error) {
	regex, err := regexFor(pattern)
	if err != nil {
		return "", err
	}
	if group < 0 || group > regex.NumSubexp() {
		return "", missingGroup(pattern, group)
	}
	if match := regex.FindStringSubmatch(text); match != nil {
		return match[group], nil
	}
	return "", nil
}

func missingGroup(pattern string, group int) error {
	return fmt.Errorf("the regex %s has no group %d", pattern, group)
}

// lastSeparator finds the last slash of either kind, since a path may come from another system.
func lastSeparator(path string) int { return strings.LastIndexAny(path, `/\`) }

func baseName(path string) string { return path[lastSeparator(path)+1:] }

func dirName(path string) string {
	switch end := lastSeparator(path); end {
	case -1:
		return "."
	case 0:
		return path[:1]
	default:
		return path[:end]
	}
}

// withoutExtension leaves a name such as .profile whole.
func withoutExtension(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot > lastSeparator(path)+1 {
		return path[:dot]
	}
	return path
}

func extension(path string) string {
	return strings.TrimPrefix(path[len(withoutExtension(path)):], ".")
}
