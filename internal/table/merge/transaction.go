package merge

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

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

// change is Exec, and counts the rows that the statement changed.
func (t *transaction) change(query string, args ...any) (int64, error) {
	result, err := t.conn.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, t.explain(err)
	}
	return result.RowsAffected()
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
