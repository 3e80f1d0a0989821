package operator

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func usedFolder(t *testing.T) string {
	folder := t.TempDir()
	testtool.WriteFile(t, filepath.Join(folder, "ledger.db"), "")
	return folder
}

func TestARequestIsPendingUntilItIsRemoved(t *testing.T) {
	folder := usedFolder(t)
	for _, r := range []Request{{Action: Retry, Subject: "../b"}, {Action: Pause}, {Action: Cancel, Subject: "a", IsConfirmed: true}} {
		if err := r.Store(folder); err != nil {
			t.Fatal(err)
		}
	}
	got := Pending(folder, Cancel, Retry)
	if len(got) != 2 || got[0].Subject != "../b" || !got[1].IsConfirmed {
		t.Fatalf("got %+v", got)
	}
	if err := got[0].Remove(); err != nil || got[0].IsPending() || len(Pending(folder, Cancel, Retry)) != 1 {
		t.Errorf("it is still there: %v", err)
	}
}

func TestAFolderWithoutAnAgentIsRefused(t *testing.T) {
	if err := new(Request).Store(t.TempDir()); err == nil || !strings.Contains(err.Error(), "no agent") {
		t.Errorf("got %v", err)
	}
}

func TestTheStoredFormStays(t *testing.T) {
	folder := usedFolder(t)
	testtool.WriteFile(t, filepath.Join(folder, "request-cancel-1"), `{"version":1,"action":"cancel","subject":"a","user":"root","time":"2026-01-31T09:30:00Z","confirmed":true}`)
	testtool.WriteFile(t, filepath.Join(folder, "request-cancel-2"), `{"version":2,"action":"cancel","subject":"b"}`)
	got := Pending(folder, Cancel)
	if len(got) != 1 || got[0].Subject != "a" || got[0].User != "root" || got[0].Time.Year() != 2026 || !got[0].IsConfirmed {
		t.Errorf("got %+v", got)
	}
}

func TestAnotherUsersRequestIsPassedOver(t *testing.T) {
	testtool.SkipIfShort(t, "root")
	folder := usedFolder(t)
	r := Request{Action: Pause}
	if err := errors.Join(r.Store(folder), os.Chown(r.Path, 1234, 0)); err != nil {
		t.Fatal(err)
	}
	if got := Pending(folder, Pause); len(got) != 0 {
		t.Errorf("got %+v", got)
	}
	if err := os.Chown(filepath.Join(folder, "ledger.db"), 1234, 0); err != nil || len(Pending(folder, Pause)) != 1 {
		t.Errorf("the agent's own user is passed over: %v", err)
	}
}
