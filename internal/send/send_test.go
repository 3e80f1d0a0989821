package send

import (
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstatus"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func options(t *testing.T) job.Options {
	t.Chdir(t.TempDir())
	testtool.WriteFile(t, "in/a", "first")
	testtool.WriteFile(t, "in/b", "second")
	return job.Options{Settings: source.Settings{Source: []string{"in"}, State: "state"}, To: []string{"queue"}, Overdue: time.Minute}
}

// expect runs a sender, and compares its verdict and its events, each as a kind and a name.
func expect(t *testing.T, o job.Options, verdict error, want ...string) {
	t.Helper()
	var mu sync.Mutex
	var got []string
	s, err := New(t.Context(), o, report.Output{OnEvent: func(e report.Event) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, string(e.Kind)+" "+e.TargetName)
	}})
	if err != nil {
		t.Fatal(err)
	}
	err = s.Run(t.Context())
	slices.Sort(got)
	if !errors.Is(err, verdict) || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q and %v", got, err, want, verdict)
	}
}

func TestOnlyARunThatRemembersSkipsWhatWasSent(t *testing.T) {
	o := options(t)
	expect(t, o, nil, "fileSent in/a", "fileSent in/b")
	expect(t, o, nil, "fileSent in/a", "fileSent in/b")
	o.ChangedOnly = true
	testtool.WriteFile(t, "in/a", "first")
	testtool.WriteFile(t, "in/b", "changed")
	expect(t, o, nil, "fileSent in/b")
}

func TestADryRunChangesNothing(t *testing.T) {
	o := options(t)
	o.DryRun = true
	o.Archive = "archive"
	expect(t, o, nil, "filePlanned in/a", "filePlanned in/b")
	if left, _ := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("it has left %q", left)
	}
}

func TestAFileWithoutItsControlFileHoldsUpNoOther(t *testing.T) {
	for _, watch := range []bool{false, true} {
		o := options(t)
		o.Watch = watch
		o.ControlPattern = "^(a)$"
		o.ControlName = "$1.ctl"
		o.Archive = "archive"
		expect(t, o, report.ErrIncomplete, "fileArchived in/b", "fileSent in/b", "fileWaiting in/a")
	}
}

func TestStatusShowsAnAwaitedReceiptUntilItIsDismissed(t *testing.T) {
	o := options(t)
	o.After = source.Delete
	expect(t, o, nil, "fileSent in/a", "fileSent in/b")
	before, err := sendstatus.Read(t.Context(), "state", 10)
	if err != nil || before.AwaitingCount != 2 {
		t.Fatalf("got %+v, %v", before, err)
	}
	if err := Dismiss(t.Context(), "state", before.Awaiting[0].TransferID, slog.Default()); err != nil {
		t.Fatal(err)
	}
	if after, err := sendstatus.Read(t.Context(), "state", 10); err != nil || after.AwaitingCount != 1 || !testtool.Exists("in/a") {
		t.Errorf("got %+v, %v", after, err)
	}
}
