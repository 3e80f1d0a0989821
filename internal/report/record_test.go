package report_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// listHistory keeps the kinds that it is given, unless it has a failure.
type listHistory struct {
	kinds   []report.Kind
	failure error
}

func (*listHistory) Owner() report.Agent { return report.Agent{} }
func (*listHistory) Close() error        { return nil }

func (h *listHistory) Write(_ context.Context, events ...report.Event) error {
	if h.failure != nil {
		return h.failure
	}
	for _, e := range events {
		h.kinds = append(h.kinds, e.Kind)
	}
	return nil
}

func TestTheHistoryGetsMoreThanTheEventLog(t *testing.T) {
	var log strings.Builder
	r, err := report.New(report.Output{Stdout: &log}, report.Stdout)
	if err != nil {
		t.Fatal(err)
	}
	history := &listHistory{failure: errors.New("the disk is full")}
	r.KeepHistory(history)
	never := func(error) bool { return false }
	r.Note(report.Event{Kind: report.PiecesResent}, "")
	if err := r.Record(t.Context(), never, report.Event{Kind: report.FileSent}); err == nil {
		t.Error("an event passes for recorded")
	}
	history.failure = nil
	if err := r.Record(t.Context(), never, report.Event{Kind: report.FileSent}, report.Event{Kind: report.FileDelivered}); err != nil {
		t.Fatal(err)
	}
	r.Fail(report.Event{Kind: report.AgentFailed}, "")
	if want := []report.Kind{report.PiecesResent, report.FileSent, report.FileDelivered, report.AgentFailed}; !slices.Equal(history.kinds, want) {
		t.Errorf("the history has %v", history.kinds)
	}
	if strings.Count(log.String(), "\n") != 1 {
		t.Errorf("the event log has %s", &log)
	}
}
