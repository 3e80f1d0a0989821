package report

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

func TestOneEventReachesTheLogAndItsListener(t *testing.T) {
	var results, log strings.Builder
	var events []Event
	r, err := New(Output{
		Results: slog.New(slog.NewTextHandler(&results, nil)),
		Log:     slog.New(slog.NewTextHandler(&log, nil)),
		OnEvent: func(e Event) { events = append(events, e) },
	}, "")
	if err != nil {
		t.Fatal(err)
	}
	r.Done(Event{Kind: FileSent, TargetName: "a"}, "sent %s", "a")
	r.Fail(Event{Kind: FileRefused, ReasonCode: fault.Changed}, "b was not sent")

	if !strings.HasSuffix(results.String(), `msg="sent a" event=fileSent name=a`+"\n") {
		t.Errorf("the results are %q", results.String())
	}
	if !strings.HasSuffix(log.String(), `level=ERROR msg="b was not sent" event=fileRefused reasonCode=changed`+"\n") {
		t.Errorf("the log is %q", log.String())
	}
	if len(events) != 2 || events[0].Message != "sent a" || events[1].Level != slog.LevelError || events[1].Time.IsZero() {
		t.Errorf("the events are %+v", events)
	}
}

func TestAFailureOutweighsAFileThatWaits(t *testing.T) {
	r, _ := New(Output{}, "")
	for _, step := range []struct {
		report func(Event, string, ...any)
		want   error
	}{{r.Done, nil}, {r.Warn, nil}, {r.Defer, ErrIncomplete}, {r.Fail, ErrFailed}, {r.Defer, ErrFailed}} {
		step.report(Event{}, "something")
		if !errors.Is(r.Verdict(), step.want) {
			t.Fatalf("the verdict is %v, want %v", r.Verdict(), step.want)
		}
	}
}
