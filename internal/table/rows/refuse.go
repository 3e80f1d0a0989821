package rows

import (
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

// Refusef returns the fault of a source that does not fit its table. It keeps only the
// text of any error among args: a damaged file's io.EOF must never pass for a clean end.
func Refusef(format string, args ...any) error {
	return fault.Mark(fault.TableRefused, errors.New(fmt.Errorf(format, args...).Error()))
}
