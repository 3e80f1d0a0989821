package export_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/history/export"
)

func TestTextStaysText(t *testing.T) {
	var out bytes.Buffer
	w := export.NewCSV(&out)
	event := report.Event{Kind: report.FileLanded, TargetName: `=HYPERLINK("x")`, SourceHost: "@host", Reason: "two\nlines, \"quoted\""}
	if err := errors.Join(w.Write(history.Entry{Event: event}), w.Flush()); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %q, %v", rows, err)
	}
	for column, want := range map[string]string{"targetName": "'" + event.TargetName, "sourceHost": "'@host", "reason": event.Reason, "outcome": "landed", "size": ""} {
		if got := rows[1][slices.Index(rows[0], column)]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}
}
