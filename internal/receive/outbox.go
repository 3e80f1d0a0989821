package receive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const outcomesAtOnce = 1024

// subscriber is told of outcomes at least once, on a goroutine of its own, so that
// a slow one holds up neither the pieces nor the others.
type subscriber struct {
	name  string // stored in the ledger
	wants func(aggregator.Outcome) bool
	// hear calls heard for what it is done with, and fails only if its context ends.
	hear func(ctx context.Context, outcomes []aggregator.Outcome, heard func(aggregator.Outcome)) error

	mayHaveNews bool
	isBusy      atomic.Bool
	heard       atomic.Int64
	recorded    int64
}

// outbox hands the ledger's pending outcomes to their subscribers. Its methods are
// for the goroutine that owns the aggregator.
type outbox struct {
	all          []*subscriber
	arrivals     *arrivals // nil without a command
	ctx          context.Context
	working      sync.WaitGroup
	lastDispatch time.Time
}

func (o *outbox) subscribers(outcome aggregator.Outcome) (names []string) {
	for _, s := range o.all {
		if s.wants(outcome) {
			s.mayHaveNews = true
			names = append(names, s.name)
		}
	}
	if o.arrivals.wants(outcome) {
		names = append(names, arrivalsName)
	}
	return names
}

func (o *outbox) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	o.ctx = ctx
	for _, s := range o.all {
		s.mayHaveNews = true
		s.recorded = 0
	}
	return func() {
		cancel()
		o.working.Wait()
	}
}

// pump records what was heard, and hands out more. Nothing may be unsynced.
func (o *outbox) pump(a *aggregator.Aggregator) error {
	for _, s := range o.all {
		if heard := s.heard.Load(); heard > s.recorded {
			if err := a.Heard(s.name, heard); err != nil {
				return err
			}
			s.recorded = heard
		}
	}
	if err := o.arrivals.record(a); err != nil {
		return err
	}
	return o.dispatch(a)
}

func (o *outbox) dispatch(a *aggregator.Aggregator) error {
	for _, s := range o.all {
		if !s.mayHaveNews || s.isBusy.Load() {
			continue
		}
		outcomes, err := a.Pending(s.name, s.heard.Load(), outcomesAtOnce)
		if err != nil {
			return err
		}
		s.mayHaveNews = len(outcomes) > 0
		if !s.mayHaveNews {
			continue
		}
		o.lastDispatch = time.Now()
		s.isBusy.Store(true)
		o.working.Go(func() {
			defer s.isBusy.Store(false)
			_ = s.hear(o.ctx, outcomes, func(outcome aggregator.Outcome) { s.heard.Store(outcome.Sequence) }) // the rest stays pending
		})
	}
	outcomes, err := o.arrivals.take(a)
	if len(outcomes) > 0 {
		o.lastDispatch = time.Now()
		o.working.Go(func() { o.arrivals.runAll(o.ctx, outcomes) })
	}
	return err
}

func (s *subscriber) isBehind() bool { return s.mayHaveNews || s.heard.Load() > s.recorded }

// patience shortens a wait while a subscriber may be about to finish.
func (o *outbox) patience(longest time.Duration) time.Duration {
	if o.arrivals.isBehind() || slices.ContainsFunc(o.all, (*subscriber).isBehind) {
		return min(max(time.Since(o.lastDispatch)/4, 2*time.Millisecond), longest)
	}
	return longest
}

// drain waits until every outcome was heard, or a subscriber has been stuck for too long.
// It calls between, which may make more outcomes, each time that it has recorded some.
func (o *outbox) drain(ctx context.Context, a *aggregator.Aggregator, between func() error) error {
	for began := time.Now(); ; {
		if err := cmp.Or(o.pump(a), between(), o.dispatch(a)); err != nil {
			return err
		}
		// An arrival command has a time limit of its own.
		if !o.arrivals.isBehind() {
			behind := slices.IndexFunc(o.all, (*subscriber).isBehind)
			if behind < 0 {
				return nil
			}
			if min(time.Since(began), time.Since(o.lastDispatch)) >= oneShotPatience {
				return fmt.Errorf("the %s could not be written: they are kept for the next run", o.all[behind].name)
			}
		}
		if err := retry.Sleep(ctx, o.patience(50*time.Millisecond)); err != nil {
			return err
		}
	}
}
