package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/agent"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [--once] CONFIG",
		Short: "Run the senders and receivers of a YAML file",
		Long: `Run any number of senders and receivers side by side. A key in the file is a flag of
send or receive, and relative paths start from the file's folder:

  senders:   [{source: [in], to: queue, watch: true}]
  receivers: [{from: queue, into: out}]

With --once each sender makes one pass, and each receiver then empties its queue.`,
		Example: `  piecewise run --once examples/quickstart.yaml
  piecewise run --check /etc/piecewise/piecewise.yaml
  piecewise run /etc/piecewise/piecewise.yaml --metrics 127.0.0.1:9464`,
		Args: exactlyOne("the config file"),
	}
	var process config.Process
	var mode config.Mode
	load := bind(command, &mode, &process)
	check := command.Flags().Bool("check", false, "only check the config file")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := load(); err != nil {
			return err
		}
		file, err := config.Load(args[0])
		if err != nil {
			return err
		}
		if command.Flags().Changed("log-format") {
			file.LogFormat = process.LogFormat
		}
		if command.Flags().Changed("metrics") {
			file.Metrics = process.Metrics
		}
		env := newEnvironment(file.Process)
		group, err := agent.NewGroup(command.Context(), file, env, mode.Once)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if *check {
			fmt.Fprintf(env.Results, "%s is valid (senders: %d, receivers: %d)\n", args[0], len(file.Senders), len(file.Receivers))
			return nil
		}
		return serve(command.Context(), file.Process, env, !mode.Once, group.Run)
	}
	return command
}
