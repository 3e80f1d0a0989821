package piecewise

import (
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

var (
	// ErrFailed is wrapped by the [*Error] of a run in which something failed or was refused.
	ErrFailed = report.ErrFailed
	// ErrIncomplete is wrapped by that of a run in which nothing failed, but something is left for later.
	ErrIncomplete = report.ErrIncomplete
	// ErrTimeout is wrapped by the error of a Send whose WaitTimeout ran out.
	ErrTimeout = job.ErrTimeout
	// ErrBusy is wrapped by that of a Send whose sources another is sending to the same queue right now.
	ErrBusy = sendstate.ErrBusy
)

// An Error lists at most this many failures, and as many files that wait.
const maxListed = 1000

// Error ends a run that has done all it could. It wraps [ErrFailed] or [ErrIncomplete].
type Error struct {
	// Events has the first thousand failures, and then the first thousand files that are left for later.
	Events  []Event
	verdict error
}

func (e *Error) Error() string {
	switch len(e.Events) {
	case 0:
		return e.verdict.Error()
	case 1:
		return e.Events[0].Message
	}
	return fmt.Sprintf("%s (and %d more)", e.Events[0].Message, len(e.Events)-1)
}

func (e *Error) Unwrap() error { return e.verdict }

// OptionError says that the options cannot work. It never shows a password. If several
// options are wrong, their errors are joined.
type OptionError struct {
	// Option is the field's name, such as "TrustQueue". It is empty if no single one is at fault.
	Option string
	Err    error
}

func (e *OptionError) Error() string {
	if e.Option == "" {
		return e.Err.Error()
	}
	return e.Option + ": " + e.Err.Error()
}

func (e *OptionError) Unwrap() error { return e.Err }

func optionErrors(err error) error {
	var all []error
	for _, err := range option.Split(err) {
		if rejected, is := errors.AsType[*option.Error](err); is {
			all = append(all, &OptionError{Option: fieldName(rejected.Key), Err: rejected.Err})
		} else {
			all = append(all, &OptionError{Err: err})
		}
	}
	return errors.Join(all...)
}

// fieldName turns a flag's name, such as trust-queue, into that of its field.
func fieldName(key string) string {
	if field, isOther := map[string]string{"when": "Routes", "property": "Properties"}[key]; isOther {
		return field
	}
	return optionname.Field(key)
}
