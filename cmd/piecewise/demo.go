package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console/demo"
	"github.com/piecewise-mft/piecewise/internal/run"
)

func demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Show the web console, with real agents and sample traffic",
		Long: `Run senders and receivers in a temporary folder, feed them sample files, and print a link
to their console, on a free port of 127.0.0.1. One file is refused, one is late and one
lacks pieces, so that there is something to look into. Ctrl-C ends it and removes the folder.`,
		Example: `  piecewise demo`,
		Args:    onlyFlags,
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := os.MkdirTemp("", "piecewise-demo-")
		if err != nil {
			return ran(err)
		}
		defer os.RemoveAll(folder)
		return ran(demonstrate(command.Context(), folder))
	}
	return command
}

func demonstrate(ctx context.Context, folder string) error {
	path, err := demo.Prepare(folder)
	if err != nil {
		return err
	}
	if _, err := fmt.Printf("Files that you put in %s are sent too. Ctrl-C ends the demonstration.\n", filepath.Join(folder, demo.Outbox)); err != nil {
		return err
	}
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	tuneCollector(memoryShares(file))
	s := newSession(file.Process, true)
	s.shown = file
	s.printsLinks = true
	// The agents' lines would push the links off the screen. The console shows what they say.
	quiet := slog.New(slog.DiscardHandler)
	group, err := run.NewGroup(ctx, file, run.Process{Log: quiet, HasConsole: s.HasConsole}, false)
	if err != nil {
		return err
	}
	hangups := s.hangups()
	return s.serve(ctx, func(ctx context.Context) error {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return group.Run(ctx, run.Reload{}) })
		both.Go(func() error { return demo.Feed(ctx, folder) })
		both.Go(func() error { // a terminal that is closed leaves no folder behind
			select {
			case <-hangups:
			case <-ctx.Done():
			}
			return context.Canceled
		})
		return both.Wait()
	})
}
