package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/agent"
	"github.com/piecewise-mft/piecewise/internal/report/metrics"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
)

// newEnvironment sets up the log and the progress bars. Call env.Bars.Close at the end.
func newEnvironment(process config.Process) agent.Environment {
	env := agent.Environment{Stdin: os.Stdin}
	if process.LogFormat != "json" {
		env.Bars = terminal.NewBars(os.Stderr)
	}
	env.Log = terminal.NewLogger(env.Bars.Above(os.Stderr), process.LogFormat)
	env.Results = env.Bars.Above(os.Stdout)
	slog.SetDefault(env.Log)
	if process.Metrics != "" {
		env.Metrics = metrics.New()
	}
	return env
}

// serve runs an agent's work, beside its metrics if they are asked for.
func serve(ctx context.Context, process config.Process, env agent.Environment, isDaemon bool, work func(context.Context) error) error {
	defer env.Bars.Close()
	// A log's reader that goes away must not kill the agent. Ignore would be inherited
	// by an on-arrival command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if env.Metrics != nil {
		if err := env.Metrics.Serve(ctx, process.Metrics); err != nil {
			return runError{err}
		}
	}
	return ran(work(ctx), isDaemon)
}
