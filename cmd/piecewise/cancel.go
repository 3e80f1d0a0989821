package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/piecewise-mft/piecewise/internal/operator"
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
	return withEnd(command, func(ctx context.Context, at end, args []string) error {
		if err := cancel(ctx, at, args[0], *typed); err != nil {
			return fmt.Errorf("%.100q was not cancelled: %w", args[0], err)
		}
		return nil
	})
}

func cancel(ctx context.Context, at end, id, typed string) error {
	t, err := at.describe(ctx, id)
	if err != nil {
		return err
	}
	request := &operator.Request{Action: operator.Cancel, Subject: id, User: operator.CurrentUser()}
	if t.MayBeLastCopy {
		if err := confirm(ctx, t, typed); err != nil {
			return err
		}
		request.IsConfirmed = true
	}
	isDone, err := at.ask(ctx, request)
	if err != nil {
		return err
	}
	if _, err := at.describe(ctx, id); err != nil { // it may have landed meanwhile
		return err
	}
	if isDone {
		terminal.Line(os.Stdout, "cancelled %s", id)
	} else {
		terminal.Line(os.Stdout, "cancelled %s: the other end hears of it when this one next runs", id)
	}
	if t.MayStillLand {
		slog.Warn("all its pieces are in the queue, so it lands unless the receiver lacks some: cancel it there too")
	}
	return nil
}

// confirm has the operator type the name of a file that may be lost for good.
func confirm(ctx context.Context, t operator.Transfer, typed string) error {
	why := "its pieces may be the last copy of " + t.Name
	if t.Name == t.ID {
		why = "nothing is known of it here, and its pieces may be a last copy"
	}
	if typed == "" && term.IsTerminal(int(os.Stdin.Fd())) {
		terminal.Line(os.Stderr, "To cancel %s, type %s: %s.", t.ID, t.Name, why)
		answers := make(chan string, 1)
		go func() {
			answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer confirms nothing
			answers <- strings.TrimSpace(answer)
		}()
		select {
		case typed = <-answers:
		case <-ctx.Done():
		}
	}
	if typed != t.Name {
		return fmt.Errorf("%s: to drop them, add --confirm %q", why, t.Name)
	}
	return nil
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
	return withEnd(command, func(ctx context.Context, at end, args []string) error {
		isDone, err := at.ask(ctx, &operator.Request{Action: operator.Retry, Subject: args[0], User: operator.CurrentUser()})
		switch {
		case err != nil:
			return fmt.Errorf("%.100q is not tried again: %w", args[0], err)
		case isDone:
			terminal.Line(os.Stdout, "%s is being tried again: piecewise history tells how that ends", args[0])
		default:
			terminal.Line(os.Stdout, "%s is tried again when its agent next runs", args[0])
		}
		return nil
	})
}
