package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/operator/pause"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
)

// Run runs all the agents side by side, until none is left. One that fails stops no other. It is
// restarted, unless each is to run once.
func (g *Group) Run(ctx context.Context, reload Reload) error {
	for _, m := range g.members {
		g.start(ctx, m)
	}
	closeSent := sync.OnceFunc(func() { close(g.sent) })
	for {
		running := slices.DeleteFunc(slices.Clone(g.members), (*member).hasEnded)
		if len(running) == 0 {
			return g.verdict()
		}
		if !slices.ContainsFunc(running, (*member).isSender) {
			closeSent()
		}
		g.endWaitsForTheFailed()
		select {
		case <-g.anEnd:
		case <-reload.Asked:
			if ctx.Err() == nil {
				g.reload(ctx, reload)
			}
		}
	}
}

func (g *Group) start(parent context.Context, m *member) {
	ctx, stop := context.WithCancelCause(parent)
	m.stop = stop
	m.ended = make(chan struct{})
	go func() {
		if g.once {
			m.result = m.runOnce(ctx)
		} else {
			m.result = m.keepRunning(ctx)
		}
		stop(nil)
		close(m.ended)
		job.Signal(g.anEnd)
	}()
}

func (m *member) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

// errCutShort is the result of an agent that was to run once, and has failed before its end.
var errCutShort = fmt.Errorf("it was cut short: %w", report.ErrFailed)

func (a *Agent) runOnce(ctx context.Context) error {
	err := a.Run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil || report.IsVerdict(err) || errors.Is(err, context.Canceled) {
		return err
	}
	a.fail(err, "%v", err)
	return errCutShort
}

// endWaitsForTheFailed stops the senders that wait for a receiver which has gone.
func (g *Group) endWaitsForTheFailed() {
	for _, r := range g.members {
		hasGone := r.hasEnded() && (errors.Is(r.result, errCutShort) || errors.Is(r.result, pause.ErrNotBegun))
		for _, s := range g.members {
			if hasGone && s.waitsFor(r) {
				s.stop(fmt.Errorf("%s has failed or is paused, so there is nobody to wait for: mend that, then run the same command again", r.label))
			}
		}
	}
}

func (g *Group) verdict() error {
	for _, verdict := range []error{context.Canceled, report.ErrFailed, report.ErrIncomplete} {
		if slices.ContainsFunc(g.members, func(m *member) bool { return errors.Is(m.result, verdict) }) {
			return verdict
		}
	}
	return nil
}
