package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/run"
	"github.com/piecewise-mft/piecewise/internal/send"
)

// end is the receiver, or the senders, that an operator's command is about.
type end struct {
	// root is empty for senders. folder holds the state and the requests.
	root, folder string
}

// withEnd gives a command the flags --into and --state, and its work.
func withEnd(command *cobra.Command, work func(context.Context, end, []string) error) *cobra.Command {
	var settings config.Dismiss
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		at := end{folder: settings.State}
		if settings.Into != "" {
			at.root = dest.StateRoot(settings.Into, settings.State)
			at.folder = filepath.Join(at.root, aggregator.StateFolder)
		}
		if err := operator.CheckUser(at.folder); err != nil {
			return runError{err}
		}
		return ran(work(command.Context(), at, args))
	}
	return command
}

func (e end) isReceiver() bool { return e.root != "" }

func (e end) describe(ctx context.Context, id string) (operator.Transfer, error) {
	if e.isReceiver() {
		return receive.Describe(e.root, id)
	}
	return send.Describe(ctx, e.folder, id)
}

// A running agent takes a request within about a second.
const agentPatience = 3 * time.Second

// ask stores a request to cancel or retry, and reports whether a running agent has taken it.
func (e end) ask(ctx context.Context, request *operator.Request) (isDone bool, err error) {
	if e.isReceiver() {
		err = receive.Ask(e.root, request)
	} else {
		err = send.Ask(ctx, e.folder, request)
	}
	if err != nil {
		return false, err
	}
	e.record(string(request.Action), request.Subject)
	return await(ctx, agentPatience, func() bool { return !request.IsPending() }), nil
}

// record puts an operator's action into the history.
func (e end) record(action, subject string) {
	event := report.Event{Kind: report.OperatorActed, Details: map[string]report.Detail{"action": report.Detail(action), "user": report.Detail(operator.CurrentUser())}}
	if action == "pause" || action == "resume" {
		event.Details["agent"] = report.Detail(e.describeAgents(subject))
	} else {
		event.TransferID = subject
	}
	role := history.Sender
	if e.isReceiver() {
		role = history.Receiver
	}
	if err := run.RecordAction(e.folder, role, event); err != nil {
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
