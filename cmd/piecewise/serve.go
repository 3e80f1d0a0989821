package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console"
	"github.com/piecewise-mft/piecewise/internal/report/metrics"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/run"
)

// session is the terminal, the metrics and the web console of a command that runs agents.
type session struct {
	run.Process
	bars     *terminal.Bars
	address  string // of the metrics
	isDaemon bool
	console  *console.Server
	// shown has the agents that the console starts with. It is nil if they end by themselves.
	shown *config.File
	// printsLinks is set for a command whose result is the links that log in.
	printsLinks bool
}

// newSession sets up the log and the progress bars.
func newSession(settings config.Process, isDaemon bool) *session {
	style := terminal.Style{JSON: settings.LogFormat == "json", IsDaemon: isDaemon}
	s := &session{address: settings.Metrics, isDaemon: isDaemon, console: console.NewServer()}
	s.HasConsole = s.console.IsServing
	if !style.JSON {
		s.bars = terminal.NewBars(os.Stderr)
		s.Stderr = os.Stderr
	}
	s.Stdin = os.Stdin
	s.Stdout = s.bars.Above(os.Stdout)
	s.Progress = s.bars
	s.Results = terminal.NewResults(s.Stdout, style)
	s.Log = terminal.NewLog(s.bars.Above(os.Stderr), style)
	if s.address != "" {
		s.Metrics = metrics.New()
	}
	return s
}

// serve runs the agents' work, beside their metrics and their console if those are asked for.
func (s *session) serve(ctx context.Context, work func(context.Context) error) error {
	defer s.bars.Close()
	slog.SetDefault(s.Log)
	// A log's reader that goes away must not kill the agent. Ignore would be inherited
	// by an on-arrival command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if s.Metrics != nil {
		if err := s.Metrics.Serve(ctx, s.address); err != nil {
			return runError{err}
		}
	}
	defer s.console.Close()
	if s.shown != nil {
		if err := s.showInConsole(s.shown); err != nil {
			return runError{err}
		}
	}
	err := work(ctx)
	if s.isDaemon && errors.Is(err, context.Canceled) { // being stopped is its normal end
		return nil
	}
	return ran(err)
}

// serveAgent is serve for one agent.
func (s *session) serveAgent(ctx context.Context, agent *run.Agent) error {
	hangups := s.hangups()
	consoleHangups := s.hangups()
	return s.serve(ctx, func(ctx context.Context) error {
		if s.shown != nil {
			go reloadConsole(ctx, consoleHangups, func() error { return s.showInConsole(s.shown) })
		}
		return agent.RunAndReload(ctx, hangups)
	})
}

// hangups asks a daemon to reload. Any other command is ended by that signal, as usual.
func (s *session) hangups() <-chan os.Signal {
	if !s.isDaemon {
		return nil
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}

// useLogFormat has even the errors of a command line written as JSON, if that is asked for.
func useLogFormat(format string) {
	isJSON := strings.EqualFold(strings.TrimSpace(format), "json")
	slog.SetDefault(terminal.NewLog(os.Stderr, terminal.Style{JSON: isJSON}))
}
