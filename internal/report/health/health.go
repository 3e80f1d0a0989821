// Package health keeps an agent's open problems. An agent is healthy while it has
// none, and each is closed only by its own cure.
package health

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// Kind groups problems, for people and for metrics.
type Kind string

// The kinds of problem.
const (
	// Waiting is for a queue, a disk, a store or a source that is away or full.
	Waiting Kind = "waiting"
	// Stopped is an agent that has failed or was killed.
	Stopped Kind = "stopped"
	// NotSent is a file that a watching sender could not deliver.
	NotSent Kind = "not-sent"
	// NoReceipt is a transfer whose receipt is overdue.
	NoReceipt Kind = "no-receipt"
	// Stalled is a transfer that a receiver holds and cannot finish.
	Stalled Kind = "stalled"
	// Missing are transfers that were sent, and of which no piece has come.
	Missing Kind = "missing"
	// NoRoom is a transfer that does not fit the receiver's disk.
	NoRoom Kind = "no-room"
	// SetAside is a refused transfer whose pieces nobody has seen to.
	SetAside Kind = "set-aside"
	// ArrivalCommand is a landed file whose command keeps failing.
	ArrivalCommand Kind = "arrival-command"
	// Late is an expected file that has missed its deadline.
	Late Kind = "late"
	// Paused is an agent that an operator has paused.
	Paused Kind = "paused"
)

// Kinds lists every kind.
var Kinds = []Kind{Waiting, Stopped, NotSent, NoReceipt, Stalled, Missing, NoRoom, SetAside, ArrivalCommand, Late, Paused}

// Problem is something that is wrong now. Its JSON form is that of status --json.
type Problem struct {
	Kind Kind
	// Subject tells the problems of a kind apart. For a transfer it is the TransferId.
	Subject string
	// Text gives the cause and the cure. It must hold no secret.
	Text  string
	Since time.Time
}

// Set is safe for concurrent use. Its zero value is empty and ready.
type Set struct {
	mu      sync.Mutex
	open    map[Kind]map[string]Problem
	changed chan struct{}
}

// Open adds a problem, or renews its text. It reports whether the problem is new.
func (s *Set) Open(p Problem) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.put(p)
}

func (s *Set) put(p Problem) (isNew bool) {
	known, found := s.open[p.Kind][p.Subject]
	if found && known.Text == p.Text {
		return false
	}
	p.Since = cmp.Or(known.Since, p.Since, time.Now().UTC())
	if s.open == nil {
		s.open = map[Kind]map[string]Problem{}
	}
	if s.open[p.Kind] == nil {
		s.open[p.Kind] = map[string]Problem{}
	}
	s.open[p.Kind][p.Subject] = p
	s.signal()
	return !found
}

// Close removes one problem.
func (s *Set) Close(kind Kind, subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, found := s.open[kind][subject]; found {
		delete(s.open[kind], subject)
		s.signal()
	}
}

// Replace makes these the only problems of a kind.
func (s *Set) Replace(kind Kind, problems []Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isStillOpen := map[string]bool{}
	for _, p := range problems {
		if p.Kind == kind {
			isStillOpen[p.Subject] = true
			s.put(p)
		}
	}
	if len(s.open[kind]) > len(isStillOpen) {
		maps.DeleteFunc(s.open[kind], func(subject string, _ Problem) bool { return !isStillOpen[subject] })
		s.signal()
	}
}

// Count returns how many problems of a kind are open.
func (s *Set) Count(kind Kind) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open[kind])
}

// List returns the open problems of these kinds, the oldest first.
func (s *Set) List(kinds ...Kind) []Problem {
	s.mu.Lock()
	defer s.mu.Unlock()
	var problems []Problem
	for _, kind := range kinds {
		problems = slices.AppendSeq(problems, maps.Values(s.open[kind]))
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Subject, b.Subject)) })
	return problems
}

// changes returns a channel that is closed at the next change.
func (s *Set) changes() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *Set) signal() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
