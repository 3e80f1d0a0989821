// Package job holds what the stages of one sender share: its options, its input, its queues
// and its state. A job is one command line, across the times that it is run.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/iterator"
)

// ErrTimeout marks the end of a run that has waited for WaitTimeout.
var ErrTimeout = errors.New("timed out")

// Timeout returns the error of a run that has waited for WaitTimeout. That of a stream is no
// ErrTimeout, since a second call would send only what is left of it.
func (j *Job) Timeout(when, nextStep string) error {
	cause := fmt.Sprintf("%s of %v ran out%s", optionname.Of("wait-timeout"), j.Options.WaitTimeout, when)
	if j.Options.IsStream() {
		return fmt.Errorf("timed out: %s: a stream cannot be resumed, so see whether it lands, and else send it anew from its start", cause)
	}
	return fmt.Errorf("%w: %s: check the receiver, then run the same command again to %s", ErrTimeout, cause, nextStep)
}

// Job does not change after Start, so its stages may use it on several goroutines.
type Job struct {
	*report.Reporter
	Options Options
	Policy  decide.Policy
	Input   input.Input
	// Files is the Input unless that is a stream, which is never watched or removed.
	Files  *input.Files
	Router *route.Router
	Queues []*Queue
	Keys   pack.Keys
	// Transmitter is for the goroutine that runs the sender.
	Transmitter *transmit.Transmitter

	// State and Stored are set by Start.
	State  *sendstate.State
	Stored sendstate.Job

	stream       *input.Stream
	byAddress    map[string]*Queue
	renamings    []string
	unlock       func()
	fileProblems fileProblems
	retries      retries
}

// New checks the options. It changes nothing and connects nowhere.
func New(ctx context.Context, options Options, output report.Output) (j *Job, err error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if options.IsStream() && options.Stream == nil && len(options.FromCommand) == 0 {
		return nil, option.Errorf("source", option.Stdin, "there is no stream to read: write ./- for a file of that name")
	}
	algorithm, _ := checksum.Parse(options.Cut.Checksum) // it is valid
	options.Cut.Checksum = string(algorithm)
	if options.SourceHost == "" {
		if options.SourceHost, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	j = &Job{Options: options, Policy: options.policy(), retries: retries{came: make(chan struct{}, 1)}}
	if j.Reporter, err = report.New(output, options.Events); err != nil {
		return nil, option.Blame("events", "", err)
	}
	if err := errors.Join(j.loadKeys(), j.setUpRoutes()); err != nil {
		return nil, err
	}
	j.Transmitter = transmit.New(j.Reporter, j.Keys, options.Rate, options.RateDuring...)
	if options.IsStream() {
		j.stream = &input.Stream{Reader: options.Stream, Command: options.FromCommand, Stderr: output.Stderr, Log: j.Log, TargetName: options.TargetName}
		j.Input = j.stream
		return j, nil
	}
	return j, j.selectFiles(ctx)
}

func (j *Job) loadKeys() (err error) {
	if j.Keys, err = j.Options.Keys.Load(); err != nil {
		return err
	}
	j.Policy.Recipients = j.Keys.Recipients()
	j.Policy.KeyID = j.Keys.First()
	return nil
}

func (j *Job) setUpRoutes() (err error) {
	o := j.Options
	rules := append(slices.Clip(o.Routes), route.Rule{To: o.To})
	j.Router, err = route.New(route.Options{Rules: rules, Set: o.Set, Properties: o.Properties, SourceHost: o.SourceHost, TargetHost: o.TargetHost})
	if err != nil {
		return err
	}
	j.renamings = j.Router.TemplatesOf("filename")
	j.byAddress = map[string]*Queue{}
	for _, rule := range rules {
		for _, address := range rule.To {
			if err := j.addQueue(address); err != nil {
				return option.Blame("to", "", err)
			}
		}
	}
	return nil
}

func (j *Job) selectFiles(ctx context.Context) error {
	o := j.Options
	options := source.Options{TargetName: o.TargetName, Avoid: o.Keys.Secrets(), Log: j.Log}
	options.CountRecords = func(r io.Reader) (int64, error) { return iterator.CountRecords(r, o.Cut) }
	if o.Events != report.Stdout && !redact.IsURL(o.Events) {
		options.Avoid = append(options.Avoid, o.Events)
	}
	for _, q := range j.Queues {
		options.Avoid = append(options.Avoid, q.Folder) // a symlink may lead there
	}
	selection, err := source.New(ctx, o.Settings, options)
	if err != nil {
		return err
	}
	j.Files = &input.Files{Selection: selection, Policy: j.Policy, SetsPermissions: len(j.Router.TemplatesOf("permissions")) > 0}
	j.Input = j.Files
	for _, q := range j.Queues {
		if around, found := selection.Containing(q.Identity); found {
			return fmt.Errorf("the queue %s is inside its own source %s, so its pieces would be sent too: put the queue elsewhere", q, around)
		}
	}
	return nil
}

// Key identifies the job. It leaves out what may change between two attempts at one run.
func (j *Job) Key() string {
	o := j.Options
	if o.IsStream() {
		return o.TargetName
	}
	parts := []string{o.TargetName, o.TargetHost, fmt.Sprint(o.Include, o.Exclude)}
	for _, location := range j.Files.Sources() {
		parts = append(parts, location.String())
	}
	for _, q := range j.Queues {
		parts = append(parts, q.Identity)
	}
	return checksum.Key(parts...)
}

// Start opens the state and the history, and takes the job for this process.
func (j *Job) Start(ctx context.Context) (err error) {
	if j.State, err = sendstate.Open(ctx, j.Options.State, j.Log); err != nil {
		return err
	}
	history.Begin(j.Options.State)
	j.KeepHistory(history.Of(j.Options.State, history.Sender, j.Options.Label))
	if j.stream != nil {
		err = j.startStream()
	} else {
		err = j.lock(ctx)
	}
	j.Policy.Run = j.Stored.Run
	return err
}

// startStream makes each stream a job of its own, since none can be resumed.
func (j *Job) startStream() error {
	j.Stored = sendstate.Job{Run: sendstate.NewToken(), Token: sendstate.NewToken()}
	if j.Options.Wait || len(j.Queues) > 1 {
		return j.stream.KeepIn(j.Options.State)
	}
	return nil
}

func (j *Job) lock(ctx context.Context) error {
	key := j.Key()
	lock := func() error {
		unlock, err := j.State.Lock(ctx, key)
		if err == nil {
			j.unlock = unlock
		}
		return err
	}
	err := lock()
	if errors.Is(err, sendstate.ErrBusy) && j.Options.IsDaemon {
		waiter := retry.Waiter{Log: j.Log, For: "its turn"}
		err = waiter.Until(ctx, lock)
	}
	if err != nil {
		return err
	}
	j.Stored, err = sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (sendstate.Job, error) {
		return tx.Job(checksum.Key(key, fmt.Sprint(j.Options.Watch)))
	})
	return err
}

// Close releases all that New and Start have opened. Whatever matters was synced before.
func (j *Job) Close() {
	if j.unlock != nil {
		j.unlock()
	}
	if j.State != nil {
		_ = j.State.Close()
	}
	_ = j.Input.Close()
	_ = j.Reporter.Close()
}
