package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/send/sendstatus"
)

func reportCommands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), historyCommand(), gatherCommand()}
}

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status --into DIR | --state DIR | CONFIG",
		Short: "Show what landed or was sent, what is incomplete or refused, and the open problems",
		Long:  "Show where a receiver stands, or with --state alone the senders, or all the agents of\na config file. They may be running or not.",
		Example: `  piecewise status --into inbox
  piecewise status --into inbox --json > status.json
  piecewise status --state ~/.local/state/piecewise
  piecewise status /etc/piecewise/piecewise.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	var settings config.Status
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		if len(args) > 0 {
			sites, err := sitesOfConfig(command, args[0])
			if err != nil {
				return err
			}
			return ran(errors.Join(showSites(command.Context(), out, sites, settings), out.Flush()))
		}
		s, err := siteOfFlags(settings.Into, settings.State)
		if err != nil {
			return err
		}
		return ran(errors.Join(showSite(command.Context(), out, s, settings), out.Flush()))
	}
	return command
}

func showSite(ctx context.Context, w io.Writer, s site, settings config.Status) error {
	if s.isReceiver() {
		status, err := readInbox(ctx, s, settings.Limit)
		if err != nil {
			return fmt.Errorf("the receiver's state cannot be read (check --into): %w", err)
		}
		if !exists(s.folder()) {
			slog.Warn("no receiver has used " + s.root() + " yet: check --into")
		}
		if settings.JSON {
			return terminal.PrintJSON(w, status, "  ")
		}
		status.print(w)
		return nil
	}
	status, err := sendstatus.Read(ctx, s.state, settings.Limit)
	if err != nil {
		return fmt.Errorf("the senders' state cannot be read (check --state, or for a receiver give --into): %w", err)
	}
	if settings.JSON {
		return terminal.PrintJSON(w, status, "  ")
	}
	terminal.Line(w, "Senders with their state in %s", s.name())
	printSenders(w, status)
	return nil
}

// configStatus is that of all the agents of a config file.
type configStatus struct {
	Senders   []sendersStatus  `json:"senders"`
	Receivers []receiverStatus `json:"receivers"`
}

type sendersStatus struct {
	Labels []string `json:"labels"`
	State  string   `json:"state"`
	*sendstatus.Status
}

type receiverStatus struct {
	Label string `json:"label"`
	Into  string `json:"into"`
	inboxStatus
}

// add only warns of an agent that has never run.
func (all *configStatus) add(ctx context.Context, s site, limit int) (err error) {
	label := strings.Join(s.labels, ", ")
	if s.isReceiver() {
		one := receiverStatus{Label: label, Into: s.name()}
		if one.inboxStatus, err = readInbox(ctx, s, limit); one.Status != nil {
			all.Receivers = append(all.Receivers, one)
		}
	} else {
		one := sendersStatus{Labels: s.labels, State: s.name()}
		if one.Status, err = sendstatus.Read(ctx, s.state, limit); one.Status != nil {
			all.Senders = append(all.Senders, one)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !exists(s.folder())) {
		warnOfUnusedSite(s)
		return nil
	}
	if err != nil {
		return fmt.Errorf("the state of %s cannot be read: %w", label, err)
	}
	return nil
}

func warnOfUnusedSite(s site) {
	slog.Warn(fmt.Sprintf("%s has no state in %s: it has not run yet, or as another user", strings.Join(s.labels, ", "), s.folder()))
}

// showSites shows the others if one cannot be read.
func showSites(ctx context.Context, w io.Writer, sites []site, settings config.Status) (err error) {
	all := configStatus{Senders: []sendersStatus{}, Receivers: []receiverStatus{}}
	for _, s := range sites {
		err = errors.Join(err, all.add(ctx, s, settings.Limit))
	}
	if settings.JSON {
		return errors.Join(err, terminal.PrintJSON(w, all, "  "))
	}
	problems := 0
	for _, s := range all.Senders {
		terminal.Line(w, "== %s (state in %s)", strings.Join(s.Labels, ", "), s.State)
		printSenders(w, s.Status)
		terminal.Line(w, "")
		problems += len(s.Problems)
	}
	for _, r := range all.Receivers {
		terminal.Line(w, "== %s (into %s)", r.Label, r.Into)
		r.print(w)
		terminal.Line(w, "")
		problems += len(r.Problems)
	}
	terminal.Line(w, "Problems in all: %d", problems)
	return err
}

func printSenders(w io.Writer, status *sendstatus.Status) {
	printEntries := func(title string, entries []history.Entry, count int64) {
		terminal.PrintHeading(w, title, len(entries), count)
		for _, e := range slices.Backward(entries) {
			terminal.Line(w, "  %s", terminal.EntryLine(e))
		}
	}
	describe := func(t sendstatus.AwaitingTransfer) string {
		return fmt.Sprintf("  %s  %s  (TransferId %s, from %s, through %s)", terminal.Clock(t.StartTime), t.SourceName, t.TransferID, t.SourceHost, t.Queue)
	}
	printEntries("Sent", status.Sent, status.SentCount)
	terminal.PrintHeading(w, "Being sent", len(status.Sending), status.SendingCount)
	for _, t := range slices.Backward(status.Sending) {
		terminal.Line(w, "%s: the queue has taken %s", describe(t.AwaitingTransfer), report.Count(t.Confirmed, "piece"))
	}
	terminal.Line(w, "Awaiting a receipt: %d", status.AwaitingCount)
	for _, t := range status.Awaiting {
		terminal.Line(w, "%s", describe(t))
	}
	printEntries("Failed", status.Failed, status.FailedCount)
	terminal.PrintProblems(w, status.Problems)
}
