// Package option has what the options of all roles share.
package option

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// Error names a setting whose value was rejected. It never shows a password.
type Error struct {
	// Key is spelled as in a config file, such as trust-queue.
	Key, Value string
	Err        error
}

// Errorf returns an *Error. The value may be left empty.
func Errorf(key, value, format string, args ...any) error {
	return &Error{Key: key, Value: value, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Value == "" || redact.MayBeURL(e.Value) {
		return fmt.Sprintf("%s: %v", e.Key, e.Err)
	}
	// Some parsers start with the value themselves.
	if strings.HasPrefix(e.Err.Error(), strconv.Quote(e.Value)) {
		return fmt.Sprintf("%s %v", e.Key, e.Err)
	}
	return fmt.Sprintf("%s %.200q: %v", e.Key, redact.URLs(e.Value), e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// ErrMissing marks the *Error of a setting that is needed and was not given.
var ErrMissing = errors.New("it is missing")

// Require returns an *Error that asks for what, unless a setting is set.
func Require(key string, isSet bool, what string) error {
	if isSet {
		return nil
	}
	return Errorf(key, "", "%w: give %s", ErrMissing, what)
}

// Forbid returns an *Error if a setting is wrong. Joined, such checks name every mistake at once.
func Forbid(isWrong bool, key, value, format string, args ...any) error {
	if !isWrong {
		return nil
	}
	return Errorf(key, value, format, args...)
}

// Blame makes an error, if there is one, that of a setting.
func Blame(key, value string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Key: key, Value: value, Err: err}
}

// SettleState fills in the user's state folder where none was given.
func SettleState(field *string) error {
	if *field != "" {
		return nil
	}
	var err error
	base := os.Getenv("XDG_STATE_HOME")
	switch {
	case base != "":
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir()
	default:
		base, err = os.UserHomeDir()
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return Errorf("state", "", "there is no default folder (%w): give one", err)
	}
	*field = filepath.Join(base, "piecewise")
	return nil
}

// The defaults that the command and the Go API share.
const (
	DefaultOverdue     = time.Minute
	DefaultWaitTimeout = 10 * time.Minute
	DefaultSettle      = 2 * time.Second
	DefaultRescan      = 5 * time.Second
	DefaultExpire      = 7 * 24 * time.Hour
	DefaultRetain      = 30 * 24 * time.Hour
	// DefaultTimeout is for a script or a command that runs on one file.
	DefaultTimeout = time.Minute
)

// Stdin is the source that stands for standard input.
const Stdin = "-"

// Split returns the errors that errors.Join has joined, however deep, or else the one error.
func Split(err error) (all []error) {
	joined, is := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !is || !strings.Contains(err.Error(), "\n"):
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		all = append(all, Split(part)...)
	}
	return all
}

// At puts a place, such as a file and a line, in front of each of some joined errors.
func At(place string, err error) error {
	var all []error
	for _, part := range Split(err) {
		all = append(all, fmt.Errorf("%s: %w", place, part))
	}
	return errors.Join(all...)
}
