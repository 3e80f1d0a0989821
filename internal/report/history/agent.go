package history

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// Agent is a history as one agent writes to it.
type Agent struct {
	*Log
	Role, Label string
}

// Of returns the history in a folder, for report.Reporter.KeepHistory.
func Of(folder, role, label string) Agent { return Agent{Log: Open(folder), Role: role, Label: label} }

// Write adds the agent's events. It implements report.History.
func (a Agent) Write(ctx context.Context, events ...report.Event) error {
	entries := make([]Entry, len(events))
	for i, event := range events {
		entries[i] = Entry{Event: event, Role: a.Role, Label: a.Label}
	}
	return a.Add(ctx, entries...)
}

// Owner implements report.History.
func (a Agent) Owner() report.Agent { return report.Agent{Role: a.Role, Label: a.Label} }
