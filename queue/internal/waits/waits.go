// Package waits logs what a publisher or a consumer is waiting for. Each wait is an
// open problem, as package health defines it, until it is over or its owner is closed.
package waits

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const remindEvery = time.Minute

// serial tells apart two owners with the same role on the same queue.
var serial atomic.Int64

// Set holds the waits of one owner. A wait is named by what it is for, such as
// "the broker". A Set is safe for concurrent use.
type Set struct {
	log   *slog.Logger
	owner string

	mu     sync.Mutex
	logged map[string]time.Time // when each open wait was last logged; nil once closed
}

// New returns the set of an owner, such as the "publisher" of a queue.
func New(log *slog.Logger, role, queue string) *Set {
	owner := fmt.Sprintf("%s %d of %s", role, serial.Add(1), queue)
	return &Set{log: log, owner: owner, logged: map[string]time.Time{}}
}

func (s *Set) about(what string) slog.Attr { return health.About(s.owner + ": " + what) }

// Report opens a wait, and logs its cause at most once a minute.
func (s *Set) Report(what string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logged == nil || time.Since(s.logged[what]) < remindEvery {
		return
	}
	s.logged[what] = time.Now()
	s.log.Warn(fmt.Sprintf("waiting for %s: %v", what, cause), s.about(what))
}

// Over ends a wait, if it is open, because what it was for has come.
func (s *Set) Over(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isOpen := s.logged[what]; isOpen {
		delete(s.logged, what)
		s.log.Info("done waiting for "+what, s.about(what))
	}
}

// GiveUp ends a wait, if it is open, because nobody waits any more.
func (s *Set) GiveUp(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isOpen := s.logged[what]; isOpen {
		s.giveUp(what)
	}
}

func (s *Set) giveUp(what string) {
	delete(s.logged, what)
	s.log.Debug("no longer waiting for "+what, s.about(what))
}

// Close gives up every wait. None opens afterwards.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for what := range s.logged {
		s.giveUp(what)
	}
	s.logged = nil
}

// While repeats try, as a wait, for as long as its error is worth waiting for. If the
// context ends first, it returns the last try's error.
func (s *Set) While(ctx context.Context, what string, isWorthWaiting func(error) bool, try func() error) error {
	defer s.GiveUp(what)
	err := Repeat(ctx, try, func(err error) bool {
		if ctx.Err() != nil || !isWorthWaiting(err) {
			return false
		}
		s.Report(what, err)
		return true
	})
	if err == nil {
		s.Over(what)
	}
	return err
}

// Repeat is While for a try that reports its own waits.
func Repeat(ctx context.Context, try func() error, isWorthWaiting func(error) bool) error {
	var backoff retry.Backoff
	for {
		err := try()
		if err == nil || !isWorthWaiting(err) {
			return err
		}
		if retry.Sleep(ctx, backoff.Next()) != nil {
			return err
		}
	}
}
