package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Transaction is a connection, for as long as a table is in use.
type Transaction struct {
	Context  context.Context
	Conn     *sql.Conn
	Database Database
	IsOpen   bool
}

// Begin runs the statement that opens the transaction, unless it is open.
func (t *Transaction) Begin(statement string) error {
	if t.IsOpen {
		return nil
	}
	t.IsOpen = true
	return t.Exec(statement)
}

// Exec runs a statement.
func (t *Transaction) Exec(query string, args ...any) error {
	_, err := t.Conn.ExecContext(t.Context, query, args...)
	return t.Explain(err)
}

// Change is Exec, and counts the rows that the statement changed.
func (t *Transaction) Change(query string, args ...any) (int64, error) {
	result, err := t.Conn.ExecContext(t.Context, query, args...)
	if err != nil {
		return 0, t.Explain(err)
	}
	return result.RowsAffected()
}

// Get scans the first row of a query, and reports whether there is one.
func (t *Transaction) Get(query string, args sqlite.Args, targets ...any) (bool, error) {
	err := t.Conn.QueryRowContext(t.Context, query, args...).Scan(targets...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, t.Explain(err)
}

// Each scans each row of a query into targets, and calls visit.
func (t *Transaction) Each(query string, args sqlite.Args, visit func() error, targets ...any) error {
	result, err := t.Conn.QueryContext(t.Context, query, args...)
	if err != nil {
		return t.Explain(err)
	}
	defer result.Close()
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return t.Explain(err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return t.Explain(result.Err())
}

// Explain names the database in an error, and makes a refusal of one that the rows have caused.
func (t *Transaction) Explain(err error) error {
	switch {
	case err == nil:
		return nil
	case t.Database.BlamesData(err):
		return rows.Refusef("%s: %w", t.Database, err)
	}
	return fmt.Errorf("%s: %w", t.Database, oneLine{err})
}

// oneLine joins the lines of an error that has one for each try at connecting.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e oneLine) Unwrap() error { return e.error }

// Quote makes a name safe to use in a statement.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// AsText casts a value to text, since a table made by others may give its column any type.
func AsText(value string) string { return "CAST(" + value + " AS TEXT)" }
