package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/queue"
)

// single binds a key to a field through a parser.
func single[T any](key string, field *T, parse func(string) (T, error), fallback, help string) Setting {
	return Setting{Key: key, Default: fallback, Help: help, set: func(value string) (err error) {
		*field, err = parse(value)
		return err
	}}
}

// list binds a key that may be repeated.
func list[T any](key string, field *[]T, parse func(string) (T, error), help string) Setting {
	return Setting{Key: key, Form: List, Help: help, set: func(value string) error {
		parsed, err := parse(value)
		*field = append(*field, parsed)
		return err
	}}
}

func toggle(key string, field *bool, fallback, help string) Setting {
	setting := single(key, field, truth, fallback, help)
	setting.Form = Switch
	return setting
}

func verbatim(value string) (string, error) { return value, nil }

func trimmed(value string) (string, error) { return strings.TrimSpace(value), nil }

// checked keeps the text of a value that a parser accepts.
func checked[T any](parse func(string) (T, error)) func(string) (string, error) {
	return func(value string) (string, error) {
		_, err := parse(value)
		return value, err
	}
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		value = strings.ToLower(strings.TrimSpace(value))
		if slices.Contains(choices, value) {
			return value, nil
		}
		last := len(choices) - 1
		return "", fmt.Errorf("use %s or %s", strings.Join(choices[:last], ", "), choices[last])
	}
}

func truth(value string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("use true or false")
}

func number[T int | int64](value string) (T, error) {
	parsed, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil || parsed < 0 {
		return 0, errors.New("use a whole number, 0 or more")
	}
	return T(parsed), nil
}

func duration(value string) (time.Duration, error) {
	value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
	parsed, err := time.ParseDuration(value)
	if days, inDays := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); inDays == nil && strings.HasSuffix(value, "d") {
		parsed = time.Duration(days) * 24 * time.Hour
		err = nil
	}
	if err != nil || parsed < 0 {
		return 0, errors.New("use a time with its unit, such as 500ms, 30s, 10m, 12h or 7d")
	}
	return parsed, nil
}

// spell writes a default as a user would type it.
func spell(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

func positiveDuration(value string) (time.Duration, error) {
	parsed, err := duration(value)
	if err == nil && parsed == 0 {
		return 0, errors.New("it must be more than 0")
	}
	return parsed, err
}

func pattern(value string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(value)
	if err != nil && strings.HasPrefix(value, "*") {
		return nil, errors.New(`it is a regular expression, not a wildcard: for *.csv write \.csv$`)
	}
	return compiled, err
}

func algorithm(value string) (string, error) {
	parsed, err := checksum.Parse(strings.TrimSpace(value))
	return string(parsed), err
}

var template = checked(expression.CompileTemplate)

// placeholder matches what a shell or a template would have replaced. Left as it is, it
// would become the name of a folder or a queue.
var placeholder = regexp.MustCompile(`\$\{[^}]*\}|(^|/)\$[A-Z_]+(/|$)`)

// checkNoPlaceholder passes over the password of a URL, which may hold anything.
func checkNoPlaceholder(value string) error {
	if redact.IsURL(value) {
		value = value[strings.LastIndex(value, "@")+1:]
	}
	if placeholder.MatchString(value) {
		return errors.New("this variable was not replaced: in a config file write ${env:NAME}, and on a command line use no single quotes")
	}
	return nil
}

func queueAddress(value string) (string, error) {
	if err := checkNoPlaceholder(value); err != nil {
		return "", err
	}
	_, err := carrier.Open(value, queue.Options{})
	return value, err
}

func eventTarget(value string) (string, error) {
	switch strings.TrimSpace(value) {
	case "-":
		return "-", nil
	case "":
		return "", errors.New("it is empty: give a file, a queue, or - for standard output")
	}
	return queueAddress(value)
}

// location leaves a store's URL to its driver, which this package must not import.
func location(value string) (string, error) {
	if value == "" {
		return "", errors.New("it is empty: give a path or a URL")
	}
	return value, nil
}

// outputFolder is a location that is made if it is missing.
func outputFolder(value string) (string, error) {
	isBrokenURL := redact.MayBeURL(value) && !redact.IsURL(value)
	if value == "-" || isBrokenURL {
		return "", errors.New("give a folder's path, or a whole URL such as sftp://user@host/folder")
	}
	if err := checkNoPlaceholder(value); err != nil {
		return "", err
	}
	return location(value)
}

func stateSetting(field *string) Setting {
	return stateFolder(field, "keep the state in this `DIR`")
}

func stateFolder(field *string, help string) Setting {
	return single("state", field, func(value string) (string, error) { return value, checkNoPlaceholder(value) }, "", help+" (default: piecewise in the user's state folder)").asPath()
}
