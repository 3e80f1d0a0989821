package aggregator

import (
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// markerName is an empty file that lies in the staging folder while files are being renamed
// out of it. After a crash, a planned file may be missing there for two reasons: it has landed,
// or a tidy-up job has removed it. Such a job would have removed the marker too, so with the
// marker in place the file counts as landed.
const markerName = "landing"

type marker struct {
	exists bool
	// isOurs is false for one that a killed run has left. That may lack its age, so it is placed again.
	isOurs bool
}

func (a *Aggregator) markerPath() string { return filepath.Join(a.stagingFolder(), markerName) }

// placeMarker makes the marker older than any file, so that a job that goes by age takes it first.
func (a *Aggregator) placeMarker() error {
	// Truncating one that is there would make it young for a moment.
	file, err := os.OpenFile(a.markerPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_ = durable.SetModTime(a.markerPath(), time.Unix(1, 0)) // shares refuse times
	a.marker.exists = true
	a.marker.isOurs = true
	return file.Close()
}

func (a *Aggregator) removeMarker() {
	if a.marker.exists {
		a.marker.exists = false
		a.marker.isOurs = false
		_ = os.Remove(a.markerPath()) // one that stays is harmless
	}
}
