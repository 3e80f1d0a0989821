package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/internal/operator/control"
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
	return withEnd(command, func(ctx context.Context, at control.End, args []string) (control.Result, error) {
		return at.Dismiss(ctx, args[0])
	})
}
