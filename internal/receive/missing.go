package receive

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
)

const (
	// While no piece comes, a queue folder is searched for tallies this often.
	talliesEvery = 5 * time.Second
	// This many are remembered, since those on a read-only disk stay.
	maxAddedTallies = 4096
)

// startCounting has the aggregator notice transfers that never came. A receiver of shards
// cannot, since others may have had them. Only a folder shows who has read it before.
func (s *session) startCounting() error {
	root, err := filepath.Abs(s.root)
	if err != nil || s.queue.IsSharded {
		return err
	}
	past := aggregator.PastUnknown
	if s.queue.Folder != "" {
		// Its own name says nothing: the root may have been removed and made anew.
		hadOwn, hadOther := spool.NoteReceiver(s.queue.Folder, root)
		if hadOther {
			past = aggregator.PastShared
		} else if !hadOwn {
			past = aggregator.PastUnread
		}
	}
	return s.aggregator.StartCounting(past)
}

// lookForMissing is for a drained queue. A daemon gives a transfer the time of Overdue to come.
func (s *session) lookForMissing(ctx context.Context) error {
	if awaitingRoom, _ := s.aggregator.AwaitsRoom(); awaitingRoom > 0 {
		return nil // those are in the queue still
	}
	if err := s.takeTallies(ctx); err != nil {
		return err
	}
	if s.isEnding {
		return s.aggregator.MarkMissing(time.Now().Add(time.Second))
	}
	return s.aggregator.MarkMissing(time.Now().Add(-s.options.Overdue))
}

// takeTallies reads what senders say that they have put in a queue folder.
func (s *session) takeTallies(ctx context.Context) error {
	isWorthALook := s.isEnding || s.batchBegan.After(s.lastTallies) || time.Since(s.lastTallies) >= talliesEvery
	if s.queue.Folder == "" || !isWorthALook {
		return nil
	}
	s.lastTallies = time.Now()
	tallies := slices.DeleteFunc(spool.ReadTallies(s.queue.Folder), func(t spool.Tally) bool { return s.addedTallies[t.Piece.TransferID] })
	if len(tallies) == 0 {
		return nil
	}
	// A tally may speak of pieces that have come since the last look.
	if isDrained, err := s.isDrained(ctx); !isDrained {
		return err
	}
	var read []spool.Tally
	for _, tally := range tallies {
		if s.aggregator.AddTally(tally.Piece) {
			read = append(read, tally)
		}
	}
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	if len(s.addedTallies) == 0 || len(s.addedTallies) > maxAddedTallies {
		s.addedTallies = map[string]bool{}
	}
	for _, tally := range read {
		s.addedTallies[tally.Piece.TransferID] = true
		tally.Remove()
	}
	return nil
}

// reportMissing names the transfers that an earlier run has found missing, and that still are.
func (s *session) reportMissing() error {
	if err := s.reportParity(); err != nil {
		return err
	}
	if awaitingRoom, _ := s.aggregator.AwaitsRoom(); awaitingRoom > 0 {
		return nil
	}
	all, err := s.aggregator.Missing()
	for _, missing := range all {
		s.MarkIncomplete()
		if missing.Noticed.Before(s.began) {
			s.Log.Warn(missing.String())
		}
	}
	return err
}
