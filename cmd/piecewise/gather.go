package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/history/gather"
)

func gatherCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "gather --from QUEUE --state DIR",
		Short: "Gather the events of many hosts into one history",
		Long: `Move the events that agents send to a queue with --events into the history in a folder,
which piecewise history --state reads. Any other message stays in the queue.`,
		Example: `  piecewise gather --from 'amqp://app@broker/?queue=events' --state /var/lib/piecewise/all
  piecewise history --state /var/lib/piecewise/all --outcome failed --since 24h`,
		Args: onlyFlags,
	}
	var settings config.Gather
	var process config.Process
	var mode config.Mode
	load := bind(command, &settings, &mode, &process)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		s := newSession(process, !mode.Once)
		options := gather.Options{From: settings.From, State: settings.State, Once: mode.Once}
		return s.serve(command.Context(), func(ctx context.Context) error { return gather.Run(ctx, options, s.Output("gatherer", "gather", "")) })
	}
	return command
}
