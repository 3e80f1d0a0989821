package deadline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// receiver is a state folder, with the history and the event log of a receiver.
type receiver struct {
	*testing.T
	folder, eventLog string
	rules            []Rule
	history          history.Agent
	problems         health.Set
}

func newReceiver(t *testing.T, names ...string) *receiver {
	r := &receiver{T: t, folder: t.TempDir(), eventLog: filepath.Join(t.TempDir(), "log", "events.jsonl")}
	r.history = history.Of(r.folder, history.Receiver, "inbox")
	t.Cleanup(func() { _ = r.history.Close() })
	for _, name := range names {
		r.rules = append(r.rules, Rule{Name: name, By: "06:00", Zone: "UTC"})
	}
	return r
}

func (r *receiver) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *receiver) land(name, at string) {
	r.must(r.history.Write(r.Context(), landing(name, june(at))))
}

// run starts a watcher at a time, takes a step a minute later, and ends it.
func (r *receiver) run(at string) {
	r.Helper()
	reporter, err := report.New(report.Output{Problems: &r.problems}, r.eventLog)
	r.must(err)
	now := june(at)
	w := newWatcher(r.folder, "inbox", r.rules, reporter, func() time.Time { return now })
	defer w.close()
	now = now.Add(time.Minute)
	r.must(w.step(r.Context(), false))
}

func (r *receiver) wantEvents(want ...string) {
	r.Helper()
	entries, err := r.history.After(r.Context(), 0, 100)
	r.must(err)
	var got []string
	for _, entry := range entries {
		if kind := shortKinds[entry.Kind]; kind != "" {
			got = append(got, kind+" "+entry.TargetName)
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("the history has %q, want %q", got, want)
	}
}

func (r *receiver) wantStates(at string, want ...State) []Status {
	r.Helper()
	statuses, err := Read(r.Context(), r.folder, june(at))
	r.must(err)
	var got []State
	for _, status := range statuses {
		got = append(got, status.State)
	}
	if !slices.Equal(got, want) {
		r.Errorf("at %s the states are %q, want %q", at, got, want)
	}
	return statuses
}

func TestANewRuleCountsTonightsFilesAndRaisesNothingForThePast(t *testing.T) {
	r := newReceiver(t, "tonight", "yesterday")
	r.land("yesterday", "9 02:00")
	r.land("tonight", "10 02:00")
	r.must(r.history.Add(t.Context(), history.Entry{Event: landing("yesterday", june("10 02:00")), AgentHost: "elsewhere"}))
	r.run("10 03:00")
	r.wantEvents()
	r.wantStates("10 04:00", OnTime, Due)
	r.rules[0].Holidays = []string{"2026-12-25"}
	r.rules = append(r.rules, Rule{Name: "added", By: "06:00", Zone: "UTC"})
	r.run("10 07:00")
	r.wantEvents("late yesterday")
}

func TestAMissIsAProblemUntilTheFileComesOrItIsDismissed(t *testing.T) {
	r := newReceiver(t, "a", "b")
	r.run("1 00:00")
	stopped := r.wantStates("1 07:00", Late, Late)
	r.run("1 07:00")
	r.run("1 07:10")
	if got := r.problems.List(health.Late); len(got) != 2 || !slices.Contains(got, stopped[1].Problems[0]) {
		t.Errorf("the problems are %v, and were %v", got, Problems(stopped))
	}
	r.land("a", "1 08:00")
	for id, want := range map[string]bool{stopped[1].ID: true, "../other": false} {
		if found, err := Dismiss(t.Context(), r.folder, id); found != want || err != nil {
			t.Errorf("dismissing %s gave %t, %v", id, found, err)
		}
	}
	r.wantStates("1 09:00", ArrivedLate, Dismissed)
	r.run("1 09:00")
	r.wantStates("2 01:00", Due, Due)
	r.wantEvents("late a", "late b", "arrived a")
	if lines := strings.Count(testtool.ReadFile(t, r.eventLog), "\n"); lines != 3 || r.problems.Count(health.Late) != 0 {
		t.Errorf("the event log has %d lines, and the problems are %v", lines, r.problems.List(health.Late))
	}
	r.must(Forget(r.folder))
	r.wantStates("9 00:00")
}

func TestAStateThatWasNotSavedRepeatsNoEvent(t *testing.T) {
	r := newReceiver(t, "a")
	r.run("1 00:00")
	path := fileIn(r.folder).Path
	before := testtool.ReadFile(t, path)
	r.run("1 07:00")
	r.land("a", "1 08:00")
	r.run("1 09:00")
	testtool.WriteFile(t, path, before)
	r.run("1 10:00")
	r.wantEvents("late a", "arrived a")
}

func TestAnEventLogThatIsAwayHoldsNothingUp(t *testing.T) {
	r := newReceiver(t, "a")
	obstacle := filepath.Dir(r.eventLog)
	testtool.WriteFile(t, obstacle, "no folder")
	r.run("1 00:00")
	r.run("1 07:00")
	r.wantEvents("late a")
	if r.problems.Count(health.Waiting) != 1 {
		t.Error("there is no problem")
	}
	r.must(os.Remove(obstacle))
	r.run("1 08:00")
	if got := testtool.ReadFile(t, r.eventLog); strings.Count(got, `"event":"fileLate"`) != 1 {
		t.Errorf("the event log has %q", got)
	}
}

// The sample stays as it is for good: a change of format adds another.
func TestAStoredStateOfVersion1Opens(t *testing.T) {
	r := newReceiver(t)
	r.rules = []Rule{{Name: "*.csv", Host: "branch2", Count: 2, By: "06:00", Warn: time.Hour, Zone: "UTC", Days: []string{"mon-fri"}}}
	testtool.WriteFile(t, fileIn(r.folder).Path, testtool.ReadFile(t, "testdata/deadlines-1.json"))
	got := r.wantStates("3 05:30", Late)[0]
	if got.Files != "*.csv from branch2" || !got.Due.Equal(june("2 06:00")) || got.Landed != 1 || got.Wanted != 2 || got.Next.Landed != 1 {
		t.Errorf("got %+v", got)
	}
	r.run("3 05:30")
	r.wantEvents()
	if problems := r.problems.List(health.Late); len(problems) != 1 || problems[0].Subject != got.ID {
		t.Errorf("the problems are %v", problems)
	}
}
