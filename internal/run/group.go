package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send"
	"github.com/piecewise-mft/piecewise/internal/send/job"
)

// Group is the senders and receivers of one config file.
type Group struct {
	senders   []sender
	receivers []receiver
	once      bool
	// sent is closed once every sender has ended.
	sent   chan struct{}
	labels map[string]bool
}

type sender struct {
	*Agent
	job *job.Job
}

type receiver struct {
	*Agent
	settings *config.Receiver
	queue    carrier.Queue
}

// NewGroup checks every agent before any starts, and joins their errors. It passes over entries
// that are nil. With once, each sender makes one pass, and each receiver then empties its queue.
func NewGroup(ctx context.Context, file *config.File, p Process, once bool) (*Group, error) {
	g := &Group{once: once, sent: make(chan struct{}), labels: map[string]bool{}}
	if hasEventsOnStdout(file) { // it carries nothing else
		p.Results = nil
	}
	var failures []error
	for i, settings := range file.Senders {
		if settings != nil {
			settings.Label = cmp.Or(settings.Label, fmt.Sprint("sender-", i+1))
			failures = append(failures, option.At(settings.Label, g.addSender(ctx, settings, p.of(settings.Label))))
		}
	}
	for i, settings := range file.Receivers {
		if settings != nil {
			settings.Label = cmp.Or(settings.Label, fmt.Sprint("receiver-", i+1))
			failures = append(failures, option.At(settings.Label, g.addReceiver(ctx, settings, p.of(settings.Label))))
		}
	}
	return g, errors.Join(failures...)
}

func hasEventsOnStdout(file *config.File) bool {
	return slices.ContainsFunc(file.Senders, func(s *config.Sender) bool { return s != nil && s.Events == report.Stdout }) ||
		slices.ContainsFunc(file.Receivers, func(r *config.Receiver) bool { return r != nil && r.Events == report.Stdout })
}

// of returns the process with loggers that name one agent.
func (p Process) of(label string) Process {
	p.Log = p.Log.With(report.AgentKey, label)
	if p.Results != nil {
		p.Results = p.Results.With(report.AgentKey, label)
	}
	return p
}

func (g *Group) claimLabel(role, label string) error {
	if g.labels[role+label] {
		return option.Errorf("label", label, "two %ss have it", role)
	}
	g.labels[role+label] = true
	return nil
}

func (g *Group) addSender(ctx context.Context, settings *config.Sender, p Process) error {
	if err := g.claimLabel("sender", settings.Label); err != nil {
		return err
	}
	agent, err := NewSender(ctx, settings, p, !g.once)
	if err != nil {
		return err
	}
	g.senders = append(g.senders, sender{agent, agent.first.(*send.Sender).Job()})
	return nil
}

func (g *Group) addReceiver(ctx context.Context, settings *config.Receiver, p Process) error {
	if err := g.claimLabel("receiver", settings.Label); err != nil {
		return err
	}
	var finish <-chan struct{}
	if g.once {
		finish = g.sent
	}
	agent, err := NewReceiver(ctx, settings, p, finish)
	if err != nil {
		return err
	}
	r := receiver{agent, settings, agent.first.(*receive.Receiver).Queue()}
	err = errors.Join(g.checkApart(r), g.checkNoCircle(r))
	g.receivers = append(g.receivers, r)
	return err
}

// checkApart refuses a receiver that would wait for ever for another one's lock.
func (g *Group) checkApart(r receiver) error {
	root := func(r receiver) string { return dest.StateRoot(r.settings.Into, r.settings.State) }
	for _, other := range g.receivers {
		switch {
		case carrier.IsSameFolder(root(r), root(other)):
			return option.Errorf("into", r.settings.Into, "%s lands there too: give each receiver a folder of its own", other.label)
		case r.queue.Folder != "" && r.queue.Is(other.queue):
			return option.Errorf("from", r.settings.From, "%s reads it too: give each receiver a queue of its own", other.label)
		}
	}
	return nil
}

// checkNoCircle refuses a receiver whose files would come back to it for ever.
func (g *Group) checkNoCircle(r receiver) error {
	for _, s := range g.senders {
		o := s.job.Options
		takesAll := o.Watch && o.Recursive && len(o.Include)+len(o.Exclude)+len(o.Routes) == 0
		if !takesAll || !s.feeds(r) {
			continue
		}
		if around, found := s.job.Files.Containing(r.settings.Into); found {
			return option.Errorf("into", r.settings.Into, "%s watches %s, and would send each file again as it lands: land elsewhere", s.label, around)
		}
	}
	return nil
}

func (s sender) feeds(r receiver) bool {
	return slices.ContainsFunc(s.job.Queues, func(q *job.Queue) bool { return q.Is(r.queue) })
}

// waitsFor reports whether a sender cannot end without a receiver.
func (s sender) waitsFor(r receiver) bool {
	return s.feeds(r) && (s.job.Options.Wait || s.job.Options.MaxQueued > 0)
}

// Run runs all the agents side by side. One that fails stops no other. It is restarted,
// unless each is to run once.
func (g *Group) Run(ctx context.Context) error {
	results := make(chan error, len(g.senders)+len(g.receivers))
	aborts := make([]context.CancelCauseFunc, len(g.senders))
	var sending, receiving sync.WaitGroup
	for i, s := range g.senders {
		own, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		aborts[i] = abort
		sending.Go(func() { results <- g.runAgent(own, s.Agent, func() {}) })
	}
	for _, r := range g.receivers {
		endWaits := func() {
			for i, s := range g.senders {
				if s.waitsFor(r) {
					aborts[i](fmt.Errorf("%s has failed, so there is nobody to wait for: mend that, then run the same command again", r.label))
				}
			}
		}
		receiving.Go(func() { results <- g.runAgent(ctx, r.Agent, endWaits) })
	}
	sending.Wait()
	close(g.sent)
	receiving.Wait()
	close(results)

	var all error
	for err := range results {
		all = errors.Join(all, err)
	}
	for _, verdict := range []error{context.Canceled, report.ErrFailed, report.ErrIncomplete} {
		if errors.Is(all, verdict) {
			return verdict
		}
	}
	return nil
}

// runAgent calls onFailure if an agent that is to run once is cut short.
func (g *Group) runAgent(ctx context.Context, a *Agent, onFailure func()) error {
	if !g.once {
		return a.keepRunning(ctx)
	}
	err := a.Run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil || report.IsVerdict(err) || errors.Is(err, context.Canceled) {
		return err
	}
	a.fail(err, "%v", err)
	onFailure()
	return report.ErrFailed
}
