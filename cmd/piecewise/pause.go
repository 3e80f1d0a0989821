package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

func pauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pause --into DIR | --state DIR [--label NAME]",
		Short: "Stop moving files until resume",
		Long: `Pause a receiver, or the senders of a state folder. Nothing is lost: pieces wait in the
queue, and files in their folder. The pause outlasts a restart. A run that ends by itself
does nothing while it is paused, and exits with 3. The agent may be running or not.`,
		Example: `  piecewise pause --into inbox
  piecewise pause --state ~/.local/state/piecewise --label payroll`,
		Args: onlyFlags,
	}
	label := labelFlag(command)
	return withEnd(command, func(ctx context.Context, at end, _ []string) error {
		request := &operator.Request{Action: operator.Pause, Subject: at.agentWith(*label), User: operator.CurrentUser()}
		running := health.Running(at.folder)
		if request.Subject != "" && len(running) > 0 && !slices.ContainsFunc(running, func(a health.Agent) bool { return a.Agent == request.Subject }) {
			slog.Warn("no " + request.Subject + " is running: check --label")
		}
		if err := request.Store(at.folder); err != nil {
			return err
		}
		at.record("pause", request.Subject)
		isAtWork := func(a health.Agent) bool {
			isMeant := request.Subject == "" || a.Agent == request.Subject
			return isMeant && !slices.ContainsFunc(a.Problems, func(p health.Problem) bool { return p.Kind == health.Paused })
		}
		// A run that ends by itself shows nothing, so it gets the time to notice.
		if err := retry.Sleep(ctx, operator.PollEvery); err != nil {
			return err
		}
		if !await(ctx, retry.StopGrace+agentPatience, func() bool { return !slices.ContainsFunc(health.Running(at.folder), isAtWork) }) {
			slog.Warn("the pause is stored, but an agent is still at work: piecewise status shows when it has stopped")
			return report.ErrIncomplete
		}
		terminal.Line(os.Stdout, "paused %s", at.describeAgents(request.Subject))
		return nil
	})
}

func resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume --into DIR | --state DIR [--label NAME]",
		Short: "End a pause",
		Long:  "Let a receiver, or the senders of a state folder, go on where they were paused.",
		Example: `  piecewise resume --into inbox
  piecewise resume --state ~/.local/state/piecewise --label payroll`,
		Args: onlyFlags,
	}
	label := labelFlag(command)
	return withEnd(command, func(_ context.Context, at end, _ []string) error {
		agent := at.agentWith(*label)
		pauses := operator.Pending(at.folder, operator.Pause)
		if agent != "" && slices.ContainsFunc(pauses, func(r operator.Request) bool { return r.Subject == "" }) {
			return errors.New("all the senders were paused together: resume them without --label")
		}
		pauses = slices.DeleteFunc(pauses, func(r operator.Request) bool { return agent != "" && r.Subject != agent })
		if len(pauses) == 0 {
			terminal.Line(os.Stdout, "nothing to resume: no pause holds for %s", at.describeAgents(agent))
			return nil
		}
		for _, pause := range pauses {
			if err := pause.Remove(); err != nil {
				return err
			}
		}
		at.record("resume", agent)
		terminal.Line(os.Stdout, "resumed %s", at.describeAgents(agent))
		return nil
	})
}

func labelFlag(command *cobra.Command) *string {
	return command.Flags().String("label", "", "only the sender of this `NAME`")
}

// agentWith returns "" for all the agents at this end. A receiver is alone there.
func (e end) agentWith(label string) string {
	if label == "" || e.isReceiver() {
		return ""
	}
	return "sender " + label
}

func (e end) describeAgents(agent string) string {
	if e.isReceiver() {
		return "the receiver"
	}
	return cmp.Or(agent, "the senders of "+e.folder)
}
