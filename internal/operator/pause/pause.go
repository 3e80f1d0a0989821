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
	Place() health.Place
}

// Agent is a sender or a receiver, across its attempts.
type Agent struct {
	// Next makes an attempt.
	Next func(context.Context) (Attempt, error)
	// IsStream is set for a sender whose source cannot be read twice. Once begun, it is not paused.
	IsStream bool

	// Place and Unused are set by Check. Unused is the next attempt to run, if it is not nil.
	health.Place
	Unused Attempt
}

// Check makes the first attempt, which checks the agent's options.
func (a *Agent) Check(ctx context.Context) error {
	first, err := a.Next(ctx)
	if err == nil {
		a.Unused = first
		a.Place = first.Place()
	}
	return err
}

func (a *Agent) take(ctx context.Context) (Attempt, error) {
	if attempt := a.Unused; attempt != nil {
		a.Unused = nil
		return attempt, nil
	}
	return a.Next(ctx)
}

// ErrNotBegun is the verdict of a run that has found a pause at its start.
var ErrNotBegun = fmt.Errorf("it has not begun: %w", report.ErrIncomplete)

var errPaused = errors.New("it is paused")

// Run makes one attempt, and another after each pause. A run that ends by itself does not wait
// out a pause that it finds at its start, or those of a cron job would pile up.
func (a *Agent) Run(ctx context.Context, output report.Output) error {
	log := cmp.Or(output.Log, slog.New(slog.DiscardHandler))
	if request, isPaused := a.request(); isPaused && !a.IsDaemon {
		log.Warn("nothing was done: " + health.PauseOf(request).Text)
		return ErrNotBegun
	}
	hasFailed := false
	for {
		if err := a.awaitResume(ctx, log, output.Problems); err != nil {
			return err
		}
		attempt, err := a.take(ctx)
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

func (a *Agent) request() (request operator.Request, isPaused bool) {
	for _, request := range operator.Pending(a.Folder, operator.Pause) {
		if request.Subject == "" || request.Subject == a.Agent {
			return request, true
		}
	}
	return request, false
}

func (a *Agent) awaitResume(ctx context.Context, log *slog.Logger, problems *health.Set) error {
	request, isPaused := a.request()
	if !isPaused {
		return nil
	}
	problem := health.PauseOf(request)
	log.Warn(problem.Text)
	problems.Replace(health.Waiting, nil)
	problems.Open(problem)
	defer problems.Replace(health.Paused, nil)
	for isPaused {
		if err := retry.Sleep(ctx, operator.PollEvery); err != nil {
			return err
		}
		_, isPaused = a.request()
	}
	log.Info("resumed")
	return nil
}

func (a *Agent) runUntilPaused(parent context.Context, attempt Attempt) error {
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
