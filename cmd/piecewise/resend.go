package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/send/resend"
)

func resendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resend --to QUEUE STATUS.json",
		Short: "Send again only the pieces that a receiver lacks",
		Long: `Repair transfers across an air gap. STATUS.json is the output of status --json on the
target, or - for standard input. The sender's own state says which file to read, and
a file that has changed since is refused.`,
		Example: `  piecewise status --into inbox --json > status.json    # on the target
  piecewise resend --to /media/usb/queue status.json    # on the source`,
		Args: exactlyOne("the output of status --json"),
	}
	var settings config.Resend
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if err := load(); err != nil {
			return err
		}
		report := os.Stdin
		if args[0] != config.Stdin {
			if report, err = os.Open(args[0]); err != nil {
				return err
			}
			defer report.Close()
		}
		gaps, err := resend.ReadReport(report)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		s := newSession(config.Process{}, false)
		return s.serve(command.Context(), func(ctx context.Context) error {
			return resend.Run(ctx, resend.Options(settings), gaps, s.Output("sender", "resend", ""))
		})
	}
	return command
}
