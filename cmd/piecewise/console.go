package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
)

const defaultConsole = "127.0.0.1:8464"

func consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "console CONFIG | --into DIR | --state DIR",
		Short: "Serve the web console for agents that are stopped, or run elsewhere on this host",
		Long: `Serve the web console from the state of a config file's agents, of a receiver, or of the
senders of a state folder. It starts no agent, and prints the links that log in. The address
is the config's console, or else ` + defaultConsole + `. An agent can also serve its own, with --console.`,
		Example: `  piecewise console /etc/piecewise/piecewise.yaml
  piecewise console /etc/piecewise/piecewise.yaml --link
  piecewise console --into inbox --console 127.0.0.1:8500`,
		Args: cobra.MaximumNArgs(1),
	}
	var place config.History
	var web config.Console
	load := bind(command, &place, &web)
	onlyLinks := command.Flags().Bool("link", false, "only print the links that log in, for a console that an agent serves")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		loadFile := func() (*config.File, error) {
			file, err := agentsToShow(command, place, args)
			if err != nil {
				return nil, err
			}
			file.Console = file.Console.Under(web)
			file.Console.Address = cmp.Or(file.Console.Address, defaultConsole)
			return file, console.Check(file.Console)
		}
		file, err := loadFile()
		if err != nil {
			return err
		}
		if _, err := os.Stat(place.Into); place.Into != "" && !locate.IsURL(place.Into) && err != nil {
			return runError{fmt.Errorf("the receiver's state cannot be read (check --into): %w", err)}
		}
		if *onlyLinks {
			links, err := console.ReadLinks(file)
			if err == nil {
				printLinks(links)
			}
			return ran(err)
		}
		s := newSession(config.Process{}, true)
		s.shown = file
		s.printsLinks = true
		hangups := s.hangups()
		return s.serve(command.Context(), func(ctx context.Context) error {
			reloadConsole(ctx, hangups, func() error {
				file, err := loadFile()
				if err != nil {
					return err
				}
				return s.showInConsole(file)
			})
			return nil
		})
	}
	return command
}

// agentsToShow returns those of a config file, or one without a label for --into or --state.
func agentsToShow(command *cobra.Command, place config.History, args []string) (*config.File, error) {
	if len(args) > 0 && namesSite(command) {
		return nil, fmt.Errorf("%q is one argument too many: give a config file, or --into or --state", args[0])
	}
	if len(args) > 0 {
		return loadConfig(args[0])
	}
	s, err := siteOfFlags(place.Into, place.State)
	if s.isReceiver() {
		return &config.File{Receivers: []*config.Receiver{{Into: s.into, State: s.state}}}, err
	}
	sender := new(config.Sender)
	sender.State = s.state
	return &config.File{Senders: []*config.Sender{sender}}, err
}

// planConsole has a daemon serve the console that its settings ask for. A run that ends by itself
// serves none, so that a cron job can share its config with a console that is running.
func (s *session) planConsole(command *cobra.Command, file *config.File) error {
	if s.isDaemon {
		s.shown = file
		return console.Check(file.Console)
	}
	if command.Flags().Changed("console") {
		return option.Errorf("console", "", "this run ends by itself: look at its state with piecewise console")
	}
	return nil
}

// showInConsole starts, changes or ends the console. It keeps the tokens out of a log.
func (s *session) showInConsole(file *config.File) error {
	links, isNew, err := s.console.Show(file)
	switch {
	case !isNew:
	case s.printsLinks || term.IsTerminal(int(os.Stdout.Fd())):
		printLinks(links)
	default:
		s.Log.Info(fmt.Sprintf("the console is at %s: log in with the token in %s, or get a link from piecewise console --link", links.Home, links.TokenFile))
	}
	return err
}

func printLinks(links console.Links) {
	fmt.Printf("Console:   %s\nRead-only: %s\n", links.Operator, links.ReadOnly)
}

// reloadConsole reads the console's settings, certificate and tokens again whenever it is asked to.
func reloadConsole(ctx context.Context, asked <-chan os.Signal, reload func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
		}
		if err := reload(); err != nil {
			slog.Error("the console was not reloaded, and goes on as before: " + oneLine(err))
		}
	}
}
