package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const (
	// An agent that fails starts again after a pause that doubles from the first to the longest.
	firstRestartPause   = time.Second
	longestRestartPause = time.Minute
	// After a run that completed with failures, the files that were refused go again, so the pause grows further.
	longestRetryPause = time.Hour
	// A restarted agent counts as cured once it has run this long.
	curedAfter = 3 * time.Second
)

// restartable is a sender or a receiver, for one attempt.
type restartable interface {
	run(context.Context) error
	voice() *reporter
}

func (r *reporter) voice() *reporter { return r }

// member is one agent of a group.
type member struct {
	agent restartable
	renew func(context.Context) (restartable, error)
	place place
	abort context.CancelCauseFunc
	// isOnlyOnce is set for standard input, of which a second attempt would send the rest.
	isOnlyOnce bool
}

// keepRunning starts the agent anew until it succeeds or is stopped.
func (m *member) keepRunning(ctx context.Context) error {
	first := m.agent.voice()
	agent := m.agent
	var pause time.Duration
	for {
		began := time.Now()
		err := m.attempt(ctx, agent)
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if m.isOnlyOnce {
			first.Log.Error(err.Error())
			return ErrFailed
		}
		longest := longestRestartPause
		if isVerdict(err) {
			longest = longestRetryPause
		} else if time.Since(began) > longestRestartPause {
			pause = 0
		}
		pause = min(max(2*pause, firstRestartPause), longest)
		first.Log.Error(fmt.Sprintf("%v; restarting in %v", err, pause))
		first.metrics.AddRefusal()
		first.problems.Open(health.Problem{Kind: health.Stopped, Text: "it has stopped, and is being restarted: " + err.Error()})
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
		agent = nil
	}
}

// attempt renews an agent that is nil.
func (m *member) attempt(ctx context.Context, agent restartable) (err error) {
	first := m.agent.voice()
	if agent == nil {
		if agent, err = m.renew(ctx); err != nil {
			return err
		}
		agent.voice().quiet = first.quiet
	}
	// Its waits have ended with it, and the next attempt finds the rest again.
	defer first.problems.Replace(health.Waiting, nil)
	defer first.problems.Replace(health.NotSent, nil)
	defer time.AfterFunc(curedAfter, func() { first.problems.Close(health.Stopped, "") }).Stop()
	return agent.run(ctx)
}
