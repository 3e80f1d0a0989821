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
	"github.com/piecewise-mft/piecewise/internal/console"
	"github.com/piecewise-mft/piecewise/queue/amqp"
)

// Group is the senders and receivers of one config file.
type Group struct {
	members []member
	// sent is closed once every sender has ended.
	sent    chan struct{}
	senders int
}

type member struct {
	*reporter
	run func(context.Context) error
}

// NewGroup checks every agent before any starts. With once, each sender makes one
// pass, and each receiver then empties its queue.
func NewGroup(ctx context.Context, file *config.File, env Environment, once bool) (*Group, error) {
	g := &Group{sent: make(chan struct{}), senders: len(file.Senders)}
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
		own.Log = env.Log.With(slog.String(console.AgentKey, *label))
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
		g.members = append(g.members, member{sender.reporter, sender.Run})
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
		g.members = append(g.members, member{receiver.reporter, receiver.Run})
	}
	// Standard output that carries one agent's events carries nothing else.
	quiet := slices.ContainsFunc(g.members, func(m member) bool { return m.quiet })
	for _, m := range g.members {
		m.quiet = quiet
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
		feedsIt := slices.ContainsFunc(s.router.lanes, func(l *lane) bool { return isSameQueue(l.queue, r.queue) })
		if !takesAll || !feedsIt || len(s.settings.Routes) > 0 {
			continue
		}
		if around, found := s.selection.Containing(r.settings.Into); found {
			return &config.Error{Key: "into", Value: r.settings.Into, Err: fmt.Errorf("%s watches %s, and would send each file again as it lands: land elsewhere", s.settings.Label, around)}
		}
	}
	return nil
}

// Run runs all the agents side by side. One that fails stops no other.
func (g *Group) Run(ctx context.Context) error {
	results := make([]error, len(g.members))
	var senders, receivers sync.WaitGroup
	for i, m := range g.members {
		group := &receivers
		if i < g.senders {
			group = &senders
		}
		group.Go(func() {
			err := m.run(ctx)
			if err != nil && !errors.Is(err, ErrFailed) && !errors.Is(err, ErrIncomplete) && !errors.Is(err, context.Canceled) {
				m.Log.Error(err.Error())
				m.metrics.SetProblem(fmt.Errorf("it has stopped: %w", err))
				err = ErrFailed
			}
			results[i] = err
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
