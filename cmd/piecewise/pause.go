package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/report"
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
	return withEnd(command, func(ctx context.Context, at control.End, _ []string) (control.Result, error) {
		result, err := at.Pause(ctx, *label)
		if errors.Is(err, control.ErrStillAtWork) {
			slog.Warn(err.Error())
			return result, report.ErrIncomplete
		}
		return result, err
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
	return withEnd(command, func(_ context.Context, at control.End, _ []string) (control.Result, error) {
		return at.Resume(*label)
	})
}

func labelFlag(command *cobra.Command) *string {
	return command.Flags().String("label", "", "only the sender of this `NAME`")
}
