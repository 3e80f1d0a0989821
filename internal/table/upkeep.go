package table

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// onExisting does one transaction on a table, which it does not make if it is missing.
func (p *Plan) onExisting(ctx context.Context, work func(target, ledger.Ledger) error) error {
	marker := filepath.Join(p.home, files.LedgerName)
	if p.database != nil {
		marker = p.location.Key // none for a server
	}
	if _, err := os.Stat(marker); marker != "" && err != nil {
		return fmt.Errorf("found no table at %s: %w", p, err)
	}
	t, err := p.Open(ctx)
	if err != nil {
		return err
	}
	err = t.transact(ctx, noLimit, func(book ledger.Ledger) error { return work(t.target, book) })
	return errors.Join(err, t.Close())
}

// Clear deletes a table's rows and forgets its sources, so that they can be loaded again.
func (p *Plan) Clear(ctx context.Context) error {
	return p.onExisting(ctx, func(rows target, book ledger.Ledger) error {
		if err := rows.Clear(ctx); err != nil {
			return err
		}
		return book.Clear()
	})
}

// Loads returns a table's loads, the oldest first.
func (p *Plan) Loads(ctx context.Context) (loads []ledger.Entry, err error) {
	err = p.onExisting(ctx, func(_ target, book ledger.Ledger) error {
		loads, err = book.From(0)
		return err
	})
	return loads, err
}

// Undo takes the rows of one load out of a table, so that its source can be loaded again.
func (p *Plan) Undo(ctx context.Context, number int64) (undone ledger.Entry, err error) {
	err = p.onExisting(ctx, func(rows target, book ledger.Ledger) error {
		var found bool
		undone, found, err = book.ByNumber(number)
		switch {
		case err != nil:
			return err
		case !found:
			return fmt.Errorf("%s has no load %d; piecewise table loads lists those that it has", p, number)
		case !undone.State.IsHeld():
			return fmt.Errorf("load %d is %s already, and has no rows in the table", number, undone.State)
		}
		if err := rows.Drop([]ledger.Entry{undone}); err != nil {
			return err
		}
		undone.State = ledger.Undone
		return book.Put(undone)
	})
	return undone, err
}
