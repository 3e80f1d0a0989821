package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/send/resend"
)

func resendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resend --to QUEUE STATUS.json | CONFIG STATUS.json",
		Short: "Send again only the pieces and the transfers that a receiver lacks",
		Long: `Repair transfers across an air gap. STATUS.json is the output of status --json on the
target, or - for standard input. The sender's own state says which file to read, and
a file that has changed since is refused. Other senders' transfers are passed over.
A config file gives the state, the keys and the queues of all its senders.`,
		Example: `  piecewise status --into inbox --json > status.json    # on the target
  piecewise resend --to /media/usb/queue status.json    # on the source
  piecewise resend /etc/piecewise/piecewise.yaml status.json`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 2 {
				return nil
			}
			return exactlyOne("the output of status --json")(command, args)
		},
	}
	var settings config.Resend
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if err := load(); err != nil {
			return err
		}
		options := resend.Options{To: settings.To, Senders: []resend.Sender{{Label: "resend", State: settings.State, Keys: settings.Keys()}}}
		if len(args) == 2 {
			options, err = resendOptionsOf(command, args[0], settings.To)
		} else {
			err = option.Require("to", settings.To != "", "the queue to put the pieces in, or a config file before the report")
		}
		if err != nil {
			return err
		}
		lacking, err := readReport(args[len(args)-1])
		if err != nil {
			return err
		}
		s := newSession(config.Process{}, false)
		return s.serve(command.Context(), func(ctx context.Context) error {
			return resend.Run(ctx, options, lacking, s.Output("sender", "resend", ""))
		})
	}
	return command
}

func resendOptionsOf(command *cobra.Command, path, to string) (options resend.Options, err error) {
	if slices.ContainsFunc([]string{"state", "key-file", "identity", "recipient"}, command.Flags().Changed) {
		return options, fmt.Errorf("%s is taken for a config file, which gives the state and the keys: leave out those flags, or give only the report", path)
	}
	file, err := loadConfig(path)
	if err != nil {
		return options, err
	}
	if len(file.Senders) == 0 {
		return options, fmt.Errorf("%s has no senders: give the config file of the host that sent the files", path)
	}
	if command.Flags().Changed("to") { // a variable must not win over the config file
		options.To = to
	}
	for _, s := range file.Senders {
		queues := slices.Clone(s.To)
		for _, route := range s.Routes {
			queues = append(queues, route.To...)
		}
		options.Senders = append(options.Senders, resend.Sender{Label: s.Label, State: s.State, Keys: s.Options().Keys, Queues: queues})
	}
	return options, nil
}

func readReport(path string) (lacking resend.Report, err error) {
	report := os.Stdin
	if path != config.Stdin {
		if report, err = os.Open(path); err != nil {
			return lacking, err
		}
		defer report.Close()
	}
	if lacking, err = resend.ReadReport(report); err != nil {
		return lacking, fmt.Errorf("%s: %w", path, err)
	}
	return lacking, nil
}
