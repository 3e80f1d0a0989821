// Package merge adds files to a table in SQLite or PostgreSQL, or merges them by a key.
// A file's rows and its entry in the ledger share one transaction.
package merge

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Database is one of the kinds of database, and which one it is.
type Database interface {
	// String names it without credentials.
	fmt.Stringer

	open() (*sql.DB, error)
	// create makes a database file that is missing, no more open than limit.
	create(limit fs.FileMode) error
	// claim marks a database file that is still empty as ours, and narrow takes from such
	// a one the readers that limit lacks.
	claim(t *transaction) error
	narrow(t *transaction, limit fs.FileMode) error
	// lock opens a transaction, and waits until no other one has the table.
	lock(t *transaction, table string) error
	// identify returns the one name that all spellings of a table's name share.
	identify(t *transaction, table string) (string, error)
	// split returns the quoted schema of a table with its dot, if it names one, and the table's own name.
	split(table string) (schema, name string)
	// home returns, in the form that split does, the schema for a table's bookkeeping.
	home(t *transaction, identity string) (string, error)
	// columns describes a table. It returns none for one that is missing.
	columns(t *transaction, schema, table string) ([]column, error)
	checkNames(table string, fields rows.Fields) error
	sameName(a, b string) bool
	columnType(rows.Type) string
	// ordering returns what follows a column's value to have it compare by its source's type.
	ordering(column, rows.Type) string
	// holdsAsText reports whether a column compares values of a kind as text, in an order that is not theirs.
	holdsAsText(column, rows.Kind) bool
	// inferredOrder returns, for text, an expression that is 'number', 'time' or '', and one that sorts either.
	inferredOrder(value string) (kind, rank string)
	// openWorkspace prepares for a file's rows. Tables that cannot be temporary get names that start with stem.
	openWorkspace(t *transaction, stem string) (workspace, error)
	// closeWorkspace undoes the settings of openWorkspace, before the table's own defaults and triggers run.
	closeWorkspace(t *transaction) error
	// overriding is what lets an insert give values to the columns that number themselves.
	overriding() string
	newWriter(*sink) rows.Writer
	// blamesData reports whether an error is the fault of the rows.
	blamesData(error) bool
}

// Table is a table in a database. One goroutine uses it at a time.
type Table struct {
	database Database
	settings Settings
	pool     *sql.DB
	tx       *transaction
	limit    fs.FileMode
	identity string
	book     ledger.Ledger
	history  history
	// knownLedger is the one that the last transaction has committed to, which needs no second look.
	knownLedger string
	existing    []column // the table's columns, or none if it is yet to be made
}

// Open connects to nothing yet.
func Open(database Database, settings Settings) (*Table, error) {
	pool, err := database.open()
	return &Table{database: database, settings: settings, pool: pool}, err
}

// Close ends the connection.
func (t *Table) Close() error { return t.pool.Close() }

// Begin waits for the table, and opens a transaction.
func (t *Table) Begin(ctx context.Context, limit fs.FileMode) (ledger.Ledger, error) {
	t.limit = limit
	if err := t.database.create(limit); err != nil {
		return ledger.Ledger{}, err
	}
	conn, err := t.pool.Conn(ctx)
	t.tx = &transaction{ctx: ctx, conn: conn, database: t.database}
	if err != nil {
		return ledger.Ledger{}, t.tx.explain(err)
	}
	t.identity, err = t.database.identify(t.tx, t.settings.Table)
	if err == nil {
		err = t.prepare()
	}
	if err != nil {
		t.End()
		return ledger.Ledger{}, err
	}
	return t.book, nil
}

func (t *Table) prepare() error {
	if err := t.database.lock(t.tx, t.identity); err != nil {
		return err
	}
	home, err := t.database.home(t.tx, t.identity)
	if err != nil {
		return err
	}
	t.book = ledger.Ledger{DB: t.tx, Target: t.identity, Home: home}
	if err := t.prepareLedger(); err != nil {
		return err
	}
	if err := t.readColumns(); err != nil || len(t.existing) > 0 {
		return err
	}
	// A table that was dropped holds none of the files that it had.
	if err := t.dropDeleted(); err != nil {
		return err
	}
	return t.book.Clear()
}

const ledgerTable = "piecewise_loads"

func (t *Table) prepareLedger() error {
	isKnown := t.knownLedger == t.book.Home+ledgerTable
	t.knownLedger = ""
	if isKnown {
		return nil
	}
	if isReady, err := t.isLedgerReady(); isReady || err != nil {
		return err
	}
	if err := t.database.lock(t.tx, ledgerTable); err != nil {
		return err
	}
	if isReady, err := t.isLedgerReady(); isReady || err != nil { // another table's load may have been first
		return err
	}
	if err := t.database.claim(t.tx); err != nil {
		return err
	}
	if err := t.tx.Exec(t.book.Create() + ";\n" + t.book.Upgrade()); err != nil {
		return fmt.Errorf("making or upgrading %s%s, which only its owner may: %w", t.book.Home, ledgerTable, err)
	}
	return nil
}

func (t *Table) isLedgerReady() (bool, error) {
	columns, err := t.database.columns(t.tx, t.book.Home, ledgerTable)
	return t.find(columns, ledger.NewestColumn) >= 0, err
}

func (t *Table) readColumns() (err error) {
	schema, name := t.database.split(t.settings.Table)
	t.existing, err = t.database.columns(t.tx, schema, name)
	return err
}

// find returns the position of a column, or -1.
func (t *Table) find(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return t.database.sameName(c.name, name) })
}

// table returns the table's name as statements have it.
func (t *Table) table() string {
	schema, name := t.database.split(t.settings.Table)
	return schema + quote(name)
}

func (t *Table) hash() string { return fmt.Sprintf("%016x", xxhash.Sum64String(t.identity)) }

// deletedName is that of the table that remembers deleted keys, so that an older change cannot bring a row back.
func (t *Table) deletedName() string { return "piecewise_deleted_" + t.hash() }

func (t *Table) deleted() string { return t.book.Home + t.deletedName() }

func (t *Table) dropDeleted() error { return t.tx.Exec("DROP TABLE IF EXISTS " + t.deleted()) }

// Commit ends the transaction.
func (t *Table) Commit(context.Context) error {
	err := t.tx.Exec("COMMIT")
	t.tx.open = err != nil
	if err == nil {
		t.knownLedger = t.book.Home + ledgerTable
	}
	return err
}

// End drops what was not committed.
func (t *Table) End() {
	if t.tx.open && t.tx.Exec("ROLLBACK") != nil {
		_ = t.tx.conn.Raw(func(any) error { return driver.ErrBadConn }) // hanging up rolls back too
	}
	_ = t.tx.conn.Close() // it only goes back to the pool
}

// Lacks reports whether the table has columns, but none of a name.
func (t *Table) Lacks(column string) (bool, error) {
	return len(t.existing) > 0 && t.find(t.existing, column) < 0, nil
}

// Arrange changes nothing: columns are found by name.
func (*Table) Arrange(fields rows.Fields) (rows.Fields, error) { return fields, nil }

// Clear deletes the table's rows.
func (t *Table) Clear(context.Context) error {
	if len(t.existing) == 0 {
		return fmt.Errorf("%s has no table %q", t.database, t.settings.Table)
	}
	if err := t.dropDeleted(); err != nil {
		return err
	}
	return t.tx.Exec("DELETE FROM " + t.table())
}
