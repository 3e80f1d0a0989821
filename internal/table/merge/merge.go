// Package merge adds files to a table in SQLite or PostgreSQL, or merges them by a key.
// Each kind of database has a folder here, and package database is their contract.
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
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Table is a table in a database. One goroutine uses it at a time.
type Table struct {
	database database.Database
	settings Settings
	pool     *sql.DB
	tx       *database.Transaction
	limit    fs.FileMode
	identity string
	ledger   ledger.Ledger
	history  history
	// knownLedger is the one that the last transaction has committed to, which needs no second look.
	knownLedger string
	existing    []database.Column // the table's columns, or none if it is yet to be made
}

// Open connects to nothing yet.
func Open(db database.Database, settings Settings) (*Table, error) {
	pool, err := db.Open()
	return &Table{database: db, settings: settings, pool: pool}, err
}

// Close ends the connection.
func (t *Table) Close() error { return t.pool.Close() }

// Begin waits for the table, and opens a transaction.
func (t *Table) Begin(ctx context.Context, limit fs.FileMode) (ledger.Ledger, error) {
	t.limit = limit
	if err := t.database.Create(limit); err != nil {
		return ledger.Ledger{}, err
	}
	conn, err := t.pool.Conn(ctx)
	t.tx = &database.Transaction{Context: ctx, Conn: conn, Database: t.database}
	if err != nil {
		return ledger.Ledger{}, t.tx.Explain(err)
	}
	t.identity, err = t.database.Identify(t.tx, t.settings.Table)
	if err == nil {
		err = t.prepare()
	}
	if err != nil {
		t.End()
		return ledger.Ledger{}, err
	}
	return t.ledger, nil
}

func (t *Table) prepare() error {
	if err := t.database.Lock(t.tx, t.identity); err != nil {
		return err
	}
	home, err := t.database.LedgerSchema(t.tx, t.identity)
	if err != nil {
		return err
	}
	t.ledger = ledger.Ledger{DB: t.tx, Target: t.identity, Home: home}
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
	return t.ledger.Clear()
}

func (t *Table) prepareLedger() error {
	isKnown := t.knownLedger == t.ledger.Home+ledger.TableName
	t.knownLedger = ""
	if isKnown {
		return nil
	}
	if isReady, err := t.isLedgerReady(); isReady || err != nil {
		return err
	}
	if err := t.database.Lock(t.tx, ledger.TableName); err != nil {
		return err
	}
	if isReady, err := t.isLedgerReady(); isReady || err != nil { // another table's load may have been first
		return err
	}
	if err := t.database.MarkAsOwn(t.tx); err != nil {
		return err
	}
	if err := t.tx.Exec(t.ledger.Create() + ";\n" + t.ledger.Upgrade()); err != nil {
		return fmt.Errorf("making or upgrading %s%s, which only its owner may: %w", t.ledger.Home, ledger.TableName, err)
	}
	return nil
}

func (t *Table) isLedgerReady() (bool, error) {
	columns, err := t.database.Columns(t.tx, t.ledger.Home, ledger.TableName)
	return t.find(columns, ledger.NewestColumn) >= 0, err
}

func (t *Table) readColumns() (err error) {
	schema, name := t.database.Split(t.settings.Table)
	t.existing, err = t.database.Columns(t.tx, schema, name)
	return err
}

// find returns the position of a column, or -1.
func (t *Table) find(columns []database.Column, name string) int {
	return slices.IndexFunc(columns, func(c database.Column) bool { return t.database.SameName(c.Name, name) })
}

// table returns the table's name as statements have it.
func (t *Table) table() string {
	schema, name := t.database.Split(t.settings.Table)
	return schema + database.Quote(name)
}

func (t *Table) hash() string { return fmt.Sprintf("%016x", xxhash.Sum64String(t.identity)) }

// deletedName is that of the table that remembers deleted keys, so that an older change cannot bring a row back.
func (t *Table) deletedName() string { return "piecewise_deleted_" + t.hash() }

func (t *Table) deleted() string { return t.ledger.Home + t.deletedName() }

func (t *Table) dropDeleted() error { return t.tx.Exec("DROP TABLE IF EXISTS " + t.deleted()) }

// Commit ends the transaction.
func (t *Table) Commit(context.Context) error {
	err := t.tx.Exec("COMMIT")
	t.tx.IsOpen = err != nil
	if err == nil {
		t.knownLedger = t.ledger.Home + ledger.TableName
	}
	return err
}

// End drops what was not committed.
func (t *Table) End() {
	if t.tx.IsOpen && t.tx.Exec("ROLLBACK") != nil {
		_ = t.tx.Conn.Raw(func(any) error { return driver.ErrBadConn }) // hanging up rolls back too
	}
	_ = t.tx.Conn.Close() // it only goes back to the pool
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
