package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send"
	"github.com/piecewise-mft/piecewise/internal/send/job"
)

// Group is the senders and receivers of one config file.
type Group struct {
	file    *config.File
	process Process
	once    bool
	members []*member
	// sent is closed once every sender of a group that runs once has ended.
	sent chan struct{}
	// anEnd is ready when a member has ended.
	anEnd chan struct{}
	// problems has each agent's, by role and label. The metrics keep a set for good, so an agent
	// that a reload starts takes over its predecessor's.
	problems map[string]*health.Set
}

// member is an agent in a group.
type member struct {
	*Agent
	// A sender has a job, and a receiver a queue.
	job   *job.Job
	queue carrier.Queue

	// These are set once it has started. result is valid once ended is closed.
	stop   context.CancelCauseFunc
	ended  chan struct{}
	result error
}

func (m *member) isSender() bool { return m.job != nil }

// NewGroup checks every agent before any starts, and joins their errors. It passes over entries
// that are nil. With once, each sender makes one pass, and each receiver then empties its queue.
func NewGroup(ctx context.Context, file *config.File, p Process, once bool) (*Group, error) {
	g := &Group{file: file, process: p, once: once, sent: make(chan struct{}), anEnd: make(chan struct{}, 1), problems: map[string]*health.Set{}}
	if hasEventsOnStdout(file) { // it carries nothing else
		p.Results = nil
	}
	giveLabels("sender", file.Senders, func(s *config.Sender) *string { return &s.Label })
	giveLabels("receiver", file.Receivers, func(r *config.Receiver) *string { return &r.Label })
	failures := []error{option.At("notify", checkNotify(file.Notify))}
	for _, settings := range file.Senders {
		if settings != nil {
			failures = append(failures, option.At(settings.Label, g.addSender(ctx, settings, p.of(settings.Label))))
		}
	}
	for _, settings := range file.Receivers {
		if settings != nil {
			failures = append(failures, option.At(settings.Label, g.addReceiver(ctx, settings, p.of(settings.Label))))
		}
	}
	return g, errors.Join(failures...)
}

// giveLabels names each entry that has no label by its place in the list, or the next that is free.
func giveLabels[T config.Sender | config.Receiver](role string, entries []*T, labelOf func(*T) *string) {
	isTaken := map[string]bool{}
	for _, entry := range entries {
		if entry != nil {
			isTaken[*labelOf(entry)] = true
		}
	}
	for i, entry := range entries {
		for number := i + 1; entry != nil && *labelOf(entry) == ""; number++ {
			if label := fmt.Sprint(role, "-", number); !isTaken[label] {
				isTaken[label] = true
				*labelOf(entry) = label
			}
		}
	}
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

func (g *Group) addSender(ctx context.Context, settings *config.Sender, p Process) error {
	agent, err := NewSender(ctx, settings, p, !g.once)
	if err != nil {
		return err
	}
	return g.add(&member{Agent: agent, job: agent.attempts.Unused.(*send.Sender).Job()})
}

func (g *Group) addReceiver(ctx context.Context, settings *config.Receiver, p Process) error {
	var finish <-chan struct{}
	if g.once {
		finish = g.sent
	}
	agent, err := NewReceiver(ctx, settings, p, finish)
	if err != nil {
		return err
	}
	r := &member{Agent: agent, queue: agent.attempts.Unused.(*receive.Receiver).Queue()}
	return errors.Join(g.checkApart(r), g.checkNoCircle(r), g.add(r))
}

func (g *Group) add(m *member) error {
	if g.problems[m.role+m.label] != nil {
		return option.Errorf("label", m.label, "two %ss have it", m.role)
	}
	g.problems[m.role+m.label] = m.output.Problems
	m.companions.notify = g.file.Notify
	m.companions.isFromFile = true
	g.members = append(g.members, m)
	return nil
}

// checkApart refuses a receiver that would wait for ever for another one's lock.
func (g *Group) checkApart(r *member) error {
	settings := r.settings.receiver
	for _, other := range g.members {
		switch {
		case other.isSender():
		case carrier.IsSameFolder(filepath.Dir(r.attempts.Folder), filepath.Dir(other.attempts.Folder)):
			return option.Errorf("into", settings.Into, "%s lands there too: give each receiver a folder of its own", other.label)
		case !strings.HasPrefix(r.queue.Identity, "amqp") && r.queue.Is(other.queue):
			return option.Errorf("from", settings.From, "%s reads it too: give each receiver a queue of its own", other.label)
		}
	}
	return nil
}

// checkNoCircle refuses a receiver whose files would come back to it for ever.
func (g *Group) checkNoCircle(r *member) error {
	into := r.settings.receiver.Into
	for _, s := range g.members {
		if !s.feeds(r) {
			continue
		}
		o := s.job.Options
		if takesAll := o.Watch && o.Recursive && len(o.Include)+len(o.Exclude)+len(o.Routes) == 0; !takesAll {
			continue
		}
		if around, found := s.job.Files.Containing(into); found {
			return option.Errorf("into", into, "%s watches %s, and would send each file again as it lands: land elsewhere", s.label, around)
		}
	}
	return nil
}

func (m *member) feeds(r *member) bool {
	return m.isSender() && !r.isSender() && slices.ContainsFunc(m.job.Queues, func(q *job.Queue) bool { return q.Is(r.queue) })
}

// waitsFor reports whether a sender cannot end without a receiver.
func (m *member) waitsFor(r *member) bool {
	return m.feeds(r) && (m.job.Options.Wait || m.job.Options.MaxQueued > 0)
}
