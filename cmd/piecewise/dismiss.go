package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/send"
)

func dismissCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dismiss ID --into DIR | --state DIR",
		Short: "End a problem that will not be cured",
		Long: `End the problem with the id that status shows. A stalled transfer is set aside, a failing
arrival command is not tried again, a late file is given up, and a sender stops waiting
for a receipt and keeps its source. No last copy is deleted. The agent may be running
or not.`,
		Example: `  piecewise dismiss 8c1f0e2d5b7a9c34 --into inbox
  piecewise dismiss 8c1f0e2d5b7a9c34 --state ~/.local/state/piecewise`,
		Args: exactlyOne("the id that status shows"),
	}
	return withEnd(command, func(ctx context.Context, at end, args []string) error {
		if err := dismiss(ctx, at, args[0]); err != nil {
			return fmt.Errorf("%.100q was not dismissed (see piecewise status): %w", args[0], err)
		}
		at.record("dismiss", args[0])
		terminal.Line(os.Stdout, "dismissed %s", args[0])
		return nil
	})
}

func dismiss(ctx context.Context, at end, id string) error {
	if !at.isReceiver() {
		return send.Dismiss(ctx, at.folder, id, slog.Default())
	}
	isLateFile, lateErr := deadline.Dismiss(ctx, at.folder, id)
	if isLateFile {
		return lateErr
	}
	if err := receive.Dismiss(at.root, id); err != nil {
		return errors.Join(err, lateErr)
	}
	return nil
}
