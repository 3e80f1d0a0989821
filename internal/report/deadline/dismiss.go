package deadline

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// A dismissal is an empty file with this prefix and the ID, until the receiver has stored it.
const dismissalPrefix = "deadline-dismissed-"

// Dismiss gives up on a late file, and reports whether the ID is that of one. The receiver that
// has its state in the folder may be running or not.
func Dismiss(ctx context.Context, folder, id string) (found bool, err error) {
	statuses, err := Read(ctx, folder, time.Now())
	if !slices.ContainsFunc(Problems(statuses), func(p health.Problem) bool { return p.Subject == id }) {
		return false, err
	}
	return true, follow.WritePrivate(filepath.Join(folder, dismissalPrefix+id), nil, false)
}

// takeDismissals ends the misses that were dismissed, and returns the files that say so.
func (s *state) takeDismissals(folder string, now time.Time) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		id, isDismissal := strings.CutPrefix(entry.Name(), dismissalPrefix)
		if !isDismissal {
			continue
		}
		for _, t := range s.Trackers {
			t.endMiss(id, Dismissed, now)
		}
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths, err
}
