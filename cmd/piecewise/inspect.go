package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/receive/unbundle"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/queue"
)

func inspectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "inspect PIECE-FILE|QUEUE",
		Short: "Show the properties of pieces, without consuming them",
		Long:  "Show the properties of one piece file, or of the pieces that wait in a queue. It exits 1\nif any of them is damaged.",
		Example: `  piecewise inspect queue
  piecewise inspect 'amqp://app@broker/?queue=files' --limit 5 --json`,
		Args: exactlyOne("a piece file or a queue"),
	}
	asJSON := command.Flags().Bool("json", false, "print a JSON object a line")
	limit := command.Flags().Uint("limit", 0, "stop after `N` pieces (default: all)")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := config.CheckQueue(args[0]); err != nil {
			return err
		}
		return ran(inspect(command.Context(), args[0], *limit, *asJSON))
	}
	return command
}

// inspect shows the first pieces at an address, or all for a limit of 0. Those in a bundle follow it.
func inspect(ctx context.Context, address string, limit uint, asJSON bool) error {
	q, err := carrier.Open(address, queue.Options{})
	if err != nil {
		return err
	}
	var shown uint
	var verdict error
	err = carrier.Peek(ctx, q, func(delivery queue.Delivery) bool {
		for _, each := range append([]queue.Delivery{delivery}, unbundle.Contents(delivery)...) {
			if !terminal.PrintPiece(os.Stdout, each, asJSON) {
				verdict = report.ErrFailed
			}
		}
		shown++
		return shown != limit
	})
	return cmp.Or(err, verdict)
}
