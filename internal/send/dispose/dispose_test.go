package dispose_test

import (
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/send/dispose"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func deleting(t *testing.T, queues ...string) (*testjob.Rig, *dispose.Disposer) {
	r := testjob.New(t, func(o *job.Options) {
		o.After = source.Delete
		o.To = queues
		o.Events = "events"
	})
	return r, dispose.New(r.Job)
}

func TestASourceGoesOnceAllItsQueuesHaveDelivered(t *testing.T) {
	r, d := deleting(t, "queue", "other")
	transfers := r.Begin("f", "data")
	r.Advance(transfers[0], sendstate.Landed)
	r.Must(d.Dispose(t.Context(), transfers[:1]))
	r.ExpectEvents()

	r.Advance(transfers[1], sendstate.Landed)
	r.Must(d.Dispose(t.Context(), transfers))
	r.ExpectEvents("fileDeleted")
	if testtool.Exists("in/f") || r.Reread(transfers[1]).Source != sendstate.Gone {
		t.Error("the source is still there, or is thought to be")
	}
}

func TestASourceThatHasChangedStays(t *testing.T) {
	r, d := deleting(t, "queue")
	transfers := r.Begin("f", "data")
	r.Advance(transfers[0], sendstate.Landed)
	testtool.WriteFile(t, "in/f", "data and more")
	r.Must(d.Dispose(t.Context(), transfers))
	r.ExpectEvents("fileKept changed")
	if testtool.ReadFile(t, "in/f") != "data and more" {
		t.Error("the source was altered")
	}
}

func TestTheEventOfARemovalSurvivesACrash(t *testing.T) {
	r, d := deleting(t, "queue")
	gone := r.Begin("gone", "data")[0]
	stayed := r.Begin("stayed", "data")[0]
	r.Must(r.State.Do(t.Context(), func(tx sendstate.Tx) error { return tx.SetSources([]string{gone.ID, stayed.ID}, sendstate.Leaving) }))
	r.Must(os.Remove("in/gone"))
	for range 2 {
		r.Must(d.Recover(t.Context()))
	}
	if events := testtool.ReadFile(t, "events"); strings.Count(events, "fileDeleted") != 1 || !strings.Contains(events, gone.ID) {
		t.Errorf("the events are %s", events)
	}
}
