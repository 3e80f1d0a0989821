// Package merge applies files of changes to a table in SQLite or PostgreSQL.
// A file's rows and its entry in the ledger share one transaction.
package merge

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/sqlite"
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
	// qualify quotes a table's name.
	qualify(table string) string
	// columnsQuery lists the columns of the table $1, given as this returns it.
	columnsQuery(table string) (query, argument string)
	checkNames(table string, fields rows.Fields) error
	sameName(a, b string) bool
	columnType(rows.Type) string
	// ordering returns what follows a value to have it compare by its type.
	ordering(rows.Type) string
	// inferredOrder returns, for text, an expression that is 'number', 'time' or '', and one that sorts either.
	inferredOrder(value string) (kind, rank string)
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
	existing []string // the table's columns, or none if it is yet to be made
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
	book := ledger.Ledger{DB: t.tx, Target: t.identity}
	if err == nil {
		err = t.prepare(book)
	}
	if err != nil {
		t.End()
		return ledger.Ledger{}, err
	}
	return book, nil
}

func (t *Table) prepare(book ledger.Ledger) error {
	if err := t.database.lock(t.tx, t.identity); err != nil {
		return err
	}
	found, err := t.tx.columns("piecewise_events")
	if err == nil && len(found) == 0 {
		err = t.makeLedger()
	}
	if err != nil {
		return err
	}
	if t.existing, err = t.tx.columns(t.settings.Table); err != nil || len(t.existing) > 0 {
		return err
	}
	// A table that was dropped holds none of the files that it had.
	if err := t.dropDeleted(); err != nil {
		return err
	}
	return book.Clear()
}

func (t *Table) makeLedger() error {
	if err := t.database.lock(t.tx, "piecewise_loads"); err != nil {
		return err
	}
	if err := t.database.claim(t.tx); err != nil {
		return err
	}
	return t.tx.Exec(ledger.Create + ";\n" + ledger.Upgrade)
}

// deleted names the table that remembers deleted keys, so that an older change cannot bring a row back.
func (t *Table) deleted() string {
	return fmt.Sprintf("piecewise_deleted_%016x", xxhash.Sum64String(t.identity))
}

func (t *Table) dropDeleted() error { return t.tx.Exec("DROP TABLE IF EXISTS " + t.deleted()) }

// Commit ends the transaction.
func (t *Table) Commit(context.Context) error {
	err := t.tx.Exec("COMMIT")
	t.tx.open = err != nil
	return err
}

// End drops what was not committed.
func (t *Table) End() {
	if t.tx.open && t.tx.Exec("ROLLBACK") != nil {
		_ = t.tx.conn.Raw(func(any) error { return driver.ErrBadConn }) // hanging up rolls back too
	}
	_ = t.tx.conn.Close() // it only goes back to the pool
}

// Arrange changes nothing: columns are found by name.
func (*Table) Arrange(fields rows.Fields) (rows.Fields, error) { return fields, nil }

// Drop is never asked for: rows are replaced by their keys.
func (t *Table) Drop(string) error { return errors.ErrUnsupported }

// Clear deletes the table's rows.
func (t *Table) Clear(context.Context) error {
	if len(t.existing) == 0 {
		return fmt.Errorf("%s has no table %q", t.database, t.settings.Table)
	}
	if err := t.dropDeleted(); err != nil {
		return err
	}
	return t.tx.Exec("DELETE FROM " + t.database.qualify(t.settings.Table))
}

// transaction is a connection between Begin and End.
type transaction struct {
	ctx      context.Context
	conn     *sql.Conn
	database Database
	open     bool
}

func (t *transaction) begin(statement string) error {
	if t.open {
		return nil
	}
	t.open = true
	return t.Exec(statement)
}

func (t *transaction) Exec(query string, args ...any) error {
	_, err := t.conn.ExecContext(t.ctx, query, args...)
	return t.explain(err)
}

func (t *transaction) Get(query string, args sqlite.Args, targets ...any) (bool, error) {
	err := t.conn.QueryRowContext(t.ctx, query, args...).Scan(targets...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, t.explain(err)
}

func (t *transaction) Each(query string, args sqlite.Args, visit func() error, targets ...any) error {
	result, err := t.conn.QueryContext(t.ctx, query, args...)
	if err != nil {
		return t.explain(err)
	}
	defer result.Close()
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return t.explain(err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return t.explain(result.Err())
}

func (t *transaction) columns(table string) (names []string, err error) {
	query, argument := t.database.columnsQuery(table)
	var name string
	collect := func() error {
		names = append(names, name)
		return nil
	}
	err = t.Each(query, sqlite.Args{argument}, collect, &name)
	return names, err
}

func (t *transaction) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case t.database.blamesData(err):
		return rows.Refusef("%s: %w", t.database, err)
	}
	return fmt.Errorf("%s: %w", t.database, oneLine{err})
}

// oneLine joins the lines of an error that has one for each try at connecting.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e oneLine) Unwrap() error { return e.error }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
