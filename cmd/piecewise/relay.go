package main

import (
	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/relay"
)

func relayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "relay --from QUEUE --to QUEUE",
		Short: "Move pieces from one queue to another",
		Long: `Move pieces as they are, sealed ones too. A piece leaves the first queue only once the
second has confirmed it. Receipts travel back, in this run or a later one.`,
		Example: `  piecewise relay --from /media/usb/queue --to 'amqp://app@broker/?queue=files' --once
  piecewise relay --from inbox/.piecewise/rejected --to queue --once    # replay what was refused`,
		Args: onlyFlags,
	}
	var settings config.Relay
	var process config.Process
	var mode config.Mode
	load := bind(command, &settings, &mode, &process)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		s := newSession(process, !mode.Once)
		options := relay.Options{From: settings.From, To: settings.To, State: settings.State, Once: mode.Once}
		r, err := relay.New(options, s.Output("relay", "relay", ""))
		if err != nil {
			return err
		}
		return s.serve(command.Context(), r.Run)
	}
	return command
}
