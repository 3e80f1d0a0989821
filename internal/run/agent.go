// Package run makes senders and receivers from their settings, and runs those of a config
// file side by side.
package run

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/receive/dest/rows"
	"github.com/piecewise-mft/piecewise/internal/receive/step/avroparquet"
	"github.com/piecewise-mft/piecewise/internal/receive/step/script"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/metrics"
	"github.com/piecewise-mft/piecewise/internal/send"
	"github.com/piecewise-mft/piecewise/internal/table"
)

// Process is what all the agents of one process share.
type Process struct {
	Results, Log   *slog.Logger
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Progress       report.Progress   // may be nil
	Metrics        *metrics.Registry // may be nil
}

// Output returns where an agent reports to. events is the address of its event log.
func (p Process) Output(role, label, events string) report.Output {
	output := report.Output{Results: p.Results, Log: p.Log, Stdout: p.Stdout, Stderr: p.Stderr, Progress: p.Progress, Problems: new(health.Set)}
	if events == report.Stdout { // it carries nothing else
		output.Results = nil
	}
	if p.Metrics != nil {
		output.Meter = p.Metrics.Agent(role, label, output.Problems)
	}
	return output
}

// attempt is a sender or a receiver, which can run once.
type attempt interface {
	Run(context.Context) error
	Place() health.Place
}

// Agent is a sender or a receiver, across its restarts.
type Agent struct {
	label  string
	output report.Output
	// first was made to check the settings, and renew makes each later attempt.
	first attempt
	renew func(context.Context) (attempt, error)
	// isOnlyOnce is set for standard input, of which a second attempt would send the rest.
	isOnlyOnce bool
}

// NewSender checks a sender's settings. A daemon waits for what is away.
func NewSender(ctx context.Context, settings *config.Sender, p Process, isDaemon bool) (a *Agent, err error) {
	options := settings.Options()
	options.Label = cmp.Or(options.Label, "send")
	options.Stream = p.Stdin
	options.IsDaemon = isDaemon
	a = &Agent{label: options.Label, output: p.Output("sender", options.Label, options.Events)}
	a.isOnlyOnce = options.IsStream() && len(options.FromCommand) == 0
	a.renew = func(ctx context.Context) (attempt, error) { return send.New(ctx, options, a.output) }
	a.first, err = a.renew(ctx)
	return a, err
}

// NewReceiver checks a receiver's settings. finish is that of receive.Options.
func NewReceiver(ctx context.Context, settings *config.Receiver, p Process, finish <-chan struct{}) (a *Agent, err error) {
	a = &Agent{label: cmp.Or(settings.Label, "receive")}
	a.output = p.Output("receiver", a.label, settings.Events)
	a.renew = func(ctx context.Context) (attempt, error) {
		options, err := receiverOptions(settings)
		if err != nil {
			return nil, err
		}
		options.Label = a.label
		options.Finish = finish
		return receive.New(ctx, options, a.output)
	}
	a.first, err = a.renew(ctx)
	return a, err
}

// receiverOptions adds the parts that only the command links.
func receiverOptions(settings *config.Receiver) (options receive.Options, err error) {
	options = settings.Options()
	if settings.ToParquet {
		options.Steps.Convert = avroparquet.Step
	}
	if settings.Script != "" {
		if options.Steps.Script, err = script.Step(settings.Script, settings.ScriptTimeout); err != nil {
			return options, &option.Error{Key: "script", Value: settings.Script, Err: err}
		}
	}
	if settings.Table != nil {
		options.Table = func(log *slog.Logger) (dest.Place, error) {
			return rows.New(table.Options(*settings.Table), settings.Into, settings.State, log)
		}
	}
	return options, nil
}

// Run makes one attempt.
func (a *Agent) Run(ctx context.Context) error {
	return a.output.Problems.Show(ctx, a.first.Place(), a.first.Run)
}

// fail reports an error that has ended an attempt.
func (a *Agent) fail(err error, format string, args ...any) {
	reporter, _ := report.New(a.output, "") // only an event log can be refused
	reporter.Fail(report.Event{Kind: report.AgentFailed, Reason: err.Error()}, format, args...)
}
