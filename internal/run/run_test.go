package run

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func newGroup(t *testing.T, text string, once bool) (*Group, error) {
	t.Chdir(t.TempDir())
	t.Setenv("PIECEWISE_STATE", "state")
	testtool.WriteFile(t, "in/f", "data")
	testtool.WriteFile(t, "c.yaml", text)
	file, err := config.Load("c.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return NewGroup(t.Context(), file, Process{Log: slog.New(slog.DiscardHandler)}, once)
}

func TestEveryConflictBetweenAgentsIsNamed(t *testing.T) {
	_, err := newGroup(t, `
senders: [{source: in, to: queue, watch: true, label: a}, {source: in, to: other, label: a}]
receivers: [{from: queue, into: in/out}, {from: queue, into: out}, {from: third, into: out}]`, false)
	all := option.Split(err)
	for i, want := range []string{"two senders have it", "would send each file again", "receiver-1 reads it too", "receiver-2 lands there too"} {
		if len(all) != 4 || !strings.Contains(all[i].Error(), want) {
			t.Fatalf("got %v, want %q among four errors", err, want)
		}
	}
}

func TestASenderDoesNotWaitForAReceiverThatHasFailed(t *testing.T) {
	g, err := newGroup(t, "senders: [{source: in, to: queue, wait: true}]\nreceivers: [{from: queue, into: c.yaml/out}]", true)
	if err != nil {
		t.Fatal(err)
	}
	if err := g.Run(t.Context(), Reload{}); !errors.Is(err, report.ErrFailed) {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentThatFailsIsRestartedUntilItSucceeds(t *testing.T) {
	g, err := newGroup(t, "senders: [{source: late, to: queue}]", false)
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- g.Run(t.Context(), Reload{}) }()
	problems := g.members[0].output.Problems
	testtool.Eventually(t, "its failure is a problem", func() bool { return problems.Count(health.Stopped) == 1 })
	testtool.WriteFile(t, "late", "data")
	if err := <-ended; err != nil || problems.Count(health.Stopped) != 0 {
		t.Errorf("it ends with %v and %+v", err, problems.List(health.Stopped))
	}
}
