package sqlite

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestMigrationsKeepDataAndANewerSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?c#d%41.db")
	steps := []string{"CREATE TABLE t (a)", "ALTER TABLE t ADD b DEFAULT 5"}
	db, err := Open(path, steps[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Exec("INSERT INTO t VALUES (1)"), db.Commit(), db.Exec("INSERT INTO t VALUES (100)"), db.Close()); err != nil {
		t.Fatal(err)
	}
	if db, err = Open(path, steps...); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var sum int
	if _, err := db.Get("SELECT sum(a + b) FROM t", nil, &sum); err != nil || sum != 6 {
		t.Errorf("the sum is %d: %v", sum, err)
	}
	_, openErr := Open(path, steps[0])
	if _, readErr := OpenToRead(path, 1); !errors.Is(openErr, ErrNewer) || !errors.Is(readErr, ErrNewer) {
		t.Errorf("an older release got %v and %v", openErr, readErr)
	}
}

func TestATransactionOfWhichAPartHasFailedIsNeverCommitted(t *testing.T) {
	db, err := Open(filepath.Join(t.TempDir(), "a.db"), "CREATE TABLE t (id PRIMARY KEY)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const insert = "INSERT INTO t VALUES (1)"
	if db.Exec(insert) != nil || db.Exec(insert) == nil || db.Commit() == nil {
		t.Fatal("the second insert and the commit must fail, and only they")
	}
	db.Rollback()
	if found, err := db.Get("SELECT id FROM t", nil, new(int)); found || err != nil {
		t.Errorf("a row is left (%v)", err)
	}
}
