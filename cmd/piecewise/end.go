package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
)

// withEnd gives a command the flags --into and --state, and prints the result of its action.
func withEnd(command *cobra.Command, act func(context.Context, control.End, []string) (control.Result, error)) *cobra.Command {
	var settings config.Dismiss
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		at := control.End{Folder: settings.State, User: operator.CurrentUser()}
		if settings.Into != "" {
			at.Root = dest.StateRoot(settings.Into, settings.State)
			at.Folder = filepath.Join(at.Root, aggregator.StateFolder)
		}
		if err := operator.CheckUser(at.Folder); err != nil {
			return runError{err}
		}
		result, err := act(command.Context(), at, args)
		if result.Text != "" {
			terminal.Line(os.Stdout, "%s", result.Text)
		}
		if result.Warning != "" {
			slog.Warn(result.Warning)
		}
		return ran(err)
	}
	return command
}
