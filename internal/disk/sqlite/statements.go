package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

func (db *DB) begin() error {
	if db.failure != nil {
		return db.failure
	}
	if db.writing {
		return nil
	}
	err := db.script("BEGIN IMMEDIATE")
	db.writing = err == nil
	return err
}

func (db *DB) prepare(query string) (*sql.Stmt, error) {
	if db.failure != nil {
		return nil, db.failure
	}
	if statement, found := db.statements[query]; found {
		return statement, nil
	}
	statement, err := db.conn.PrepareContext(context.Background(), query)
	if err == nil {
		db.statements[query] = statement
	}
	return statement, db.explain(err)
}

// Args are the values of a query's parameters.
type Args []any

// Exec runs a statement in the open transaction. After an error, roll back or close.
func (db *DB) Exec(query string, args ...any) error {
	_, err := db.Change(query, args...)
	return err
}

// Change is Exec, and reports whether the statement changed a row.
func (db *DB) Change(query string, args ...any) (bool, error) {
	result, err := db.exec(query, args)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// Insert is Exec, and returns the new row's key.
func (db *DB) Insert(query string, args ...any) (int64, error) {
	result, err := db.exec(query, args)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

func (db *DB) exec(query string, args Args) (sql.Result, error) {
	if err := db.begin(); err != nil {
		return nil, err
	}
	statement, err := db.prepare(query)
	if err != nil {
		return nil, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return nil, db.Spoil(db.explain(err))
	}
	return result, nil
}

// Get scans a query's first row into the targets, and reports whether there was one.
func (db *DB) Get(query string, args Args, targets ...any) (found bool, err error) {
	statement, err := db.prepare(query)
	if err != nil {
		return false, err
	}
	err = statement.QueryRow(args...).Scan(targets...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, db.explain(err)
}

// Each scans every row into the targets and calls visit, which must not run the
// same query or change what it reads.
func (db *DB) Each(query string, args Args, visit func() error, targets ...any) error {
	statement, err := db.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return db.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return db.explain(err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return db.explain(rows.Err())
}

// Since returns a column that a version of the schema added, or a value in its place
// if the database was opened to read and is older.
func (db *DB) Since(version int, column, value string) string {
	if db.Version < version {
		return value
	}
	return column
}

// IsWriting reports whether there is something to commit or to roll back.
func (db *DB) IsWriting() bool { return db.writing || db.failure != nil }

// Spoil makes every call fail with an error that is not nil, until Rollback. It returns the error.
func (db *DB) Spoil(err error) error {
	db.failure = cmp.Or(db.failure, err)
	return err
}

// Commit puts the open transaction, if there is one, on stable storage.
func (db *DB) Commit() error {
	if db.failure != nil || !db.writing {
		return db.failure
	}
	err := db.script("COMMIT")
	db.writing = err != nil
	return err
}

// Rollback drops the open transaction, if there is one.
func (db *DB) Rollback() {
	db.failure = nil
	if db.writing {
		_ = db.script("ROLLBACK") // some errors have rolled it back already
		db.writing = false
	}
}
