package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/send"
)

func dismissCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dismiss ID --into DIR | --state DIR",
		Short: "End a problem that will not be cured",
		Long: `End the problem with the id that status shows. A stalled transfer is set aside, a failing
arrival command is not tried again, and a sender stops waiting for a receipt and keeps
its source. No last copy is deleted. The agent may be running or not.`,
		Example: `  piecewise dismiss 8c1f0e2d5b7a9c34 --into inbox
  piecewise dismiss 8c1f0e2d5b7a9c34 --state ~/.local/state/piecewise`,
		Args: exactlyOne("the id that status shows"),
	}
	var settings config.Dismiss
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		if err := dismiss(command.Context(), settings, args[0]); err != nil {
			return runError{fmt.Errorf("%.100q was not dismissed (see piecewise status): %w", args[0], err)}
		}
		terminal.Line(os.Stdout, "dismissed %s", args[0])
		return nil
	}
	return command
}

func dismiss(ctx context.Context, settings config.Dismiss, id string) error {
	if settings.Into != "" {
		return receive.Dismiss(dest.StateRoot(settings.Into, settings.State), id)
	}
	return send.Dismiss(ctx, settings.State, id, slog.Default())
}
