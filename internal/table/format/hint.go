package format

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Hint says that a file may be misread because its schema lacks a key. It comes as a
// note, as the reason of a bad row, or as the reason of a refusal.
type Hint struct {
	Text string
	// Apply gives a schema the likeliest key, for schema detect. It is nil if none is likely.
	Apply func(*schema.Schema)
}

// Hintf returns a Hint.
func Hintf(apply func(*schema.Schema), format string, args ...any) *Hint {
	return &Hint{Text: fmt.Sprintf(format, args...), Apply: apply}
}

func (h *Hint) Error() string { return h.Text }

// Refusal returns the hint as the fault of the whole file.
func (h *Hint) Refusal() error { return fault.Mark(fault.TableRefused, h) }

// NoteFunc is told what a source assumed or passed over. It is never called by two goroutines at once.
type NoteFunc func(*Hint)
