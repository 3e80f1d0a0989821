// Package database is the contract between package merge and the kinds of database, each of which
// has a folder beside this one. It also has what they share, such as the rules for what fits a column.
package database

import (
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Database is one database of some kind. A method that takes a Transaction runs its statements there.
type Database interface {
	// String names it without credentials.
	fmt.Stringer
	// Open connects to nothing yet.
	Open() (*sql.DB, error)
	// Lock opens a transaction, and waits until no other one has the table.
	Lock(t *Transaction, table string) error
	// NewWriter returns one of the writers that fill a work table.
	NewWriter(*WorkTable) rows.Writer
	// BlamesData reports whether an error is the fault of the rows.
	BlamesData(error) bool

	Access
	Catalog
	Dialect
}

// DirectMerger is a Database for which a work table costs as much as the merge itself.
type DirectMerger interface {
	// MergeDirectly returns nil for a table that would not end up as it does by the work table alone.
	MergeDirectly(work *WorkTable, table string) (DirectMerge, error)
}

// DirectMerge merges most of a file's rows straight into a table, in the order of their lines.
// It leaves the others in the work table, and with each of those all later rows of its key.
type DirectMerge interface {
	NewWriter() rows.Writer
	// Finish follows the last batch.
	Finish() (Merged, error)
}

// Merged is what a DirectMerge has done. Its counts hold only if it has overwritten no row of an earlier load.
type Merged struct {
	HasOverwritten bool
	Added          int64
	// Revisited is how many rows the work table may update without touching one of an earlier load.
	Revisited int64
}

// Access keeps a database file no more open than the sources of its rows. On a server, these do nothing.
type Access interface {
	// Create makes a file that is missing, no more open than limit.
	Create(limit fs.FileMode) error
	// MarkAsOwn marks a file that is still empty as one that a load has made.
	MarkAsOwn(t *Transaction) error
	// LimitReaders shuts those whom limit does not let read out of a file that is marked so.
	LimitReaders(t *Transaction, limit fs.FileMode) error
}

// Catalog finds and describes tables.
type Catalog interface {
	// Identify returns the one name that all spellings of a table's name share.
	Identify(t *Transaction, table string) (string, error)
	// Split returns the quoted schema of a table with its dot, if it names one, and the table's own name.
	Split(table string) (schema, name string)
	// LedgerSchema returns, in the form that Split does, the schema for a table's bookkeeping.
	LedgerSchema(t *Transaction, identity string) (string, error)
	// Columns describes a table. It returns none for one that is missing.
	Columns(t *Transaction, schema, table string) ([]Column, error)
	// CheckNames refuses names that a table cannot have.
	CheckNames(table string, fields rows.Fields) error
	// SameName reports whether two names stand for one column.
	SameName(a, b string) bool
}

// Dialect has the parts of statements that differ between databases.
type Dialect interface {
	// ColumnType returns the type that a new table gives a column.
	ColumnType(rows.Type) string
	// Ordering returns what follows a column's value to have it compare by its source's type.
	Ordering(Column, rows.Type) string
	// HoldsAsText reports whether a column compares values of a kind as text, in an order that is not theirs.
	HoldsAsText(Column, rows.Kind) bool
	// InferredOrder returns expressions for the OrderKind of a text, and for a value that sorts as its OrderRank does.
	InferredOrder(value string) (kind, rank string)
	// Overriding is what lets an insert give values to the columns that number themselves.
	Overriding() string
	// Analyze returns the statement that tells the planner about some columns of a table.
	Analyze(table, columns string) string
	// OpenWorkspace prepares for a file's rows. Tables that cannot be temporary get names that start with stem.
	OpenWorkspace(t *Transaction, stem string) (Workspace, error)
	// CloseWorkspace undoes the settings of OpenWorkspace, before the table's own defaults and triggers run.
	CloseWorkspace(t *Transaction) error
}
