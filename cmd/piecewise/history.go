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
	"time"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/history/export"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// People are shown this many entries, unless they ask for more. An export has all.
const shownEntries = 100

// historyRequest is a command line of history.
type historyRequest struct {
	sites         []site
	query         history.Query
	asJSON, asCSV bool
	verifies      bool
	anchors       []history.Anchor
}

func historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history [CONFIG] [ID] [--into DIR | --state DIR]",
		Short: "Search what has happened to files, or tell one transfer's story",
		Long: `Search the history of a receiver, or with --state alone of the senders, or of all the
agents of a config file. They may be running or not. With the ID of a transfer, tell
its story. Entries are kept for 400 days.`,
		Example: `  piecewise history --into inbox --partner branch2 --since 12h
  piecewise history --into inbox 8c1f0e2d5b7a9c34
  piecewise history /etc/piecewise/piecewise.yaml --outcome failed --since 2026-01 --csv
  piecewise history --into inbox --verify`,
		Args: cobra.MaximumNArgs(2),
	}
	var settings config.History
	load := bind(command, &settings)
	flags := command.Flags()
	search := addSearchFlags(flags)
	var r historyRequest
	limit := flags.Uint32("limit", 0, fmt.Sprintf("only the latest `N` entries, or all for 0 (default: %d, but all in an export)", shownEntries))
	flags.BoolVar(&r.asJSON, "json", false, "print a JSON object a line, with the fields of an event")
	flags.BoolVar(&r.asCSV, "csv", false, "print CSV, for spreadsheets")
	flags.BoolVar(&r.verifies, "verify", false, "check that no entry was altered or removed, and print an anchor")
	anchors := flags.StringArray("anchor", nil, "with --verify, check against this `ANCHOR` of an earlier check (repeatable)")

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if err := load(); err != nil {
			return err
		}
		if r.query, err = search.parse(); err != nil {
			return err
		}
		r.query.Limit = int(*limit)
		if !flags.Changed("limit") && !r.asJSON && !r.asCSV {
			r.query.Limit = shownEntries
		}
		if err := r.takeArguments(command, settings, args); err != nil {
			return err
		}
		if err := errors.Join(r.takeAnchors(*anchors), r.check(search.isTyped())); err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		return ran(errors.Join(r.answer(command.Context(), out, search.isTyped()), out.Flush()))
	}
	return command
}

// takeArguments takes a lone argument for a config file if there is such a file, and no flag names a site.
func (r *historyRequest) takeArguments(command *cobra.Command, settings config.History, args []string) (err error) {
	hasConfig := len(args) == 2 || (len(args) == 1 && !namesSite(command) && exists(args[0]))
	if hasConfig {
		r.sites, err = sitesOfConfig(command, args[0])
		args = args[1:]
	} else {
		r.sites = make([]site, 1)
		r.sites[0], err = siteOfFlags(settings.Into, settings.State)
	}
	if len(args) == 0 {
		return err
	}
	r.query.TransferID = args[0]
	if args[0] == "" {
		return errors.New("the ID is empty")
	}
	return err
}

func (r *historyRequest) takeAnchors(texts []string) error {
	for _, text := range texts {
		anchor, err := history.ParseAnchor(text)
		if err != nil {
			return option.Blame("anchor", text, err)
		}
		r.anchors = append(r.anchors, anchor)
		r.verifies = true
	}
	return nil
}

func (r *historyRequest) check(isSearch bool) error {
	switch {
	case r.asJSON && r.asCSV:
		return option.Errorf("csv", "", "give it or --json, not both")
	case r.verifies && (isSearch || r.asCSV || r.query.TransferID != ""):
		return option.Errorf("verify", "", "it checks a whole history: leave out the search, the ID and --csv")
	case len(r.anchors) > 0 && len(r.sites) > 1:
		return option.Errorf("anchor", "", "it belongs to one history: give --into or --state in place of the config file")
	}
	return nil
}

