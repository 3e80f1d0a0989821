package main

import (
	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/run"
)

func sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send SOURCE... --to QUEUE",
		Short: "Cut files into pieces and put them in a queue",
		Long: `Send files, folders, objects in a store (s3://, gs://, azblob://, sftp://, ftp://,
ftps://, hdfs://), or - for standard input. A file lands under its base name, and a
folder under its own name, as with cp -r.

A run that was killed or timed out goes on where it stopped when the same command
is run again. After a completed run, the same command sends again. With --after
delete, a source goes only once its receipt has come: with --wait in the same run,
and otherwise in the next.`,
		Example: `  piecewise send payroll.dat --to /mnt/share/queue
  piecewise send reports --to 'amqp://app@broker/?queue=files' --wait --after delete
  piecewise send extract.dat --to queue --encoding IBM-037 --record-length 80 --count 1000
  piecewise send --from-command pg_dump --from-command shop --to queue --target-name shop.sql
  piecewise send outbox --to queue --target-name . --watch --after archive --archive sent`,
		Args: onlySources,
	}
	var settings config.Sender
	var process config.Process
	var web config.Console
	load := bind(command, &settings, &process, &web)
	groupFlagsBySubject(command)
	command.RunE = func(command *cobra.Command, sources []string) error {
		if err := load(sources...); err != nil {
			return err
		}
		s := newSession(process, settings.Watch)
		sender, err := run.NewSender(command.Context(), &settings, s.Process, settings.Watch)
		if err != nil {
			return err
		}
		settings.Label = sender.Label()
		if err := s.planConsole(command, &config.File{Senders: []*config.Sender{&settings}, Console: web}); err != nil {
			return err
		}
		return s.serveAgent(command.Context(), sender)
	}
	return command
}
