package table

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// Notice is an event that waits in the table's bookkeeping until it has been written.
type Notice = ledger.Notice

// Notices returns the notices that wait, the oldest first.
func (t *Table) Notices(ctx context.Context) (notices []Notice, err error) {
	if t.plan.isMissingFile() {
		return nil, nil
	}
	err = t.lastTable().transact(ctx, noLimit, func(book ledger.Ledger) error {
		notices, err = book.Notices()
		return err
	})
	return notices, err
}

// UpdateNotices stores some notices, and drops others by their ids.
func (t *Table) UpdateNotices(ctx context.Context, stored []Notice, dropped []string) error {
	if len(stored)+len(dropped) == 0 {
		return nil
	}
	// This may make an SQLite file, before any source says how open it may be.
	return t.lastTable().transact(ctx, noLimit, func(book ledger.Ledger) error {
		for _, id := range dropped {
			if err := book.DropNotice(id); err != nil {
				return err
			}
		}
		return putNotices(book, stored)
	})
}

func putNotices(book ledger.Ledger, notices []Notice) error {
	for _, notice := range notices {
		if err := book.PutNotice(notice); err != nil {
			return err
		}
	}
	return nil
}
