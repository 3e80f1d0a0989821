package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/queue/amqp"
)

// Group is the senders and receivers of one config file.
type Group struct {
	members []*member
	once    bool
	// sent is closed once every sender has ended.
	sent    chan struct{}
	senders int
}

// NewGroup checks every agent before any starts. With once, each sender makes one
// pass, and each receiver then empties its queue.
func NewGroup(ctx context.Context, file *config.File, env Environment, once bool) (*Group, error) {
	g := &Group{sent: make(chan struct{}), senders: len(file.Senders), once: once}
	labels := map[string]bool{}
	named := func(label *string, role string, index int) (Environment, error) {
		if *label == "" {
			*label = fmt.Sprintf("%s-%d", role, index+1)
		}
		if labels[role+*label] {
			return env, &config.Error{Key: "label", Value: *label, Err: fmt.Errorf("two %ss have it", role)}
		}
		labels[role+*label] = true
		own := env
		own.problems = new(health.Set)
		own.Log = env.Log.With(slog.String(terminal.AgentKey, *label))
		return own, nil
	}
	var senders []*Sender
	for i, settings := range file.Senders {
		own, err := named(&settings.Label, "sender", i)
		if err != nil {
			return nil, err
		}
		sender, err := NewSender(ctx, settings, own, !once)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Label, err)
		}
		senders = append(senders, sender)
		g.members = append(g.members, &member{
			agent: sender, place: sender.place(), isOnlyOnce: sender.stdin != nil && len(settings.FromCommand) == 0,
			renew: func(ctx context.Context) (restartable, error) { return NewSender(ctx, settings, own, !once) },
		})
	}
	var finish <-chan struct{}
	if once {
		finish = g.sent
	}
	var receivers []*Receiver
	for i, settings := range file.Receivers {
		own, err := named(&settings.Label, "receiver", i)
		if err != nil {
			return nil, err
		}
		receiver, err := NewReceiver(ctx, settings, own, finish)
		if err == nil {
			err = cmp.Or(checkApart(receiver, receivers), checkNoCircle(receiver, senders))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Label, err)
		}
		receivers = append(receivers, receiver)
		g.members = append(g.members, &member{
			agent: receiver, place: receiver.place(),
			renew: func(ctx context.Context) (restartable, error) { return NewReceiver(ctx, settings, own, finish) },
		})
	}
	// Standard output that carries one agent's events carries nothing else.
	quiet := slices.ContainsFunc(g.members, func(m *member) bool { return m.agent.voice().quiet })
	for _, m := range g.members {
		m.agent.voice().quiet = quiet
	}
	return g, nil
}

// checkApart refuses a receiver that would wait for ever for another one's lock.
func checkApart(r *Receiver, others []*Receiver) error {
	for _, other := range others {
		switch {
		case isSameFolder(r.root, other.root):
			return &config.Error{Key: "into", Value: r.settings.Into, Err: fmt.Errorf("%s lands there too: give each receiver a folder of its own", other.settings.Label)}
		case !amqp.IsURL(r.settings.From) && isSameQueue(r.queue, other.queue):
			return &config.Error{Key: "from", Value: r.settings.From, Err: fmt.Errorf("%s reads it too: give each receiver a queue of its own", other.settings.Label)}
		}
	}
	return nil
}

// checkNoCircle refuses a receiver whose files would come back to it for ever.
func checkNoCircle(r *Receiver, senders []*Sender) error {
	for _, s := range senders {
		takesAll := s.settings.Watch && s.settings.Recursive && len(s.settings.Include)+len(s.settings.Exclude) == 0
		if !takesAll || !s.feeds(r) || len(s.settings.Routes) > 0 {
			continue
		}
		if around, found := s.selection.Containing(r.settings.Into); found {
			return &config.Error{Key: "into", Value: r.settings.Into, Err: fmt.Errorf("%s watches %s, and would send each file again as it lands: land elsewhere", s.settings.Label, around)}
		}
	}
	return nil
}

func (s *Sender) feeds(r *Receiver) bool {
	return slices.ContainsFunc(s.router.lanes, func(l *lane) bool { return isSameQueue(l.queue, r.queue) })
}

// Run runs all the agents side by side. One that fails stops no other. It is restarted,
// unless each is to run once.
func (g *Group) Run(ctx context.Context) error {
	results := make([]error, len(g.members))
	contexts := make([]context.Context, len(g.members))
	for i, m := range g.members {
		contexts[i], m.abort = context.WithCancelCause(ctx)
		defer m.abort(nil)
	}
	var senders, receivers sync.WaitGroup
	for i, m := range g.members {
		group := &receivers
		if i < g.senders {
			group = &senders
		}
		group.Go(func() {
			if g.once {
				results[i] = g.runOnce(contexts[i], m)
			} else {
				results[i] = m.agent.voice().published(contexts[i], m.place, m.keepRunning)
			}
		})
	}
	senders.Wait()
	close(g.sent)
	receivers.Wait()
	all := errors.Join(results...)
	for _, verdict := range []error{context.Canceled, ErrFailed, ErrIncomplete} {
		if errors.Is(all, verdict) {
			return verdict
		}
	}
	return nil
}

// runOnce ends the senders that would wait in vain for a receiver that has failed.
func (g *Group) runOnce(ctx context.Context, m *member) error {
	err := m.agent.voice().published(ctx, m.place, m.agent.run)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil || isVerdict(err) || errors.Is(err, context.Canceled) {
		return err
	}
	m.agent.voice().Log.Error(err.Error())
	receiver, isReceiver := m.agent.(*Receiver)
	for _, other := range g.members {
		s, isSender := other.agent.(*Sender)
		if isReceiver && isSender && s.feeds(receiver) && (s.settings.Wait || s.settings.MaxQueued > 0) {
			other.abort(fmt.Errorf("%s has failed, so there is nobody to wait for: mend that, then run the same command again", receiver.settings.Label))
		}
	}
	return ErrFailed
}
