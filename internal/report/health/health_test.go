package health_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func subjects(problems []health.Problem) (all []string) {
	for _, p := range problems {
		all = append(all, p.Subject)
	}
	slices.Sort(all)
	return all
}

func TestAProblemIsClosedOnlyByItsOwnCure(t *testing.T) {
	var set health.Set
	log := set.Watch(slog.New(slog.DiscardHandler))
	log.Warn("the disk is full", health.About("disk"))
	log.Warn("the broker is away", health.About("broker"))
	log.Warn("a passing remark")
	log.Info("a file has landed")
	log.Debug("it is back", health.About("broker"))
	set.Replace(health.Stalled, []health.Problem{{Kind: health.Stalled, Subject: "a"}, {Kind: health.Stalled, Subject: "b"}})
	set.Replace(health.Stalled, []health.Problem{{Kind: health.Stalled, Subject: "c"}})
	if open := subjects(set.List(health.Kinds...)); !slices.Equal(open, []string{"c", "disk"}) {
		t.Errorf("open are %v", open)
	}
}

func TestAnAgentThatHasFailedStaysOnShowUntilItIsDismissed(t *testing.T) {
	var set health.Set
	folder := t.TempDir()
	read := func() []health.Problem {
		problems, err := health.Read(folder)
		if err != nil {
			t.Fatal(err)
		}
		return problems
	}
	publisher := health.Publish(&set, folder, "job", "sender payroll", true)
	set.Open(health.Problem{Kind: health.Stopped, Text: "wrong password"})
	testtool.Eventually(t, "the problem shows", func() bool { return len(read()) == 1 })
	publisher.Close()
	left := read()
	if len(left) != 1 || !strings.Contains(left[0].Text, "sender payroll is not running (wrong password)") {
		t.Fatalf("left are %v", left)
	}
	if !health.Dismiss(folder, left[0].Subject) || len(read()) > 0 {
		t.Errorf("after the dismissal, left are %v", read())
	}
}
