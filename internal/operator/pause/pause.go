// Package pause stops an agent while an operator wants that, and starts it anew afterwards.
// Every agent can go on after a stop, so none needs a second way to stand still.
package pause

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// Attempt is a sender or a receiver, which can run once.
type Attempt interface {
	Run(context.Context) error
	// Verdict judges what it has reported so far.
	Verdict() error
}

// Agent is what Run needs to know of one.
type Agent struct {
	health.Place
	Problems *health.Set
	Log      *slog.Logger
	// IsStream is set for a sender whose source cannot be read twice. Once begun, it is not paused.
	IsStream bool
	// Next returns the first attempt, and then a new one each time.
	Next func(context.Context) (Attempt, error)
}

// ErrNotBegun is the verdict of a run that has found a pause at its start.
var ErrNotBegun = fmt.Errorf("it has not begun: %w", report.ErrIncomplete)

var errPaused = errors.New("it is paused")

// Run makes one attempt, and another after each pause. A run that ends by itself does not wait
// out a pause that it finds at its start, or those of a cron job would pile up.
func (a Agent) Run(ctx context.Context) error {
	a.Log = cmp.Or(a.Log, slog.New(slog.DiscardHandler))
	if request, isPaused := a.request(); isPaused && !a.IsDaemon {
		a.Log.Warn("nothing was done: " + Problem(request).Text)
		return ErrNotBegun
	}
	hasFailed := false
	for {
		if err := a.awaitResume(ctx); err != nil {
			return err
		}
		attempt, err := a.Next(ctx)
		if err != nil {
			return err
		}
		err = a.runUntilPaused(ctx, attempt)
		if errors.Is(err, errPaused) {
			hasFailed = hasFailed || errors.Is(attempt.Verdict(), report.ErrFailed)
			continue
		}
		if hasFailed && (err == nil || report.IsVerdict(err)) {
			return report.ErrFailed
		}
		return err
	}
}

func (a Agent) request() (request operator.Request, isPaused bool) {
	for _, request := range operator.Pending(a.Folder, operator.Pause) {
		if request.Subject == "" || request.Subject == a.Agent {
			return request, true
		}
	}
	return request, false
}

// Problem describes a pause.
func Problem(request operator.Request) health.Problem {
	text := fmt.Sprintf("%s was paused by %s: piecewise resume ends that", cmp.Or(request.Subject, "the agent"), request.User)
	return health.Problem{Kind: health.Paused, Subject: request.Subject, Text: text, Since: request.Time}
}

func (a Agent) awaitResume(ctx context.Context) error {
	request, isPaused := a.request()
	if !isPaused {
		return nil
	}
	problem := Problem(request)
	a.Log.Warn(problem.Text)
	a.Problems.Replace(health.Waiting, nil)
	a.Problems.Open(problem)
	defer a.Problems.Replace(health.Paused, nil)
	for isPaused {
		if err := retry.Sleep(ctx, operator.PollEvery); err != nil {
			return err
		}
		_, isPaused = a.request()
	}
	a.Log.Info("resumed")
	return nil
}

func (a Agent) runUntilPaused(parent context.Context, attempt Attempt) error {
	if a.IsStream || a.Folder == "" {
		return attempt.Run(parent)
	}
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	go func() {
		for retry.Sleep(ctx, operator.PollEvery) == nil {
			if _, isPaused := a.request(); isPaused {
				stop(errPaused)
			}
		}
	}()
	err := attempt.Run(ctx)
	hasCompleted := err == nil || report.IsVerdict(err)
	if !hasCompleted && errors.Is(context.Cause(ctx), errPaused) {
		return errPaused
	}
	return err
}
