package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
)

func cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel ID --into DIR | --state DIR",
		Short: "Stop a transfer, at the receiver or at the sender",
		Long: `Stop the transfer with the id that status or history shows. The receiver drops its pieces,
the other end hears of it, and the source is neither deleted nor sent again. If the pieces
may be the file's last copy, you must type its name. The agent may be running or not.`,
		Example: `  piecewise cancel 8c1f0e2d5b7a9c34 --into inbox
  piecewise cancel 8c1f0e2d5b7a9c34 --state ~/.local/state/piecewise --confirm pay.dat`,
		Args: exactlyOne("the transfer's id"),
	}
	typed := command.Flags().String("confirm", "", "the file's `NAME`, to drop what may be its last copy without a question")
	return withEnd(command, func(ctx context.Context, at control.End, args []string) (control.Result, error) {
		result, err := at.Cancel(ctx, args[0], func(risk control.LastCopyError) string { return askName(ctx, risk, *typed) })
		if risk, isUnconfirmed := errors.AsType[control.LastCopyError](err); isUnconfirmed {
			err = fmt.Errorf("%w: to drop them, add --confirm %q", err, risk.Name)
		}
		return result, err
	})
}

// askName has the operator type the name of a file that may be lost for good, unless the command line has it.
func askName(ctx context.Context, risk control.LastCopyError, typed string) string {
	if typed != "" || !term.IsTerminal(int(os.Stdin.Fd())) {
		return typed
	}
	terminal.Line(os.Stderr, "To cancel %s, type %s: %v.", risk.ID, risk.Name, risk)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer confirms nothing
		answers <- strings.TrimSpace(answer)
	}()
	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
		return ""
	}
}

func retryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry ID --into DIR | --state DIR",
		Short: "Try again what was refused, has failed or was cancelled",
		Long: `At the receiver, take back a transfer that was set aside, or try its landing or its arrival
command now. At the sender, send its file anew; a file that has no transfer goes by its path.
Mend the cause first. The agent may be running or not.`,
		Example: `  piecewise retry 8c1f0e2d5b7a9c34 --into inbox
  piecewise retry outbox/pay.dat --state ~/.local/state/piecewise`,
		Args: exactlyOne("the id that status shows"),
	}
	return withEnd(command, func(ctx context.Context, at control.End, args []string) (control.Result, error) {
		return at.Retry(ctx, args[0])
	})
}
