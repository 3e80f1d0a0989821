package deadline

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// grace is how long after a deadline it is judged, so that a file that landed just in time has
// reached the history.
const grace = 2 * time.Second

// state is all that a receiver stores about its deadlines. It is saved in one piece, so each
// landing counts once, and each event is made once.
type state struct {
	Position follow.Position `json:"position"`
	Trackers []*tracker      `json:"rules"`
	// ForHistory and ForEventLog are the events that those have yet to take.
	ForHistory  []report.Event `json:"forHistory,omitempty"`
	ForEventLog []report.Event `json:"forEventLog,omitempty"`
}

func fileIn(folder string) *follow.File[state] {
	return &follow.File[state]{Path: filepath.Join(folder, "deadlines.json")}
}

// setRules keeps the state of the rules that stay, and begins the others at a time.
func (s *state) setRules(ctx context.Context, log *history.Log, rules []Rule, now time.Time) error {
	known := map[string]*tracker{}
	for _, t := range s.Trackers {
		known[t.Rule.Key()] = t
	}
	s.Trackers = nil
	var added []*tracker
	for _, rule := range rules {
		t := known[rule.Key()]
		if t == nil {
			t = &tracker{Salt: rand.Text(), Since: now.UTC()}
			added = append(added, t)
		}
		if err := t.setRule(rule); err != nil {
			return err
		}
		s.Trackers = append(s.Trackers, t)
	}
	return s.lookBack(ctx, log, slices.DeleteFunc(added, func(t *tracker) bool { return !t.isDaily() }))
}

// lookBack gives new daily rules the files that have come for their first deadline already.
func (s *state) lookBack(ctx context.Context, log *history.Log, added []*tracker) error {
	if len(added) == 0 {
		return nil
	}
	starts := make([]time.Time, len(added))
	for i, t := range added {
		_, date := t.calendar.firstBy(t.Next.Due)
		starts[i] = t.calendar.lastBy(date)
	}
	query := history.Query{Kinds: []report.Kind{report.FileLanded}, Since: slices.MinFunc(starts, time.Time.Compare), Before: s.Position.Sequence + 1}
	found, err := log.Find(ctx, query)
	if err != nil {
		return err
	}
	slices.Reverse(found)
	for page := range slices.Chunk(found, 500) {
		entries, err := log.Get(ctx, page...)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			for _, t := range added {
				if entry.Time.Before(t.Since) && t.wants(entry) {
					t.count(entry.Event)
				}
			}
		}
	}
	return nil
}

// readHistory counts the landings that are new.
func (s *state) readHistory(ctx context.Context, log *history.Log, clock func() time.Time) error {
	now := clock()
	for _, t := range s.Trackers {
		t.noticeSetBack(now)
	}
	return s.Position.Read(ctx, log, func(entry history.Entry) error {
		if now := clock(); entry.Time.After(now) { // the clock has been set back since
			entry.Time = now
		}
		for _, t := range s.Trackers {
			if t.wants(entry) {
				s.ForHistory = append(s.ForHistory, t.land(entry.Event)...)
			}
		}
		return nil
	})
}

func (s *state) advance(now time.Time, delay time.Duration) {
	for _, t := range s.Trackers {
		s.ForHistory = append(s.ForHistory, t.advance(now, delay)...)
	}
}

// wants passes over the entries that were gathered from other receivers.
func (t *tracker) wants(entry history.Entry) bool {
	return entry.AgentHost == "" && t.Rule.matches(entry.Event)
}
