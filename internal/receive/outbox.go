package receive

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// A subscriber is given at most this many outcomes at a time.
const outcomesAtOnce = 1024

// subscriber acts on outcomes, each at least once. They wait for it in the ledger. Its methods
// are for the goroutine that has the aggregator, and must not block.
type subscriber interface {
	// name is stored in the ledger.
	name() string
	// accept reports whether the subscriber wants an outcome, and if so expects it in the ledger.
	accept(aggregator.Outcome) bool
	// resume is called as a session starts.
	resume(*aggregator.Aggregator) error
	// record stores what the subscriber has done since the last call.
	record(*aggregator.Aggregator) error
	// nextJob returns nil if the last job is still running, or if there is nothing to do.
	nextJob(*aggregator.Aggregator) (func(context.Context), error)
	// isBehind reports whether something is still to be done or recorded.
	isBehind() bool
}

// outbox runs each subscriber's jobs on a goroutine of their own, so that a slow one holds up
// neither the pieces nor the others.
type outbox struct {
	subscribers []subscriber

	// The rest is set for the length of a session.
	aggregator *aggregator.Aggregator
	ctx        context.Context
	cancel     context.CancelFunc
	jobs       sync.WaitGroup
	lastJob    time.Time
}

// subscribersOf returns the names of those that want an outcome.
func (o *outbox) subscribersOf(outcome aggregator.Outcome) (names []string) {
	for _, s := range o.subscribers {
		if s.accept(outcome) {
			names = append(names, s.name())
		}
	}
	return names
}

// start needs a stop, even if it fails.
func (o *outbox) start(ctx context.Context, a *aggregator.Aggregator) error {
	o.aggregator = a
	o.ctx, o.cancel = context.WithCancel(ctx)
	for _, s := range o.subscribers {
		if err := s.resume(a); err != nil {
			return err
		}
	}
	return nil
}

func (o *outbox) stop() {
	o.cancel()
	o.jobs.Wait()
}

// update records what the subscribers have done, and starts their next jobs. Nothing may be unsynced.
func (o *outbox) update() error {
	for _, s := range o.subscribers {
		if err := s.record(o.aggregator); err != nil {
			return err
		}
	}
	return o.startJobs()
}

func (o *outbox) startJobs() error {
	for _, s := range o.subscribers {
		job, err := s.nextJob(o.aggregator)
		if err != nil {
			return err
		}
		if job != nil {
			o.lastJob = time.Now()
			o.jobs.Go(func() { job(o.ctx) })
		}
	}
	return nil
}

// patience shortens a wait while a subscriber may be about to finish.
func (o *outbox) patience(longest time.Duration) time.Duration {
	if slices.ContainsFunc(o.subscribers, subscriber.isBehind) {
		return min(max(time.Since(o.lastJob)/4, 2*time.Millisecond), longest)
	}
	return longest
}

// drain waits until no subscriber is behind, or one has been stuck for too long. Each time
// that it has recorded their work it calls between, which may make more outcomes.
func (o *outbox) drain(ctx context.Context, between func() error) error {
	began := time.Now()
	for {
		if err := o.update(); err != nil {
			return err
		}
		if err := between(); err != nil {
			return err
		}
		if err := o.startJobs(); err != nil {
			return err
		}
		var behind []string
		for _, s := range o.subscribers {
			if s.isBehind() {
				behind = append(behind, s.name())
			}
		}
		if len(behind) == 0 {
			return nil
		}
		// An arrival command has a time limit of its own.
		isStuck := min(time.Since(began), time.Since(o.lastJob)) >= oneShotPatience && !slices.Contains(behind, arrivalsName)
		if isStuck {
			return fmt.Errorf("the %s could not be written: they are kept for the next run", behind[0])
		}
		if err := retry.Sleep(ctx, o.patience(50*time.Millisecond)); err != nil {
			return err
		}
	}
}
