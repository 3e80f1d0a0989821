package sqlite

import (
	"context"
	"database/sql/driver"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func (file) NewWriter(work *database.WorkTable) rows.Writer { return &writer{work: work} }

// writer converts a batch's values beside other writers, so that its turn is spent in SQLite alone.
type writer struct {
	work    *database.WorkTable
	direct  *directMerge // nil if all rows go to the work table
	deletes []bool       // by row
	rows    []change
	values  []any // those of all rows
}

// change is a row that is ready to be bound.
type change struct {
	values    []any // as the work table has them: the stored fields come first
	isDeleted bool
	key       uint64 // its hash, for a direct merge
}

func (w *writer) Check(batch *rows.Batch) error {
	work := w.work
	w.deletes = work.StartCheck(batch, w.deletes)
	for _, at := range work.Stored {
		c := &work.Columns[at]
		value := batch.Columns[at]
		if takesAll(c, value.Kind) {
			continue
		}
		for row, isDeleted := range w.deletes {
			if !work.HasValue(batch, at, row, isDeleted) {
				continue
			}
			if _, err := bindValue(c, value, value.Slot(row)); err != nil {
				batch.Fail(row, work.Fields[at].Name, err)
			}
		}
	}
	return nil
}

func (w *writer) Prepare(batch *rows.Batch) error {
	work := w.work
	if w.direct == nil {
		work.NoteKeys(batch)
	}
	w.deletes = work.AppendDeletes(w.deletes[:0], batch)
	w.values = slices.Grow(w.values[:0], batch.Len()*(len(work.Stored)+2))
	w.rows = w.rows[:0]
	for row, isDeleted := range w.deletes {
		start := len(w.values)
		for _, at := range work.Stored {
			if !work.HasValue(batch, at, row, isDeleted) {
				w.values = append(w.values, nil)
				continue
			}
			column := batch.Columns[at]
			value, err := bindValue(&work.Columns[at], column, column.Slot(row))
			if err != nil {
				return err
			}
			w.values = append(w.values, value)
		}
		w.values = append(w.values, batch.Lines[row], isDeleted)
		ready := change{values: w.values[start:], isDeleted: isDeleted}
		if w.direct != nil {
			ready.key = w.direct.hashKey(ready.values)
		}
		w.rows = append(w.rows, ready)
	}
	return nil
}

func (w *writer) Write(context.Context) error {
	return w.work.Tx.Explain(w.work.Tx.Conn.Raw(func(conn any) error { return w.write(conn.(driver.Conn)) }))
}

func (w *writer) write(conn driver.Conn) (err error) {
	staged := w.rows
	if w.direct != nil {
		if staged, err = w.direct.write(conn, w.rows); err != nil {
			return err
		}
	}
	stage := &insert{conn: conn, start: "INSERT INTO " + w.work.Changes, width: len(w.work.Stored) + 2}
	defer stage.close()
	for group := range slices.Chunk(staged, groupRows) {
		if _, err := stage.run(group); err != nil {
			return err
		}
	}
	return nil
}
