package aggregator

import (
	"fmt"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/operator"
)

// TakeRequests carries out what an operator has asked for with the commands dismiss, cancel and
// retry. Before the queue was read, it keeps the dismissals: they may be about pieces that wait there.
func (a *Aggregator) TakeRequests(wasQueueRead bool) error {
	requests := operator.Pending(a.state, operator.Dismiss, operator.Cancel, operator.Retry)
	if len(requests) == 0 {
		return nil
	}
	if err := a.Sync(); err != nil {
		return err
	}
	for _, request := range requests {
		if a.isBusyWith(request.Subject) {
			continue // the request stays for a later call
		}
		if err := a.takeRequest(request); err != nil {
			return a.ledger.Spoil(err)
		}
		if request.Action == operator.Dismiss {
			if !wasQueueRead {
				continue
			}
			a.options.Logger.Info(fmt.Sprintf("the transfer %.100s was dismissed", request.Subject))
		}
		a.obsolete = append(a.obsolete, request.Path)
	}
	return a.commit()
}

func (a *Aggregator) takeRequest(request operator.Request) error {
	switch request.Action {
	case operator.Cancel:
		return a.cancel(request.Subject, "it was cancelled at the receiver by "+request.User)
	case operator.Retry:
		return a.retry(request.Subject)
	}
	return a.dismiss(request.Subject)
}

// Standing is what an operator needs to know of a transfer before cancelling or retrying it.
type Standing struct {
	// Name is empty if no piece has come, or none could be opened.
	Name string
	// HasLanded is also set while it is landing, once that cannot be stopped.
	HasLanded bool
	// CanRetry says that pieces of it were set aside, that it waits to land, or that its arrival command fails.
	CanRetry bool
	// IsKeptAtSource says that its sender keeps the source. Otherwise the pieces may be the last copy.
	IsKeptAtSource bool
}

// ReadStanding looks a transfer up, while an aggregator has the root open or not.
func ReadStanding(root, id string) (s Standing, err error) {
	l, err := readLedger(root)
	if err != nil {
		return s, err
	}
	defer l.Close()
	t, err := l.load(id)
	if err != nil {
		return s, err
	}
	if t != nil {
		s = Standing{Name: t.Head.TargetName, HasLanded: t.stage != abandoned && !t.canBeCancelled(), IsKeptAtSource: t.source().Kept}
		s.CanRetry = t.stage == complete
	} else if _, err := l.Get("SELECT name FROM refusals WHERE id = ?", sqlite.Args{id}, &s.Name); err != nil {
		return s, err
	}
	setAside, err := setAsidePieces(filepath.Join(root, StateFolder, rejectedName), id)
	if err != nil || l.Version < 2 {
		s.CanRetry = s.CanRetry || len(setAside) > 0
		return s, err
	}
	failing, err := l.failingOutcomes(id)
	s.CanRetry = s.CanRetry || len(setAside)+len(failing) > 0
	return s, err
}
