package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// ErrNothingToDismiss says that no problem has an id.
var ErrNothingToDismiss = errors.New("no problem has this id")

// Dismiss asks the aggregator of a root, now or when it is next opened, to give up on a
// transfer. An incomplete one is set aside, a failing arrival command is not tried again,
// and appends no longer wait for it. Of one that has no room, the pieces are dropped, if its
// sender still has the source. The id of a counter ends the wait for its missing transfers.
func Dismiss(root, id string) error {
	l, err := readLedger(root)
	if err != nil {
		return err
	}
	defer l.Close()
	state := filepath.Join(root, StateFolder)
	if isKnown, err := l.canDismiss(state, id); err != nil || !isKnown {
		return cmp.Or(err, ErrNothingToDismiss)
	}
	request := operator.Request{Action: operator.Dismiss, Subject: id, User: operator.CurrentUser()}
	return request.Store(state)
}

func (a *Aggregator) dismiss(id string) error {
	t, err := a.find(id)
	shortage, hasNoRoom := a.room.waiting[id]
	switch {
	case err != nil:
	case hasNoRoom && atSourceOf(shortage.head) == sourceUnknown:
		a.options.Logger.Warn(fmt.Sprintf("the transfer %.100s stays in the queue, since that may hold its last copy: make room, or relay it elsewhere", id))
	case hasNoRoom && t == nil:
		a.rememberAbandoned(id, &transfer{Head: shortage.head})
	case hasNoRoom:
		err = a.abandon(t)
	case t == nil:
	case t.stage == incomplete:
		err = a.giveUp(t, fault.Dismissed, "it was dismissed")
	case t.stage == complete && t.Waiting != "":
		err = a.setAside(t, a.withReason(t.outcome(Refused), fault.Dismissed, "it was dismissed while it waited to land: "+t.Waiting))
	}
	if err != nil {
		return err
	}
	if err := a.dropFailingOutcomes(id); err != nil {
		return err
	}
	if err := a.stopAwaiting(id); err != nil {
		return err
	}
	if err := a.ledger.dismissMissing(id); err != nil {
		return err
	}
	return a.ledger.Exec("UPDATE refusals SET open = 0 WHERE id = ?", id)
}

// dropFailingOutcomes ends the tries of a transfer's arrival command.
func (a *Aggregator) dropFailingOutcomes(id string) error {
	failing, err := a.ledger.failingOutcomes(id)
	if err != nil {
		return err
	}
	for _, outcome := range failing {
		if err := a.dropPending(outcome.Sequence); err != nil {
			return err
		}
	}
	return nil
}

func (l *ledger) failingOutcomes(id string) ([]Outcome, error) {
	failing, err := l.outcomes("WHERE attempts > 0")
	return slices.DeleteFunc(failing, func(o Outcome) bool { return o.Properties.TransferID != id }), err
}

// canDismiss reports whether an id is that of an incomplete or awaited transfer, or of a problem.
func (l *ledger) canDismiss(state, id string) (bool, error) {
	isIncomplete, err := l.Get("SELECT 1 FROM transfers WHERE id = ? AND stage = ?", sqlite.Args{id, string(incomplete)}, new(int))
	if isIncomplete || err != nil {
		return isIncomplete, err
	}
	if t, err := l.load(id); err != nil || (t != nil && t.lacksBase()) {
		return err == nil, err
	}
	if l.Version >= 2 {
		isAwaited, err := l.Get("SELECT 1 FROM appends_due WHERE id = ?", sqlite.Args{id}, new(int))
		if isAwaited || err != nil {
			return isAwaited, err
		}
	}
	problems, err := l.problems(filepath.Join(state, rejectedName))
	if err != nil {
		return false, err
	}
	published, err := health.Read(state)
	return slices.ContainsFunc(slices.Concat(problems, published), func(p Problem) bool { return p.Subject == id }), err
}
