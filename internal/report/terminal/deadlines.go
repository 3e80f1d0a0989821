package terminal

import (
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/report/deadline"
)

// PrintDeadlines lists how a receiver's expected files stand, each in its rule's zone. Without
// rules it prints nothing.
func PrintDeadlines(w io.Writer, statuses []deadline.Status) {
	if len(statuses) == 0 {
		return
	}
	Line(w, "Expected: %d", len(statuses))
	for _, s := range statuses {
		note := "due by " + s.Due.Format(deadline.TimeLayout)
		if s.Wanted > 1 {
			note += fmt.Sprintf(", %d of %d files", s.Landed, s.Wanted)
		}
		if !s.Arrived.IsZero() {
			note += ", landed " + s.Arrived.Format(deadline.TimeLayout)
		}
		Line(w, "  %-12s  %s  (%s)", s.State, s.Files, note)
	}
}
