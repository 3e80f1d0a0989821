package expression

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// streamSetsFunctions are named with an underscore for the colon, which expr cannot parse.
var streamSetsFunctions = map[string]any{
	"record_exists":    func(value any) bool { return value != "" },
	"record_orDefault": orDefault,

	"str_concat":        concat,
	"str_contains":      strings.Contains,
	"str_startsWith":    strings.HasPrefix,
	"str_endsWith":      strings.HasSuffix,
	"str_toUpper":       strings.ToUpper,
	"str_toLower":       strings.ToLower,
	"str_trim":          strings.TrimSpace,
	"str_replace":       strings.ReplaceAll,
	"str_split":         strings.Split,
	"str_length":        utf8.RuneCountInString,
	"str_replaceAll":    regexReplace,
	"str_regExCapture":  regexCapture,
	"str_matches":       matchesWhole,
	"str_substring":     substring,
	"str_truncate":      func(text string, length int) (string, error) { return substring(text, 0, length) },
	"str_indexOf":       func(text, part string) int { return inCharacters(text, strings.Index(text, part)) },
	"str_lastIndexOf":   func(text, part string) int { return inCharacters(text, strings.LastIndex(text, part)) },
	"str_isNullOrEmpty": func(value any) bool { return value == nil || value == "" },

	"file_fileName":        baseName,
	"file_fileExtension":   extension,
	"file_parentPath":      dirName,
	"file_removeExtension": withoutExtension,
	"file_pathElement":     pathElement,

	"time_extractStringFromDate":   formatDate,
	"time_extractStringFromDateTZ": formatDateIn,
	"time_extractDateFromString":   parseDate,
	"time_millisecondsToDateTime":  func(milliseconds int) time.Time { return time.UnixMilli(int64(milliseconds)) },
	"time_dateTimeToMilliseconds":  func(t time.Time) int { return int(t.UnixMilli()) },
}

// clockFunctions are those whose value changes by itself.
var clockFunctions = map[string]any{
	"time_now": time.Now,
	"YYYY":     clock("2006"),
	"YY":       clock("06"),
	"MM":       clock("01"),
	"DD":       clock("02"),
	"hh":       clock("15"),
	"mm":       clock("04"),
	"ss":       clock("05"),
}

func clock(layout string) func() string {
	return func() string { return time.Now().Format(layout) }
}

func orDefault(value, fallback any) any {
	if value == "" {
		return fallback
	}
	return value
}

func concat(values ...any) (string, error) {
	var joined strings.Builder
	for _, value := range values {
		text, err := asText(value)
		if err != nil {
			return "", err
		}
		joined.WriteString(text)
	}
	return joined.String(), nil
}

func anchored(pattern string) string { return `^(?:` + pattern + `)$` }

func matchesWhole(text, pattern string) (bool, error) {
	regex, err := regexFor(anchored(pattern))
	if err != nil {
		return false, err
	}
	return regex.MatchString(text), nil
}

// substring counts characters, and stops at the end of the text.
func substring(text string, begin, end int) (string, error) {
	if begin < 0 || end < begin {
		return "", fmt.Errorf("%q has no characters from %d to %d", text, begin, end)
	}
	characters := strings.Split(text, "")
	return strings.Join(characters[min(begin, len(characters)):min(end, len(characters))], ""), nil
}

func inCharacters(text string, index int) int {
	if index < 0 {
		return index
	}
	return utf8.RuneCountInString(text[:index])
}

// pathElement counts from 0 at the left, or from -1 at the right.
func pathElement(path string, index int) (string, error) {
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	if index < -len(elements) || index >= len(elements) {
		return "", fmt.Errorf("%q has no element %d", path, index)
	}
	return elements[(index+len(elements))%len(elements)], nil
}

func formatDateIn(t time.Time, zone, pattern string) (string, error) {
	location, err := zoneFor(zone)
	if err != nil {
		return "", err
	}
	return formatDate(t.In(location), pattern)
}
