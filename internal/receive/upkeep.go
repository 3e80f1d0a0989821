package receive

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
)

const (
	upkeepEvery = time.Second
	forgetEvery = time.Hour
	// A sender is told of a transfer's gaps once no piece of it has come for this long.
	gapsWhileBusy    = 30 * time.Second
	gapsWhileDrained = upkeepEvery / 2
)

// upkeep does the jobs that go by the clock. Nothing may be unsynced.
func (s *session) upkeep(ctx context.Context, isDrained bool) error {
	s.lastUpkeep = time.Now()
	if err := s.checkIdleTransfers(isDrained); err != nil {
		return err
	}
	if isDrained {
		if err := s.lookForMissing(ctx); err != nil {
			return err
		}
	}
	if err := s.forgetIfDue(); err != nil {
		return err
	}
	if err := s.measureBacklog(); err != nil {
		return err
	}
	if err := s.recallIfDue(ctx); err != nil {
		return err
	}
	if err := s.showProblems(); err != nil {
		return err
	}
	return s.outbox.update()
}

// checkIdleTransfers makes outcomes for the transfers that have expired, have gaps, were
// dismissed or have stalled. While the queue is not drained, it may hold what they lack.
func (s *session) checkIdleTransfers(isDrained bool) error {
	gapsAfter := gapsWhileBusy
	if isDrained {
		gapsAfter = gapsWhileDrained
		if err := s.aggregator.Expire(); err != nil {
			return err
		}
	}
	if err := s.aggregator.AskForGaps(gapsAfter); err != nil {
		return err
	}
	age := time.Since(s.began)
	if err := s.aggregator.TakeRequests(isDrained || age > upkeepEvery); err != nil {
		return err
	}
	if isDrained || age > s.options.Overdue {
		return s.aggregator.MarkStalled(time.Now().Add(-s.options.Overdue))
	}
	return nil
}

func (s *session) forgetIfDue() error {
	if time.Since(s.lastForget) < min(forgetEvery, s.options.Retain/2) {
		return nil
	}
	s.lastForget = time.Now()
	return s.aggregator.Forget()
}

func (s *session) measureBacklog() error {
	meter := s.Meter()
	if meter == nil {
		return nil
	}
	count, oldest, err := s.aggregator.Backlog()
	if err == nil {
		meter.SetIncomplete(count, oldest)
	}
	return err
}

// showProblems passes the aggregator's problems on to the health check. It logs only a lack
// of room, since the others were logged as outcomes.
func (s *session) showProblems() error {
	problems, err := s.aggregator.Problems()
	for _, p := range problems {
		if p.Kind == health.NoRoom && s.Problems.Open(p) {
			s.Log.Warn(p.Text)
		}
	}
	for _, kind := range []health.Kind{health.Stalled, health.Missing, health.NoRoom, health.SetAside, health.ArrivalCommand} {
		s.Problems.Replace(kind, problems)
	}
	return err
}
