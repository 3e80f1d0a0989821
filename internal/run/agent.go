// Package run makes senders and receivers from their settings, and runs those of a config
// file side by side.
package run

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"reflect"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/operator/pause"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/receive/dest/rows"
	"github.com/piecewise-mft/piecewise/internal/receive/step/avroparquet"
	"github.com/piecewise-mft/piecewise/internal/receive/step/script"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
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
	// HasConsole reports whether a web console is being served, for which tables keep samples. It may be nil.
	HasConsole func() bool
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

// Agent is a sender or a receiver, across its restarts and pauses.
type Agent struct {
	role, label string
	settings    settings
	// files is what settings.digestFiles gave when the agent was made.
	files    string
	output   report.Output
	attempts pause.Agent
	// isOnlyOnce is set for standard input, of which a second attempt would send the rest.
	isOnlyOnce bool

	// companions has the settings of what runs beside the agent, and newCompanions those of a reload.
	companions    companions
	newCompanions chan companions
}

// companions are the settings that can change without interrupting an agent.
type companions struct {
	expect []*config.Expect
	notify *config.Notify
	// isFromFile is false for an agent with flags, which leaves alone what a config's agent has stored.
	isFromFile bool
}

func newAgent(role, label, events string, s settings, p Process) *Agent {
	return &Agent{
		role: role, label: label, settings: s, files: s.digestFiles(),
		output: p.Output(role, label, events), newCompanions: make(chan companions, 1),
	}
}

// NewSender checks a sender's settings. A daemon waits for what is away.
func NewSender(ctx context.Context, settings *config.Sender, p Process, isDaemon bool) (*Agent, error) {
	options := settings.Options()
	options.Label = cmp.Or(options.Label, "send")
	options.Stream = p.Stdin
	options.IsDaemon = isDaemon
	a := newAgent(history.Sender, options.Label, options.Events, senderSettings(settings), p)
	a.attempts.IsStream = options.IsStream()
	a.isOnlyOnce = a.attempts.IsStream && len(options.FromCommand) == 0
	a.attempts.Next = func(ctx context.Context) (pause.Attempt, error) { return send.New(ctx, options, a.output) }
	return a, a.attempts.Check(ctx)
}

// NewReceiver checks a receiver's settings. finish is that of receive.Options.
func NewReceiver(ctx context.Context, settings *config.Receiver, p Process, finish <-chan struct{}) (*Agent, error) {
	a := newAgent(history.Receiver, cmp.Or(settings.Label, "receive"), settings.Events, receiverSettings(settings), p)
	a.companions.expect = settings.Expect
	a.attempts.Next = func(ctx context.Context) (pause.Attempt, error) {
		options, err := receiverOptions(settings, p)
		if err != nil {
			return nil, err
		}
		options.Label = a.label
		options.Finish = finish
		return receive.New(ctx, options, a.output)
	}
	return a, a.attempts.Check(ctx)
}

// receiverOptions adds the parts that only the command links.
func receiverOptions(settings *config.Receiver, p Process) (options receive.Options, err error) {
	options = settings.Options()
	if settings.ToParquet {
		options.Steps.Convert = avroparquet.Step
	}
	if settings.Script != "" {
		if options.Steps.Script, err = script.Step(settings.Script, settings.ScriptTimeout); err != nil {
			return options, option.Blame("script", settings.Script, err)
		}
	}
	if settings.Table != nil {
		options.Table = func(log *slog.Logger) (dest.Place, error) {
			place, err := rows.New(table.Options(*settings.Table), settings.Into, settings.State, log)
			return rows.WithSamples(place, p.HasConsole), err
		}
	}
	return options, nil
}

// Run runs the agent until it is done, fails or is stopped.
func (a *Agent) Run(ctx context.Context) error { return a.live(ctx, a.work) }

// live runs the agent's work with its companions beside it, and its problems on show.
func (a *Agent) live(ctx context.Context, work func(context.Context) error) error {
	return a.output.Problems.Show(ctx, a.attempts.Place, func(ctx context.Context) error {
		ended := make(chan error, 1)
		stop := a.beside(ctx)
		go func() { ended <- work(ctx) }()
		for {
			select {
			case err := <-ended:
				return cmp.Or(err, stop())
			case next := <-a.newCompanions:
				if !reflect.DeepEqual(next, a.companions) {
					_ = stop() // its verdict is for the agent's end
					a.companions = next
					stop = a.beside(ctx)
				}
			}
		}
	})
}

// takeCompanionsOf passes a reload's settings to an agent that may be running.
func (a *Agent) takeCompanionsOf(newer *Agent) {
	select {
	case <-a.newCompanions: // it has not got round to the last reload's
	default:
	}
	a.newCompanions <- newer.companions
}

// work makes one attempt, and another after each pause.
func (a *Agent) work(ctx context.Context) error { return a.attempts.Run(ctx, a.output) }

// fail reports an error that has ended an attempt.
func (a *Agent) fail(err error, format string, args ...any) {
	reporter, _ := report.New(a.output, "") // only an event log can be refused
	defer reporter.Close()
	if history.Exists(a.attempts.Folder) {
		reporter.KeepHistory(history.Of(a.attempts.Folder, a.role, a.label))
	}
	reporter.Fail(report.Event{Kind: report.AgentFailed, Reason: err.Error()}, format, args...)
}

// Label returns the agent's, which is the command's name if it was given none.
func (a *Agent) Label() string { return a.label }
