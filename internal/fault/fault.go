// Package fault tells a file's own fault from a failure of what carries it. A file with a
// fault is refused, since trying again would not help. Any other error, such as a full
// disk, is worth another try.
package fault

import (
	"errors"
	"fmt"
)

// Error is a file's own fault.
type Error struct {
	Code Code
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Mark makes an error a fault. It returns nil for nil, and a fault as it is.
func Mark(code Code, err error) error {
	if err == nil || Is(err) {
		return err
	}
	return &Error{Code: code, Err: err}
}

// Errorf returns a new fault.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Err: fmt.Errorf(format, args...)}
}

// Is reports whether an error is or wraps a fault.
func Is(err error) bool { return CodeOf(err) != "" }

// CodeOf returns the code of the fault in an error, or "" if there is none.
func CodeOf(err error) Code {
	if found, is := errors.AsType[*Error](err); is {
		return found.Code
	}
	return ""
}
