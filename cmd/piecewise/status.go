package main

import (
	"bufio"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/agent"
	"github.com/piecewise-mft/piecewise/internal/console"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status --into DIR",
		Short: "Show what landed, what is incomplete and why, and what was refused",
		Long:  "Read a receiver's ledger, whether the receiver is running or not.",
		Example: `  piecewise status --into inbox
  piecewise status --into inbox --json > status.json`,
		Args: onlyFlags,
	}
	var settings config.Status
	load := bind(command, &settings)
	command.RunE = func(*cobra.Command, []string) error {
		if err := load(); err != nil {
			return err
		}
		root := agent.StateRoot(settings.Into, settings.State)
		status, err := aggregator.ReadStatus(root, settings.Limit)
		if err != nil {
			return runError{fmt.Errorf("the receiver's state cannot be read (check --into): %w", err)}
		}
		if _, err := os.Stat(filepath.Join(root, aggregator.StateFolder)); err != nil {
			slog.Warn("no receiver has used " + root + " yet: check --into")
		}
		if settings.JSON {
			return ran(console.PrintJSON(os.Stdout, status, "  "), false)
		}
		out := bufio.NewWriter(os.Stdout)
		console.PrintStatus(out, status)
		return ran(out.Flush(), false)
	}
	return command
}
