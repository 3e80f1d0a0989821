package source

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/iterator"
)

// CodeOf returns the reason code of an error that keeps a file from being taken.
func CodeOf(problem error) fault.Code {
	_, isSkipped := errors.AsType[*store.SkippedError](problem)
	switch {
	case isSkipped:
		return fault.NotAFile
	case errors.Is(problem, ErrAwaitsControl):
		return fault.AwaitsControl
	case errors.Is(problem, ErrBeingWritten):
		return fault.BeingWritten
	case IsChanged(problem):
		return fault.Changed
	}
	return cmp.Or(fault.CodeOf(problem), fault.Unreadable)
}

// IsChanged reports whether an error says that a file is no longer what was listed or begun.
func IsChanged(err error) bool {
	return errors.Is(err, store.ErrChanged) || errors.Is(err, iterator.ErrSourceChanged)
}

// IsGoneOrChanged also takes a file that is no longer there.
func IsGoneOrChanged(err error) bool { return IsChanged(err) || errors.Is(err, fs.ErrNotExist) }
