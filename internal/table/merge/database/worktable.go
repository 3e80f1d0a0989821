package database

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Workspace names the tables that last for one file.
type Workspace struct {
	Kind    string // what follows CREATE
	Changes string // has the file's rows
	Spare   string // names the table that takes its place, if only some of them are to stay
}

// Temporary is the workspace of a database that allows temporary tables.
var Temporary = Workspace{Kind: "TEMPORARY TABLE", Changes: "piecewise_changes", Spare: "piecewise_latest"}

// WorkTable is a workspace's table Changes. It has a column for each of Stored, with the type of
// the target's and a name such as c0 after the field's position, and then line and deleted.
type WorkTable struct {
	Workspace
	Roles
	Tx      *Transaction
	Fields  rows.Fields
	Columns []Column // the target's, by field
	Stored  []int    // the fields that the target has
	// Connection is held by the writer that uses Tx.
	Connection sync.Mutex

	keys keySet
}

// Roles are the positions of the columns that a merge's settings name, or -1.
type Roles struct {
	Key         []int
	Order       int
	Marker      int
	MarkerValue []byte
}

// AppendDeletes appends, for each row, whether it is marked as deleted.
func (r *Roles) AppendDeletes(deletes []bool, batch *rows.Batch) []bool {
	for row := range batch.Len() {
		deletes = append(deletes, r.Marker >= 0 && r.deletes(batch, row))
	}
	return deletes
}

func (r *Roles) deletes(batch *rows.Batch, row int) bool {
	var buffer [32]byte
	column := batch.Columns[r.Marker]
	slot := column.Slot(row)
	return !column.IsNull(slot) && bytes.EqualFold(bytes.TrimSpace(column.AppendText(buffer[:0], slot)), r.MarkerValue)
}

// Required lists the fields that a change cannot do without.
func (w *WorkTable) Required() []int {
	if w.Order < 0 || slices.Contains(w.Key, w.Order) {
		return w.Key
	}
	return append(slices.Clone(w.Key), w.Order)
}

var errRequired = errors.New("it is blank, but a merge needs a value here")

// StartCheck is what every database does before it checks a batch's values. It fails the rows in
// which a Required field is blank, and returns for each row whether it is marked as deleted.
func (w *WorkTable) StartCheck(batch *rows.Batch, buffer []bool) (deletes []bool) {
	w.checkRequired(batch)
	return w.AppendDeletes(buffer[:0], batch)
}

func (w *WorkTable) checkRequired(batch *rows.Batch) {
	for _, at := range w.Required() {
		value := batch.Columns[at]
		for row := range batch.Len() {
			slot := value.Slot(row)
			if w.Columns[at].isBlank(value, slot) || (value.Variable() && len(value.Text(slot)) == 0) {
				batch.Fail(row, w.Fields[at].Name, errRequired)
			}
		}
	}
}

// HasValue reports whether a row's field is to be written. A null is not, nor what a deleted row does not need.
func (w *WorkTable) HasValue(batch *rows.Batch, at, row int, isDeleted bool) bool {
	value := batch.Columns[at]
	if w.Columns[at].isBlank(value, value.Slot(row)) {
		return false
	}
	return !isDeleted || at == w.Order || slices.Contains(w.Key, at)
}
