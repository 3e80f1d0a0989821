// Package control is what an operator can do to agents: cancel, retry, dismiss, pause and resume.
// The commands of those names and the web console share it. The agents may be running or not.
package control

import (
	"context"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// A running agent takes a request within about a second.
const agentPatience = 3 * time.Second

// End is the receiver, or the senders, that an operator acts on.
type End struct {
	// Root is empty for senders. Folder holds the state and the requests.
	Root, Folder string
	// User is who acts, for the history.
	User string
}

// Result tells the operator what has come of an action. Either text may be empty.
type Result struct {
	Text    string `json:"text"`
	Warning string `json:"warning,omitempty"`
}

func (e End) isReceiver() bool { return e.Root != "" }

// record puts an action into the history.
func (e End) record(action, subject string) {
	event := report.Event{Kind: report.OperatorActed, Details: map[string]report.Detail{"action": report.Detail(action), "user": report.Detail(e.User)}}
	if action == "pause" || action == "resume" {
		event.Details["agent"] = report.Detail(e.describeAgents(subject))
	} else {
		event.TransferID = subject
	}
	role := history.Sender
	if e.isReceiver() {
		role = history.Receiver
	}
	if err := history.RecordAction(e.Folder, role, event); err != nil {
		slog.Warn("that is done, but is not in the history: " + err.Error())
	}
}

// await reports whether something has come to hold in time.
func await(parent context.Context, patience time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(parent, patience)
	defer cancel()
	for !holds() {
		if retry.Sleep(ctx, 20*time.Millisecond) != nil {
			return false
		}
	}
	return true
}
