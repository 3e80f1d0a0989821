package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/run"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [--once] CONFIG",
		Short: "Run the senders and receivers of a YAML file",
		Long: `Run any number of senders and receivers side by side. A key in the file is a flag of
send or receive, and relative paths start from the file's folder:

  senders:   [{source: [in], to: queue, watch: true}]
  receivers: [{from: queue, into: out}]

With --once each sender makes one pass, and each receiver then empties its queue.
Otherwise SIGHUP reloads the file and its keys, and restarts only the agents that changed.`,
		Example: `  piecewise run --once examples/quickstart.yaml
  piecewise run --check /etc/piecewise/piecewise.yaml
  piecewise run /etc/piecewise/piecewise.yaml --metrics 127.0.0.1:9464`,
		Args: exactlyOne("the config file"),
	}
	var process config.Process
	var mode config.Mode
	var web config.Console
	load := bind(command, &mode, &process, &web)
	check := command.Flags().Bool("check", false, "only check the config file, and list all that is wrong with it")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		loadFile := func() (*config.File, error) { return loadUnderFlags(command, args[0], process, web) }
		file, invalid := loadFile()
		if file == nil {
			return invalid
		}
		useLogFormat(file.LogFormat)
		s := newSession(file.Process, !mode.Once && !*check)
		group, err := run.NewGroup(command.Context(), file, s.Process, mode.Once)
		if err := errors.Join(invalid, option.At(args[0], err), console.Check(file.Console)); err != nil {
			return err
		}
		if *check {
			s.Results.Info(fmt.Sprintf("%s is valid (senders: %d, receivers: %d)", args[0], len(file.Senders), len(file.Receivers)))
			return nil
		}
		if err := s.planConsole(command, file); err != nil {
			return err
		}
		tuneCollector(memoryShares(file))
		reload := run.Reload{Asked: s.hangups(), Load: loadFile, Accept: func(next *config.File) error {
			err := s.showInConsole(next)
			if err == nil {
				tuneCollector(memoryShares(next))
			}
			return err
		}}
		return s.serve(command.Context(), func(ctx context.Context) error { return group.Run(ctx, reload) })
	}
	return command
}

// loadUnderFlags reads a config file, and lets the flags that were given take the place of its keys.
// An invalid file is returned too, with its error, if it could be read.
func loadUnderFlags(command *cobra.Command, path string, process config.Process, web config.Console) (*config.File, error) {
	file, invalid := config.Load(path)
	if file == nil {
		return nil, invalid
	}
	if command.Flags().Changed("log-format") {
		file.LogFormat = process.LogFormat
	}
	if command.Flags().Changed("metrics") {
		file.Metrics = process.Metrics
	}
	file.Console = file.Console.Under(web)
	return file, invalid
}
