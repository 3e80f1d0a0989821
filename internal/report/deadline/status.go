package deadline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// State says how a deadline stands.
type State string

// The states of a deadline.
const (
	Due         State = "due"
	OnTime      State = "on-time"
	Late        State = "late"
	ArrivedLate State = "arrived-late"
	Dismissed   State = "dismissed"
)

// Deadline is one deadline of a rule. Its times are in the rule's zone.
type Deadline struct {
	ID     string
	Due    time.Time
	State  State
	Landed int
	// Arrived is when the last file landed that counts for it.
	Arrived time.Time `json:",omitzero"`
}

// Status says how a rule stands. Its JSON form is that of status --json.
type Status struct {
	Name          string
	Host, Partner string `json:",omitempty"`
	// Files names them for people, and Wanted is their number.
	Files  string
	Wanted int
	// Deadline is the one to show: the newest miss, else the one that has passed today, else the
	// next. With every, the last one stands for today's.
	Deadline
	// Next is nil while a rule with every is late.
	Next *Deadline `json:",omitempty"`
	// Problems has one for each miss that is open.
	Problems []health.Problem `json:"-"`
}

// Read returns the status of each rule of the receiver that has its state in a folder. It changes
// nothing, and also shows what has been missed since the receiver stopped.
func Read(ctx context.Context, folder string, now time.Time) ([]Status, error) {
	s, err := fileIn(folder).Load()
	if s == nil {
		return nil, err
	}
	for _, t := range s.Trackers {
		if err := t.setRule(t.Rule); err != nil {
			return nil, err
		}
	}
	if history.Exists(folder) {
		log := history.OpenToRead(folder)
		defer log.Close()
		if err := s.readHistory(ctx, log, func() time.Time { return now }); err != nil {
			return nil, err
		}
	}
	s.advance(now, grace)
	if _, err := s.takeDismissals(folder, now); err != nil {
		return nil, err
	}
	statuses := make([]Status, len(s.Trackers))
	for i, t := range s.Trackers {
		statuses[i] = t.status(now)
	}
	return statuses, nil
}

// Problems returns those of all the rules.
func Problems(statuses []Status) (all []health.Problem) {
	for _, status := range statuses {
		all = append(all, status.Problems...)
	}
	return all
}

func (t *tracker) status(now time.Time) Status {
	r := t.Rule
	s := Status{Name: r.Name, Host: r.Host, Partner: r.Partner, Files: r.String(), Wanted: r.wanted(), Problems: t.problems(now)}
	next := t.shown(t.Next)
	next.State = Due
	if t.isMet(&t.Next) {
		next.State = OnTime
	}
	if t.isWaiting() {
		s.Next = &next
	}
	misses := t.overdue(now)
	switch {
	case len(misses) > 0:
		s.Deadline = t.shown(misses[len(misses)-1])
	case t.Previous != nil && (!t.isDaily() || t.calendar.dateOf(t.Previous.Due).Equal(t.calendar.dateOf(now))):
		s.Deadline = t.shown(*t.Previous)
	default:
		s.Deadline = next
	}
	return s
}

func (t *tracker) shown(w window) Deadline {
	zone := t.calendar.zone
	return Deadline{ID: w.ID, Due: w.Due.In(zone), State: w.State, Landed: len(w.Files), Arrived: w.Arrived.In(zone)}
}

// overdue returns the misses, without the daily ones that only a clock that was ahead has reached.
func (t *tracker) overdue(now time.Time) []window {
	return slices.DeleteFunc(slices.Clone(t.Misses), func(w window) bool { return t.isDaily() && w.Due.After(now) })
}

func (t *tracker) problems(now time.Time) (all []health.Problem) {
	for _, miss := range t.overdue(now) {
		text := fmt.Sprintf("%s: have it sent, or dismiss %s", t.lateText(miss), miss.ID)
		all = append(all, health.Problem{Kind: health.Late, Subject: miss.ID, Text: text, Since: miss.Due})
	}
	return all
}
