// Package table lands record files as typed tables: data files in a folder, or
// rows merged into a database. One call of Load takes one source, whole and once.
//
// Rows run in batches from a format's reader to package files, which has a format's writer
// encode them, or to package merge.
package table

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// target is where rows go. All but Begin and Close are called between Begin and End.
type target interface {
	// Begin waits until nobody else has the table, and opens a transaction.
	// Whatever gets rows in it is no more open than limit.
	Begin(ctx context.Context, limit fs.FileMode) (ledger.Ledger, error)
	// Lacks reports whether the table has columns, but none of a name.
	Lacks(column string) (bool, error)
	// Arrange puts columns in the order that the table needs.
	Arrange(rows.Fields) (rows.Fields, error)
	// NewSink is told whether the source itself gave its columns their types. The sink
	// adds what it counts to the load's entry.
	NewSink(ctx context.Context, load *ledger.Entry, fields rows.Fields, constants rows.Constants, typed bool) (rows.Sink, error)
	// Drop removes the rows of some loads, or refuses if it cannot tell them from others.
	Drop([]ledger.Entry) error
	Clear(context.Context) error
	Commit(context.Context) error
	// End drops what was not committed.
	End()
	Close() error
}

// Table is an open table. It is safe for concurrent use, and takes one source at a time.
type Table struct {
	plan   *Plan
	mu     sync.Mutex
	target target
	// parts are the tables of the record types, if each has its own. Then there is no target.
	parts []*Table
}

// IsRefusal reports whether an error is the fault of the source or the settings,
// so that trying again is of no use.
func IsRefusal(err error) bool {
	return fault.CodeOf(err) == fault.TableRefused
}

// Open opens the table, and makes its folder if it is missing. It dials no server yet.
func (p *Plan) Open(ctx context.Context) (t *Table, err error) {
	if len(p.parts) > 0 {
		return p.openParts(ctx)
	}
	t = &Table{plan: p}
	p.restrictOldBookkeeping()
	if p.database != nil {
		t.target, err = merge.Open(p.database, p.merge)
	} else {
		t.target, err = p.openFiles(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (p *Plan) openFiles(ctx context.Context) (target, error) {
	if err := p.makeHomeFolder(p.scratch()); err != nil {
		return nil, err
	}
	return files.Open(ctx, p.location, p.home, p.files)
}

// Close releases the table.
func (t *Table) Close() (err error) {
	for _, one := range t.tables() {
		err = errors.Join(err, one.target.Close())
	}
	return err
}

// transact commits what work does, unless it fails.
func (t *Table) transact(ctx context.Context, limit fs.FileMode, work func(ledger.Ledger) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	book, err := t.target.Begin(ctx, limit)
	if err != nil {
		return err
	}
	defer t.target.End()
	if err := work(book); err != nil {
		return err
	}
	return t.target.Commit(ctx)
}

// transactEach does the same work in each table, one after the other.
func (t *Table) transactEach(ctx context.Context, work func(ledger.Ledger) error) error {
	for _, one := range t.tables() {
		if err := one.transact(ctx, noLimit, work); err != nil {
			return err
		}
	}
	return nil
}

// Recover reaches the table, and publishes what an earlier run committed but left unpublished.
func (t *Table) Recover(ctx context.Context) error {
	if t.plan.isMissingFile() {
		return nil
	}
	return t.transactEach(ctx, func(ledger.Ledger) error { return nil })
}

// Left says whether a file that was Leaving is gone. If so, the next one of its name adds rows.
func (t *Table) Left(ctx context.Context, source Source, gone bool) error {
	state := ledger.Kept
	if gone {
		state = ledger.Gone
	}
	return t.transactEach(ctx, func(book ledger.Ledger) error {
		name, err := resolveAlias(book, source.realName())
		if err != nil {
			return err
		}
		return book.Mark(ledger.File{FileName: name}, state)
	})
}
