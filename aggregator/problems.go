package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Problem is something that is wrong now, with a Kind, a Subject such as a TransferId,
// a Text that gives the cause and the cure, and the time Since when.
type Problem = health.Problem

// problemCache is valid while the ledger and the folder of rejected pieces stay as they were.
type problemCache struct {
	commits  int64
	rejected string // the folder's version
	list     []Problem
}

// MarkStalled makes a Stalled outcome for each transfer that got its last piece before
// a time and has not landed. It is then a problem until another comes, or it ends.
func (a *Aggregator) MarkStalled(before time.Time) error {
	if err := a.Sync(); err != nil {
		return err
	}
	var ids []string
	var id string
	collect := func() error {
		ids = append(ids, id)
		return nil
	}
	err := a.ledger.Each("SELECT id FROM transfers WHERE stage IN (?, ?) AND touched < ? AND NOT stalled LIMIT ?",
		sqlite.Args{string(incomplete), string(complete), before.UnixNano(), pageSize}, collect, &id)
	if err != nil {
		return err
	}
	if err := a.eachOf(ids, a.markStalled); err != nil {
		return err
	}
	return a.commit()
}

func (a *Aggregator) markStalled(t *transfer) error {
	id := t.Head.TransferID
	isAboutToLand := (t.stage == complete && t.Waiting == "") || a.isBusyWith(id)
	if isAboutToLand || a.room.isAwaitedBy(id) {
		return nil
	}
	a.change(t)
	t.isStalled = true
	entry, err := a.ledger.describe(t)
	if err != nil {
		return err
	}
	outcome := a.withReason(t.outcome(Stalled), fault.Code(entry.ReasonCode), entry.stallReason())
	outcome.Missing = entry.Missing
	return a.addOutcome(outcome)
}

func (t IncompleteTransfer) stallReason() string {
	if t.ReasonCode != string(fault.MissingPieces) {
		return t.Reason
	}
	return fmt.Sprintf("pieces %.200s are missing, and no more are coming: check its sender, use resend, or dismiss it", t.Missing)
}

// Problems returns what needs attention, as of the last Sync.
func (a *Aggregator) Problems() (problems []Problem, err error) {
	cache := &a.problems
	if version := versionOf(a.rejected.folder); cache.commits != a.ledger.commits || cache.rejected != version {
		cache.commits = a.ledger.commits
		cache.rejected = version
		cache.list, err = a.ledger.problems(a.rejected.folder)
	}
	return slices.Concat(cache.list, a.room.problems(a.target.path)), err
}

func (l *ledger) problems(rejected string) ([]Problem, error) {
	if l.Version < 2 {
		return nil, nil
	}
	stalled, stalledErr := l.stalledProblems()
	failing, failingErr := l.arrivalProblems()
	setAside, setAsideErr := l.setAsideProblems(rejected)
	missing, missingErr := l.missingProblems()
	return slices.Concat(stalled, failing, setAside, missing), errors.Join(stalledErr, failingErr, setAsideErr, missingErr)
}

func (l *ledger) stalledProblems() (problems []Problem, err error) {
	args := sqlite.Args{string(incomplete), string(complete), health.MaxListed}
	err = l.each("WHERE stage IN (?, ?) AND stalled LIMIT ?", args, func(t *transfer) error {
		entry, err := l.describe(t)
		text := fmt.Sprintf("%s (TransferId %s) has stalled: %s", entry.TargetName, entry.TransferID, entry.stallReason())
		problems = append(problems, Problem{Kind: health.Stalled, Subject: entry.TransferID, Text: text, Since: entry.LastPieceTime})
		return err
	})
	return problems, err
}

func (l *ledger) arrivalProblems() (problems []Problem, err error) {
	var failure string
	var encoded []byte
	err = l.Each("SELECT failure, outcome FROM outbox WHERE attempts > 0 LIMIT ?", sqlite.Args{health.MaxListed}, func() error {
		landed, err := decodeOutcome(encoded)
		if err != nil {
			return err
		}
		id := landed.Properties.TransferID
		text := fmt.Sprintf("%s (TransferId %s) has landed, but its on-arrival command failed: %s; it is tried again until it succeeds or is dismissed", landed.Name, id, failure)
		problems = append(problems, Problem{Kind: health.ArrivalCommand, Subject: id, Text: text, Since: landed.Time})
		return nil
	}, &failure, &encoded)
	return problems, err
}

// setAsideProblems leaves out the transfers whose pieces were replayed or removed.
func (l *ledger) setAsideProblems(rejected string) (problems []Problem, err error) {
	var isExporting, hasOpen bool
	_, err = l.Get("SELECT EXISTS (SELECT 1 FROM transfers WHERE stage = ?), EXISTS (SELECT 1 FROM refusals WHERE open)",
		sqlite.Args{string(refused)}, &isExporting, &hasOpen)
	if err != nil || !hasOpen {
		return nil, err
	}
	present, unlisted := tagsIn(rejected)
	isUnknown := isExporting || errors.Is(unlisted, fs.ErrPermission)
	var id, name, reason string
	var touched int64
	err = l.Each("SELECT id, name, reason, max(touched) FROM refusals WHERE open GROUP BY id", nil, func() error {
		if (present[tagOf(id)] || isUnknown) && len(problems) < health.MaxListed {
			text := fmt.Sprintf("%.300s (TransferId %.100s) was set aside: %s; retry, cancel or dismiss it (its pieces are %s)",
				cmp.Or(name, "a file whose name is unknown"), id, reason, filepath.Join(rejected, "*-"+tagOf(id)+"*"))
			problems = append(problems, Problem{Kind: health.SetAside, Subject: id, Text: text, Since: instant(touched)})
		}
		return nil
	}, &id, &name, &reason, &touched)
	return problems, err
}
