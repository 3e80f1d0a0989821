package run

import (
	"cmp"
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const (
	// An agent that fails starts again after a pause that doubles from the first to the longest.
	firstPause   = time.Second
	longestPause = time.Minute
	// After a run that completed with failures, the files that were refused go again, so the pause grows further.
	longestRetryPause = time.Hour
	// A restarted agent counts as cured once it has run this long.
	curedAfter = 3 * time.Second
)

// keepRunning starts the agent anew until it succeeds or is stopped.
func (a *Agent) keepRunning(ctx context.Context) error {
	return a.live(ctx, a.restartUntilDone)
}

func (a *Agent) restartUntilDone(ctx context.Context) error {
	backoff := retry.Backoff{First: firstPause}
	for {
		began := time.Now()
		err := a.try(ctx)
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if a.isOnlyOnce {
			a.fail(err, "%v", err)
			return report.ErrFailed
		}
		backoff.Longest = longestPause
		if report.IsVerdict(err) {
			backoff.Longest = longestRetryPause
		} else if time.Since(began) > longestPause {
			backoff.Reset()
		}
		pause := backoff.Next()
		a.fail(err, "%v; restarting in %v", err, pause)
		a.output.Problems.Open(health.Problem{Kind: health.Stopped, Text: "it has stopped, and is being restarted: " + err.Error()})
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (a *Agent) try(ctx context.Context) error {
	problems := a.output.Problems
	cure := time.AfterFunc(curedAfter, func() { problems.Close(health.Stopped, "") })
	defer cure.Stop()
	// Its waits end with it, and the next attempt finds the rest again.
	defer problems.Replace(health.Waiting, nil)
	defer problems.Replace(health.NotSent, nil)
	return a.work(ctx)
}
