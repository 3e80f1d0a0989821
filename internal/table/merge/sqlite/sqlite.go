// Package sqlite keeps a table in an SQLite file.
package sqlite

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/modes"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

type file string

// New returns the database in a file, given its absolute path. The file is
// the user's, so its journal mode and its user_version stay as they are.
func New(path string) database.Database { return file(path) }

func (f file) String() string { return string(f) }

// registerDecimals lets queries compare decimals, which are text so as to stay exact.
var registerDecimals = sync.OnceValue(func() error {
	return driver.RegisterCollationUtf8("piecewise_decimal", func(left, right string) int {
		a, isNumber := new(big.Rat).SetString(left)
		b, alsoNumber := new(big.Rat).SetString(right)
		if !isNumber || !alsoNumber {
			return strings.Compare(left, right)
		}
		return a.Cmp(b)
	})
})

var registerOrder = sync.OnceValue(func() error {
	register := func(name string, of func(string) string) error {
		return driver.RegisterDeterministicScalarFunction(name, 1, func(_ *driver.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) {
			text, _ := args[0].(string)
			return of(text), nil
		})
	}
	return errors.Join(register("piecewise_kind", database.OrderKind), register("piecewise_rank", database.OrderRank))
})

func (f file) Open() (*sql.DB, error) {
	if err := errors.Join(registerDecimals(), registerOrder(), f.syncEarlierCommit()); err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(string(f)), "/"),
		RawQuery: strings.Join([]string{"_pragma=busy_timeout(60000)", "_pragma=synchronous(EXTRA)", "_pragma=fullfsync(ON)"}, "&"),
	}
	return sql.Open("sqlite", address.String())
}

// syncEarlierCommit makes the file's folder, and syncs the commit of a load that was killed before
// it could. SQLite shows such a commit like any other, so its source could be deleted next.
func (f file) syncEarlierCommit() error {
	folder := filepath.Dir(string(f))
	if err := durable.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if err := durable.SyncFiles(durable.Paths{}, []string{string(f) + "-wal"}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.SyncFolder(folder)
}

// Create makes the file before SQLite does, which would let everybody read it. The journal gets the same mode.
func (f file) Create(limit fs.FileMode) error {
	created, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644&limit)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return created.Close()
}

// ownApplicationID marks a file that a load has made. Others' files keep their modes.
const ownApplicationID = 0x50637773

func (file) MarkAsOwn(t *database.Transaction) error {
	hasTables, err := t.Get(`SELECT 1 FROM sqlite_schema LIMIT 1`, nil, new(int))
	if hasTables || err != nil {
		return err
	}
	return t.Exec(fmt.Sprint("PRAGMA application_id = ", ownApplicationID))
}

func (f file) LimitReaders(t *database.Transaction, limit fs.FileMode) error {
	var id int64
	if _, err := t.Get(`PRAGMA application_id`, nil, &id); err != nil || id != ownApplicationID {
		return err
	}
	for _, suffix := range []string{"", "-journal", "-wal"} {
		_ = durable.Narrow(string(f)+suffix, modes.ForReaders(limit)) // it is missing, or on a share that refuses modes
	}
	return nil
}

func (file) Lock(t *database.Transaction, _ string) error { return t.Begin("BEGIN IMMEDIATE") }

func (file) Identify(_ *database.Transaction, table string) (string, error) {
	return lowerASCII(table), nil
}

func (file) Split(table string) (schema, name string) { return "", table }

func (file) LedgerSchema(*database.Transaction, string) (string, error) { return "", nil }

// The sizes of the page cache. Each sort may take as much again, so the work table gets the smaller.
const (
	workCache   = "PRAGMA cache_size = -16384"
	directCache = "PRAGMA cache_size = -32768"
)

func (file) OpenWorkspace(t *database.Transaction, _ string) (database.Workspace, error) {
	return database.Temporary, t.Exec(workCache)
}

func (file) CloseWorkspace(*database.Transaction) error { return nil }

func (file) Overriding() string { return "" }

func (file) Analyze(table, _ string) string { return "ANALYZE " + table }

func (file) CheckNames(_ string, fields rows.Fields) error {
	const mostColumns = 2000 - 3 // the temporary tables add some
	if len(fields) > mostColumns {
		return rows.Refusef("a table in SQLite takes at most %d columns", mostColumns)
	}
	seen := map[string]string{}
	for _, field := range fields {
		if other, taken := seen[lowerASCII(field.Name)]; taken {
			return rows.Refusef("SQLite cannot tell the columns %q and %q apart; rename one (--filename-column renames the file's name)", other, field.Name)
		}
		seen[lowerASCII(field.Name)] = field.Name
	}
	return nil
}

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func (file) SameName(a, b string) bool { return lowerASCII(a) == lowerASCII(b) }

func (file) ColumnType(t rows.Type) string {
	switch t.Kind {
	case rows.Integer, rows.Boolean:
		return "INTEGER"
	case rows.Float:
		return "REAL"
	case rows.Binary:
		return "BLOB"
	}
	return "TEXT"
}

// HoldsAsText allows for times that others have written in another form.
func (file) HoldsAsText(c database.Column, kind rows.Kind) bool {
	if kind == rows.Integer || kind == rows.Float {
		return c.Family == database.TextFamily
	}
	return kind == rows.String || kind == rows.Date || kind == rows.Timestamp
}

func (file) Ordering(_ database.Column, t rows.Type) string {
	if t.Kind == rows.Decimal {
		return " COLLATE piecewise_decimal"
	}
	return ""
}

func (file) InferredOrder(value string) (kind, rank string) {
	return "piecewise_kind(" + value + ")", "piecewise_rank(" + value + ")"
}

func (file) BlamesData(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && (failure.Code()&0xFF == codes.SQLITE_CONSTRAINT || failure.Code() == codes.SQLITE_MISMATCH)
}
