// Piecewise moves files through a message queue. Run piecewise --help.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive/step/script"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// The exit codes.
const (
	exitDone       = 0
	exitFailed     = 1
	exitUsage      = 2
	exitIncomplete = 3
)

func main() {
	script.ServeIfChild()
	os.Exit(execute())
}

func execute() int {
	tuneRuntime()
	registerDrivers()
	optionname.UseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	useLogFormat(typedLogFormat(os.Args[1:]))

	command, err := rootCommand().ExecuteContextC(ctx)
	_, hasRun := errors.AsType[runError](err)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, report.ErrIncomplete):
		return exitIncomplete
	case errors.Is(err, report.ErrFailed):
		return exitFailed
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		slog.Error("stopped before the end: run the same command again to go on")
		return exitFailed
	case hasRun:
		slog.Error(oneLine(err))
		return exitFailed
	}
	for _, mistake := range option.Split(err) {
		slog.Error(explainUsage(command, mistake))
	}
	return exitUsage
}

// oneLine joins the lines of several errors, or of cobra's suggestions.
func oneLine(err error) string {
	return strings.NewReplacer("\n\nDid you mean this?\n\t", ": the nearest is ", "\n\t", " or ", "\n", "; ").Replace(strings.TrimSpace(err.Error()))
}

// runError marks a failure of the work itself. Every other error is one of usage.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// ran turns the result of a command's work into that of the command.
func ran(err error) error {
	if err == nil {
		return nil
	}
	return runError{err}
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "piecewise",
		Short: "Move files through a message queue, whole and verified",
		Long: `Piecewise cuts files into pieces, carries them through RabbitMQ, a store or a folder,
and lands each file on the other side once it is whole and verified.

A QUEUE is a folder's path, amqp[s]://user:password@host:port/vhost?queue=NAME,
or a store's URL such as s3://BUCKET/PATH.
Settings can come from variables too: --target-name is PIECEWISE_TARGET_NAME.

Exit codes: 0 all done; 1 something failed or was refused; 2 wrong usage or
configuration; 3 nothing failed, but something is incomplete.`,
		Example: `  piecewise send payroll.dat --to queue
  piecewise receive --from queue --into inbox --once`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Moving files", sendCommand(), receiveCommand(), runCommand(), relayCommand(), resendCommand())
	addGroup(root, "Looking", append(reportCommands(), inspectCommand(), consoleCommand(), demoCommand())...)
	addGroup(root, "Stepping in", pauseCommand(), resumeCommand(), cancelCommand(), retryCommand(), dismissCommand())
	addGroup(root, "Keys", keyCommands()...)
	addGroup(root, "Tables", ingestCommand(), schemaCommand(), tableCommand())
	root.AddCommand(versionCommand(), manCommand())
	root.SetVersionTemplate(versionLine())
	refuseUnknownTopics(root)
	return root
}

// addGroup lists commands under one heading of the help page.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, command := range commands {
		command.GroupID = heading
		root.AddCommand(command)
	}
}

// tuneCollector collects rarely while the heap is small, and often as it nears what so many agents
// should stay under. Most of the live heap is a few reused buffers for each.
func tuneCollector(agents int) {
	// Of 128 MiB, SQLite takes some 10 outside the heap, and the first agent's share also holds the binary.
	const firstShare, furtherShare = 64 << 20, 80 << 20
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(firstShare + int64(max(agents-1, 0))*furtherShare)
	}
}

// memoryShares counts a file's agents, and twice those that load tables or convert to Parquet.
func memoryShares(file *config.File) int {
	shares := len(file.Senders) + len(file.Receivers)
	for _, receiver := range file.Receivers {
		if receiver.Table != nil || receiver.ToParquet {
			shares++
		}
	}
	return shares
}

// tuneRuntime yields to the runtime's own variables.
func tuneRuntime() {
	tuneCollector(1)
	// A goroutine that waits for the disk keeps its processor for a while. With only as
	// many as there are cores, the checksum would wait behind it.
	const processors = 6
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < processors {
		runtime.GOMAXPROCS(processors)
	}
}
