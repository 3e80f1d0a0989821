package control_test

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

func TestAPauseOfOneSenderIsRecordedAndEndsOnlyByItsLabel(t *testing.T) {
	end := control.End{Folder: t.TempDir(), User: "operator"}
	log := history.Of(end.Folder, history.Sender, "")
	defer log.Close()
	if err := log.Write(t.Context(), report.Event{Kind: report.FileSent}); err != nil {
		t.Fatal(err)
	}
	if result, err := end.Pause(t.Context(), "payroll"); err != nil || result.Text != "paused sender payroll" {
		t.Fatal(result, err)
	}
	for i, label := range []string{"other", "payroll"} {
		if _, err := end.Resume(label); err != nil || len(operator.Pending(end.Folder, operator.Pause)) != 1-i {
			t.Fatal(label, err)
		}
	}
	acted, err := log.Search(t.Context(), history.Query{Kinds: []report.Kind{report.OperatorActed}})
	if err != nil || len(acted) != 2 || acted[0].Details["user"] != "operator" {
		t.Fatal(acted, err)
	}
}
