package merge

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
	"github.com/piecewise-mft/piecewise/internal/table/modes"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

type sqliteFile string

// SQLite returns the database in a file, given its absolute path. The file is
// the user's, so its journal mode and its user_version stay as they are.
func SQLite(path string) Database { return sqliteFile(path) }

func (f sqliteFile) String() string { return string(f) }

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
	return errors.Join(register("piecewise_kind", kindOf), register("piecewise_rank", rankOf))
})

func (f sqliteFile) open() (*sql.DB, error) {
	if err := errors.Join(registerDecimals(), registerOrder(), f.settle()); err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(string(f)), "/"),
		RawQuery: strings.Join([]string{"_pragma=busy_timeout(60000)", "_pragma=synchronous(EXTRA)", "_pragma=fullfsync(ON)", "_pragma=cache_size(-16384)"}, "&"),
	}
	return sql.Open("sqlite", address.String())
}

// settle makes the file's folder, and covers a load that was killed before its commit was
// synced. SQLite shows such a commit like any other, so its source could be deleted next.
func (f sqliteFile) settle() error {
	folder := filepath.Dir(string(f))
	if err := durable.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if err := durable.SyncFiles(durable.Paths{}, []string{string(f) + "-wal"}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.SyncFolder(folder)
}

// create comes before SQLite's own, which lets everybody read. The journal gets the same mode.
func (f sqliteFile) create(limit fs.FileMode) error {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644&limit)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// ownApplicationID marks a file that a load has made. Others' files keep their modes.
const ownApplicationID = 0x50637773

func (sqliteFile) claim(t *transaction) error {
	hasTables, err := t.Get(`SELECT 1 FROM sqlite_schema LIMIT 1`, nil, new(int))
	if hasTables || err != nil {
		return err
	}
	return t.Exec(fmt.Sprint("PRAGMA application_id = ", ownApplicationID))
}

func (f sqliteFile) narrow(t *transaction, limit fs.FileMode) error {
	var id int64
	if _, err := t.Get(`PRAGMA application_id`, nil, &id); err != nil || id != ownApplicationID {
		return err
	}
	for _, suffix := range []string{"", "-journal", "-wal"} {
		_ = durable.Narrow(string(f)+suffix, modes.ForReaders(limit)) // it is missing, or on a share that refuses modes
	}
	return nil
}

func (sqliteFile) lock(t *transaction, _ string) error { return t.begin("BEGIN IMMEDIATE") }

func (sqliteFile) identify(_ *transaction, table string) (string, error) {
	return lowerASCII(table), nil
}

func (sqliteFile) split(table string) (schema, name string) { return "", table }

func (sqliteFile) home(*transaction, string) (string, error) { return "", nil }

func (sqliteFile) openWorkspace(*transaction, string) (workspace, error) { return temporary, nil }

func (sqliteFile) closeWorkspace(*transaction) error { return nil }

func (sqliteFile) overriding() string { return "" }

func (sqliteFile) checkNames(_ string, fields rows.Fields) error {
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

func (sqliteFile) sameName(a, b string) bool { return lowerASCII(a) == lowerASCII(b) }

func (sqliteFile) columnType(t rows.Type) string {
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

// holdsAsText allows for times that others have written in another form.
func (sqliteFile) holdsAsText(c column, kind rows.Kind) bool {
	if kind == rows.Integer || kind == rows.Float {
		return c.family == textFamily
	}
	return kind == rows.String || kind == rows.Date || kind == rows.Timestamp
}

func (sqliteFile) ordering(_ column, t rows.Type) string {
	if t.Kind == rows.Decimal {
		return " COLLATE piecewise_decimal"
	}
	return ""
}

func (sqliteFile) inferredOrder(value string) (kind, rank string) {
	return "piecewise_kind(" + value + ")", "piecewise_rank(" + value + ")"
}

func (sqliteFile) blamesData(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && (failure.Code()&0xFF == codes.SQLITE_CONSTRAINT || failure.Code() == codes.SQLITE_MISMATCH)
}
