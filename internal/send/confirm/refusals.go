package confirm

import (
	"crypto/rand"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// A refusal that lasts counts as a new one this often.
const refusalLasts = 24 * time.Hour

// refusals gives ids to the events of files that could not be sent, so that the history
// takes each refusal once. A watcher's further tries at a file that stays as it is are the
// same refusal. One in another run, or after the file has been sent, is a new one.
type refusals struct {
	byFile map[string]refusal
	since  time.Time
}

type refusal struct {
	// cause stands for the file's version and the reason.
	cause string
	id    string
}

// identify sets the ids of the unsent files' events. The others are those of transfers.
func (r *refusals) identify(unsent, others []report.Event) {
	if time.Since(r.since) > refusalLasts {
		r.byFile = map[string]refusal{}
		r.since = time.Now()
	}
	for _, e := range others {
		delete(r.byFile, e.SourceFileInfo.File)
	}
	for i, e := range unsent {
		if e.Kind != report.FileRefused || e.TransferID != "" {
			continue
		}
		file := e.SourceFileInfo.File
		if r.byFile[file].cause != e.ID {
			r.byFile[file] = refusal{cause: e.ID, id: rand.Text()}
		}
		unsent[i].ID = r.byFile[file].id
	}
}
