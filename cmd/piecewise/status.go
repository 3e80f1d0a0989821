package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/send"
)

func reportCommands() []*cobra.Command { return []*cobra.Command{statusCommand()} }

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status --into DIR | --state DIR",
		Short: "Show what landed, what is incomplete or refused, and the open problems",
		Long:  "Read a receiver's ledger, or with --state alone what senders wait for. They may be\nrunning or not.",
		Example: `  piecewise status --into inbox
  piecewise status --into inbox --json > status.json
  piecewise status --state ~/.local/state/piecewise`,
		Args: onlyFlags,
	}
	var settings config.Status
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		if settings.Into == "" {
			return ran(showSenders(command.Context(), settings))
		}
		root := dest.StateRoot(settings.Into, settings.State)
		status, err := aggregator.ReadStatus(root, settings.Limit)
		if err != nil {
			return runError{fmt.Errorf("the receiver's state cannot be read (check --into): %w", err)}
		}
		if _, err := os.Stat(filepath.Join(root, aggregator.StateFolder)); err != nil {
			slog.Warn("no receiver has used " + root + " yet: check --into")
		}
		if settings.JSON {
			return ran(terminal.PrintJSON(os.Stdout, status, "  "))
		}
		out := bufio.NewWriter(os.Stdout)
		terminal.PrintStatus(out, status)
		return ran(out.Flush())
	}
	return command
}

func showSenders(ctx context.Context, settings config.Status) error {
	status, err := send.ReadStatus(ctx, settings.State, settings.Limit)
	if err != nil {
		return fmt.Errorf("the senders' state cannot be read (check --state): %w", err)
	}
	if settings.JSON {
		return terminal.PrintJSON(os.Stdout, status, "  ")
	}
	out := bufio.NewWriter(os.Stdout)
	terminal.Line(out, "Awaiting a receipt: %d", status.AwaitingCount)
	for _, t := range status.Awaiting {
		terminal.Line(out, "  %s  %s  (TransferId %s, through %s)", terminal.Clock(t.StartTime), t.SourceName, t.TransferID, t.Queue)
	}
	terminal.PrintProblems(out, status.Problems)
	return out.Flush()
}
