package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// A request to dismiss is a file in the state folder that holds the id.
const dismissPrefix = "dismiss-"

// ErrNothingToDismiss says that no problem has an id.
var ErrNothingToDismiss = errors.New("no problem has this id")

// Dismiss asks the aggregator of a root, now or when it is next opened, to give up on a
// transfer. An incomplete one is set aside, a failing arrival command is not tried again,
// and appends no longer wait for it. Of one that has no room, the pieces are dropped, if its
// sender still has the source.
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
	// The receiver may run as another user, so all may read the file. The folder's mode keeps others out.
	return durable.WriteFile(filepath.Join(state, dismissPrefix+tagOf(id)), durable.FileOptions{Mode: new(fs.FileMode(0o644))}, func(w io.Writer) error {
		_, err := io.WriteString(w, id)
		return err
	})
}

// dismissals returns the ids that were dismissed and not yet seen to, by their files' paths.
func dismissals(state string) (map[string]string, error) {
	entries, err := os.ReadDir(state)
	ids := map[string]string{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), dismissPrefix) {
			path := filepath.Join(state, entry.Name())
			if id, err := os.ReadFile(path); err == nil {
				ids[path] = string(id)
			}
		}
	}
	return ids, err
}

// TakeDismissals carries out what Dismiss has asked for. Before the queue was read, it
// keeps the requests: they may be about pieces that wait there.
func (a *Aggregator) TakeDismissals(wasQueueRead bool) error {
	ids, err := dismissals(a.state)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := a.Sync(); err != nil {
		return err
	}
	for path, id := range ids {
		if a.isBusyWith(id) {
			continue // the request stays for a later call
		}
		if err := a.dismiss(id); err != nil {
			return err
		}
		if wasQueueRead {
			a.options.Logger.Info(fmt.Sprintf("the transfer %.100s was dismissed", id))
			a.obsolete = append(a.obsolete, path)
		}
	}
	return a.commit()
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
	return a.ledger.Exec("UPDATE refusals SET open = 0 WHERE id = ?", id)
}

// dropFailingOutcomes ends the tries of a transfer's arrival command.
func (a *Aggregator) dropFailingOutcomes(id string) error {
	failing, err := a.ledger.outcomes("WHERE attempts > 0")
	if err != nil {
		return err
	}
	for _, outcome := range failing {
		if outcome.Properties.TransferID != id {
			continue
		}
		if err := a.dropPending(outcome.Sequence); err != nil {
			return err
		}
	}
	return nil
}

// canDismiss reports whether an id is that of an incomplete or awaited transfer, or of a problem.
func (l *ledger) canDismiss(state, id string) (bool, error) {
	isIncomplete, err := l.Get("SELECT 1 FROM transfers WHERE id = ? AND stage = ?", sqlite.Args{id, string(incomplete)}, new(int))
	if isIncomplete || err != nil {
		return isIncomplete, err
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