func (r *historyRequest) answer(ctx context.Context, out *bufio.Writer, isSearch bool) error {
	if r.verifies {
		return r.verify(ctx, out)
	}
	logs, err := openHistories(ctx, r.sites)
	for _, log := range logs {
		defer log.Close()
	}
	if err != nil {
		return err
	}
	if r.query.TransferID == "" || isSearch || r.asJSON || r.asCSV {
		return r.list(ctx, out, logs)
	}
	story, err := history.Tell(ctx, logs, r.query.TransferID)
	if errors.Is(err, history.ErrUnknownTransfer) {
		return r.unknownTransfer()
	}
	if err == nil {
		terminal.PrintStory(out, story)
	}
	return err
}

func (r *historyRequest) unknownTransfer() error {
	return fmt.Errorf("%.100q is no transfer in the history of %s, and no config file: to search for a file, give --name", r.query.TransferID, r.sites[0].name())
}

// openHistories passes over agents that have nothing to tell yet. A folder that no agent has used must not pass for one of those.
func openHistories(ctx context.Context, sites []site) (logs []*history.Log, err error) {
	for _, s := range sites {
		log := history.OpenToRead(s.folder())
		_, err := log.Last(ctx)
		wasUsed := sendstate.Exists(s.folder()) || (s.isReceiver() && exists(s.folder()))
		switch {
		case err == nil:
			logs = append(logs, log)
		case !errors.Is(err, fs.ErrNotExist):
			return logs, fmt.Errorf("the history cannot be read: %w", err)
		case wasUsed:
		case len(s.labels) > 0:
			warnOfUnusedSite(s)
		default:
			return logs, fmt.Errorf("%s has no history: give --into with a receiver's folder, or --state with the senders'", s.name())
		}
	}
	return logs, nil
}

func (r *historyRequest) list(ctx context.Context, out *bufio.Writer, logs []*history.Log) error {
	write := func(e history.Entry) error {
		_, err := fmt.Fprintln(out, terminal.Printable(terminal.EntryLine(e)))
		return err
	}
	flush := out.Flush
	switch {
	case r.asJSON:
		write = func(e history.Entry) error { return terminal.PrintJSON(out, &e, "") }
	case r.asCSV:
		csv := export.NewCSV(os.Stdout)
		csv.Clean = terminal.CleanerFor(os.Stdout)
		write = csv.Write
		flush = csv.Flush
	}
	count := 0
	isCut, err := history.List(ctx, logs, r.query, func(e history.Entry) error {
		count++
		return write(e)
	})
	if err := errors.Join(err, flush()); err != nil {
		return err
	}
	switch {
	case isCut:
		slog.Info(fmt.Sprintf("those are the latest %d: narrow the search, or give --limit 0 for all", count))
	case count == 0 && r.query.TransferID != "":
		return r.unknownTransfer()
	case count == 0 && !r.asJSON && !r.asCSV:
		slog.Info("no entry matches")
	}
	return nil
}

// verify goes on to the other histories if one fails.
func (r *historyRequest) verify(ctx context.Context, w io.Writer) (failures error) {
	for _, s := range r.sites {
		log := history.OpenToRead(s.folder())
		verified, err := log.Verify(ctx, r.anchors...)
		_ = log.Close() // it was only read
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = fmt.Errorf("there is no %s: no agent has run there yet, or it has been removed", log.Path())
		case errors.Is(err, history.ErrAltered):
			err = fmt.Errorf("%s: %w", log.Path(), err)
		case err == nil:
			err = r.printVerified(w, log.Path(), verified)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func (r *historyRequest) printVerified(w io.Writer, path string, v history.Verified) error {
	if r.asJSON {
		return terminal.PrintJSON(w, struct {
			History string    `json:"history"`
			Entries int64     `json:"entries"`
			Oldest  time.Time `json:"oldest,omitzero"`
			Newest  time.Time `json:"newest,omitzero"`
			Anchor  string    `json:"anchor"`
		}{path, v.Count, v.Oldest, v.Newest, v.Anchor.String()}, "")
	}
	terminal.Line(w, "%s is intact", path)
	terminal.Line(w, "Entries: %d", v.Count)
	if v.Count > 0 {
		terminal.Line(w, "Added:   %s to %s", terminal.Clock(v.Oldest), terminal.Clock(v.Newest))
	}
	terminal.Line(w, "Anchor:  %s", v.Anchor)
	return nil
}
