package ingest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// expect loads the folder "in" with --after delete, and compares the verdict and the events.
func expect(t *testing.T, verdict error, want ...string) {
	t.Helper()
	options := Options{
		Settings: source.Settings{Source: []string{"in"}, State: "state", After: source.Delete},
		Table:    table.Options{Into: "table", Schema: "schema.yaml"},
		Events:   "events",
	}
	var got []string
	job, err := New(t.Context(), options, report.Output{OnEvent: func(e report.Event) {
		got = append(got, strings.TrimSpace(fmt.Sprint(e.SourceFileInfo.Filename, " ", e.Kind, " ", e.ReasonCode)))
	}})
	if err != nil {
		t.Fatal(err)
	}
	if err := job.Run(t.Context()); !errors.Is(err, verdict) || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q and %v", got, err, want, verdict)
	}
}

func TestOnlyAFileThatIsLoadedWholeIsDeleted(t *testing.T) {
	t.Chdir(t.TempDir())
	testtool.WriteFile(t, "schema.yaml", "columns: [{name: id, type: integer}, {name: city}]")
	testtool.WriteFile(t, "in/a.csv", "id,city\n1,Oslo\n")
	testtool.WriteFile(t, "in/b.csv", "id,city\n2,Lima\n3,Pune\nx,Rome\n")
	testtool.WriteFile(t, "in/c.csv", "id,city\nx,Bern\n")
	expect(t, report.ErrFailed, "a.csv fileIngested", "b.csv fileIngested badRows", "b.csv rowsRefused badRows", "c.csv fileRefused tableRefused")
	if left, _ := filepath.Glob("in/*"); len(left) != 2 || testtool.Exists("in/a.csv") {
		t.Errorf("left are %q", left)
	}
	if events := testtool.ReadFile(t, "events"); strings.Count(events, "fileDeleted") != 1 || !strings.Contains(events, `"reasonCode":"tableRefused"`) {
		t.Errorf("the events are %s", events)
	}
}
