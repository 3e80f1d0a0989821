package watch

import (
	"slices"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// rig is a machine with a settle time of 2 seconds, and a clock that only the test moves.
type rig struct {
	*Machine
	t   *testing.T
	now time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Unix(1e9, 0)}
	r.Machine = New(2*time.Second, func() time.Time { return r.now })
	return r
}

func file(key, version string) source.File {
	return source.File{Object: store.Object{Key: key, Version: version}}
}

// after moves the clock on, and expects these keys to be due then.
func (r *rig) after(pause time.Duration, want ...string) []Due {
	r.t.Helper()
	r.now = r.now.Add(pause)
	r.Retry()
	due := r.TakeDue()
	var keys []string
	for _, d := range due {
		keys = append(keys, d.Key)
	}
	if !slices.Equal(keys, want) {
		r.t.Fatalf("due are %q, want %q", keys, want)
	}
	return due
}

func TestAFileIsDueOnceAfterItHasBeenStill(t *testing.T) {
	r := newRig(t)
	r.Observe(file("a", "1"))
	r.after(1500 * time.Millisecond)
	r.Observe(file("a", "2"))
	r.after(1500 * time.Millisecond)
	r.Observe(file("a", "2"))
	due := r.after(500*time.Millisecond, "a")
	if !r.IsStill(due[0], file("a", "2")) {
		t.Error("it counts as changed")
	}
	r.Observe(file("a", "2"))
	r.after(time.Hour)
}

func TestAChangeThatNobodySawStartsTheWaitAnew(t *testing.T) {
	r := newRig(t)
	r.Observe(file("a", "1"))
	due := r.after(2*time.Second, "a")
	if r.IsStill(due[0], file("a", "2")) {
		t.Fatal("it counts as still")
	}
	r.after(time.Second)
	r.after(time.Second, "a")
}

func TestFilesGoInTheOrderInWhichTheyCameToRest(t *testing.T) {
	r := newRig(t)
	r.Observe(file("z", "1"))
	r.after(time.Second)
	r.Observe(file("part-10", "1"))
	r.Observe(file("part-9", "1"))
	r.after(time.Minute, "z", "part-9", "part-10")
}

func TestAListingForgetsOnlyWhatItCouldHaveSeen(t *testing.T) {
	r := newRig(t)
	away := file("away", "1")
	away.Root = 1
	r.Observe(file("gone", "1"))
	r.Observe(away)
	r.after(2*time.Second, "away", "gone")
	r.BeginListing()
	r.EndListing(map[int]bool{1: true})
	r.Observe(file("gone", "1"))
	r.Observe(away)
	r.after(2*time.Second, "gone")
}

func TestAFileThatKeepsChangingMustBeStillForLonger(t *testing.T) {
	r := newRig(t)
	f := file("log", "1")
	for _, want := range []time.Duration{4 * time.Second, 8 * time.Second} {
		r.BeginTry(f.ID())
		r.ChangedWhileSent(f.ID())
		if r.EndTry(f.ID()) {
			t.Fatal("it counts as finished")
		}
		r.IsStill(r.after(0, "log")[0], f)
		r.after(want - time.Millisecond)
		r.after(time.Millisecond, "log")
	}
	for range 20 {
		r.SlowDown(f.ID())
	}
	if longest, waited := r.SlowDown(f.ID()), r.UnfinishedFor(f.ID()); longest != 10*time.Minute || waited != 12*time.Second {
		t.Errorf("it must be still for %v, and has been unfinished for %v", longest, waited)
	}

	r.BeginTry(f.ID())
	if !r.EndTry(f.ID()) {
		t.Fatal("it counts as unfinished after it was sent")
	}
	r.Observe(file("log", "2"))
	r.after(2*time.Second, "log")
}

func TestAFileWithAWriterIsLookedAtOften(t *testing.T) {
	r := newRig(t)
	for _, wantNew := range []bool{true, false} {
		if r.AwaitWriter(file("a", "1")) != wantNew {
			t.Errorf("the wait is new: %v", !wantNew)
		}
		r.after(writerLookEvery, "a")
	}
}

func TestAFailureThatMayPassIsTriedAgainAndToldOnce(t *testing.T) {
	r := newRig(t)
	denied := Reason{Text: "permission denied", MayPass: true}
	if !r.Hold(file("a", "1"), denied) {
		t.Error("the first failure is not told")
	}
	r.after(14 * time.Second)
	r.after(2*time.Second, "a")
	if r.Hold(file("a", "1"), denied) || !r.Hold(file("a", "2"), denied) {
		t.Error("only a new version's failure is to be told")
	}
	r.BeginTry(file("a", "2").ID())
	r.EndTry(file("a", "2").ID())
	r.after(time.Hour)
}

func TestAHeldFileWaitsForANewControlFile(t *testing.T) {
	r := newRig(t)
	f := file("a.csv", "1")
	r.Hold(f, Reason{Text: "its count differs", ControlKey: "a.ctl", ControlVersion: "1"})
	r.ObserveControl(f.ID(), "1")
	r.after(time.Hour)
	for id := range r.WaitingFor("a.ctl") {
		r.ObserveControl(id, "2")
	}
	r.after(time.Second)
	r.after(time.Second, "a.csv")

	r.BeginListing()
	r.EndListing(nil)
	if len(r.held) > 0 || len(slices.Collect(r.ControlKeys())) > 0 {
		t.Error("a file that has gone is still held")
	}
}

func TestLateFailuresDoubleTheWait(t *testing.T) {
	r := newRig(t)
	f := file("a", "1")
	for _, wait := range []time.Duration{15 * time.Second, 30 * time.Second, time.Minute} {
		r.FailedLate(f)
		r.FailedLate(f) // in its second queue
		r.after(wait)
		r.after(time.Millisecond, "a")
		r.BeginTry(f.ID())
		r.EndTry(f.ID())
	}
	r.FailedLate(file("a", "2"))
	r.after(16*time.Second, "a")
}
