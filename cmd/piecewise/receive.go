package main

import (
	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/run"
)

func receiveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "receive --from QUEUE --into DIR",
		Short: "Put pieces together, verify the files and land them",
		Long: `Receive pieces until stopped, or with --once until the queue is empty. A file
appears under its name only when it is whole and verified. What is refused is kept,
with its reason, in DIR/.piecewise/rejected.`,
		Example: `  piecewise receive --from /mnt/share/queue --into inbox --once
  piecewise receive --from 'amqp://app@broker/?queue=files' --into inbox --events events.jsonl
  piecewise receive --from queue --into inbox --target-encoding UTF-8 --target-newline lf
  piecewise receive --from queue --into s3://bucket/inbox --if-exists rename`,
		Args: onlyFlags,
	}
	var settings config.Receiver
	var process config.Process
	var mode config.Mode
	var web config.Console
	load := bind(command, &settings, &mode, &process, &web)
	groupFlagsBySubject(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := load(); err != nil {
			return err
		}
		var finish <-chan struct{}
		if mode.Once {
			finish = receive.AtOnce()
		}
		s := newSession(process, !mode.Once)
		receiver, err := run.NewReceiver(command.Context(), &settings, s.Process, finish)
		if err != nil {
			return err
		}
		settings.Label = receiver.Label()
		alone := &config.File{Receivers: []*config.Receiver{&settings}, Console: web}
		tuneCollector(memoryShares(alone))
		if err := s.planConsole(command, alone); err != nil {
			return err
		}
		return s.serveAgent(command.Context(), receiver)
	}
	return command
}
