package aggregator

import (
	"cmp"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// Sync puts everything that was added or set aside on stable storage.
func (a *Aggregator) Sync() error { return a.ledger.Spoil(a.sync()) }

func (a *Aggregator) sync() error {
	if err := a.auditBroken(); err != nil {
		return err
	}
	written, err := a.stager.flush()
	if err != nil {
		return err
	}
	if len(written) == 0 {
		return a.commit()
	}
	return a.commitAfter(func() error {
		if err := durable.SyncFiles(durable.Paths{}, written); err != nil {
			return err
		}
		return durable.SyncFolder(a.stagingFolder())
	})
}

// commit records what has changed. Staged data must be synced first.
func (a *Aggregator) commit() error { return a.commitAfter(func() error { return nil }) }

// commitAfter writes the ledger's rows while the files that they speak of are synced,
// and commits once both are done.
func (a *Aggregator) commitAfter(syncFiles func() error) (err error) {
	defer func() { _ = a.ledger.Spoil(err) }()
	var syncing errgroup.Group
	syncing.Go(syncFiles)
	saveErr := a.saveChanged()
	syncErr := syncing.Wait()
	if err := cmp.Or(syncErr, saveErr); err != nil {
		return err
	}
	if err := a.rejected.sync(); err != nil {
		return err
	}
	if err := a.ledger.commit(); err != nil {
		return err
	}
	for _, path := range a.obsolete {
		_ = os.Remove(path) // the next Open removes what stays
	}
	a.evict()
	outcomes := a.outcomes
	a.changed = nil
	a.obsolete = nil
	a.outcomes = nil
	a.room.isMeasured = false
	err = a.exportRefused()
	if a.options.Report != nil {
		for _, outcome := range outcomes {
			a.options.Report(outcome)
		}
	}
	return err
}

func (a *Aggregator) saveChanged() error {
	for _, t := range a.changed {
		if t.ParkedSize > 0 && t.Held == t.Staged {
			t.ParkedSize = 0
			t.Unparked = 0
			a.obsolete = append(a.obsolete, a.path(t, parkedFile))
		}
		if err := a.ledger.save(t); err != nil {
			return err
		}
	}
	return a.saveCounters()
}
