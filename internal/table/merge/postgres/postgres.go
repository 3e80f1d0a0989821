// Package postgres keeps a table on a PostgreSQL server, and sends it rows with COPY.
package postgres

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	connectTimeout = 15 * time.Second
	// longestName is where PostgreSQL silently cuts a name.
	longestName = 63
)

type server struct{ config *pgx.ConnConfig }

// IsURL reports whether text is meant as a PostgreSQL URL.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// New checks a URL without connecting. Its errors hold no part of the URL.
func New(address string) (database.Database, error) {
	errAddress := errors.New("the PostgreSQL URL is not valid; write postgres://user:password@host:5432/database, with any of @ / ? # % in the password percent-encoded")
	if parsed, err := url.Parse(address); err != nil || hasStrayPassword(parsed) {
		return nil, errAddress
	}
	_, rest, _ := strings.Cut(address, "://")
	config, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil {
		return nil, fmt.Errorf("%w, and check its options", errAddress)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// Cached statements would outlive the temporary tables that they name.
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	return server{config}, nil
}

// hasStrayPassword reports whether a bare slash, hash or question mark has ended a password early.
// Its parts would be taken for the host and the database, and so be shown in errors.
func hasStrayPassword(address *url.URL) bool {
	isInPath := strings.Contains(address.EscapedPath()+address.Fragment, "@")
	isInQuery := address.User == nil && address.Path == "" && strings.Contains(address.RawQuery, "@")
	return isInPath || isInQuery
}

func (s server) String() string {
	return "postgres://" + net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port))) + "/" + s.config.Database
}

func (s server) Open() (*sql.DB, error) { return stdlib.OpenDB(*s.config), nil }

// Who may read a table on a server is up to its grants.
func (server) Create(fs.FileMode) error                              { return nil }
func (server) MarkAsOwn(*database.Transaction) error                 { return nil }
func (server) LimitReaders(*database.Transaction, fs.FileMode) error { return nil }

func (server) Lock(t *database.Transaction, table string) error {
	// After the wait for the lock, each statement has to see what its holder wrote.
	if err := t.Begin("BEGIN ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	return t.Exec("SELECT pg_advisory_xact_lock($1)", int64(xxhash.Sum64String("piecewise "+table)))
}

// Identify adds the schema in which the search path finds a table, or would make it.
func (server) Identify(t *database.Transaction, table string) (identity string, err error) {
	if strings.Contains(table, ".") {
		return table, nil
	}
	_, err = t.Get(`SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE pg_class.oid = to_regclass($1)), current_schema(), '')::text`, []any{database.Quote(table)}, &identity)
	return identity + "." + table, err
}

func (server) Split(table string) (schema, name string) {
	if schema, name, found := strings.Cut(table, "."); found {
		return database.Quote(schema) + ".", name
	}
	return "", table
}

// LedgerSchema is the table's own schema, if the role may keep a ledger there. Else it is left to the
// search path, as it is for a table whose loads are in a ledger that the path finds.
func (s server) LedgerSchema(t *database.Transaction, identity string) (string, error) {
	own, _ := s.Split(identity)
	var isElsewhere, mayUseOwn bool
	_, err := t.Get(`SELECT coalesce(found IS DISTINCT FROM own AND has_table_privilege(found, 'INSERT'), false),
			coalesce(has_table_privilege(own, 'INSERT'), has_schema_privilege(schema, 'CREATE'), false)
		FROM (SELECT to_regclass('piecewise_loads') AS found, to_regclass($1) AS own, (SELECT oid FROM pg_namespace WHERE nspname = $2) AS schema) AS places`,
		[]any{own + ledger.TableName, identity[:strings.IndexByte(identity, '.')]}, &isElsewhere, &mayUseOwn)
	if err != nil || !mayUseOwn {
		return "", err
	}
	if isElsewhere {
		if hasLoads, err := t.Get(`SELECT 1 FROM piecewise_loads WHERE target = $1 LIMIT 1`, []any{identity}, new(int)); hasLoads || err != nil {
			return "", err
		}
	}
	return own, nil
}

// OpenWorkspace has the server read a time without an offset as UTC, whatever its own zone.
// It also lets this transaction join and sort in 64 MiB, where the server's usual 4 would send both to disk.
func (server) OpenWorkspace(t *database.Transaction, stem string) (database.Workspace, error) {
	var mayBeTemporary bool
	_, err := t.Get(`SELECT has_database_privilege(current_database(), 'TEMPORARY'), set_config('TimeZone', 'UTC', true),
		set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 64 * 1024)::text, true)`,
		nil, &mayBeTemporary, new(string), new(string))
	if mayBeTemporary {
		return database.Temporary, err
	}
	return database.Workspace{Kind: "UNLOGGED TABLE", Changes: stem + "_changes", Spare: stem + "_latest"}, err
}

func (server) CloseWorkspace(t *database.Transaction) error {
	return t.Exec("SET LOCAL TimeZone TO DEFAULT")
}

func (server) Overriding() string { return " OVERRIDING SYSTEM VALUE" }

func (server) Analyze(table, columns string) string { return "ANALYZE " + table + " (" + columns + ")" }

func (server) CheckNames(table string, fields rows.Fields) error {
	const mostColumns = 1600 - 3 // the temporary tables add some
	if len(fields) > mostColumns {
		return rows.Refusef("a table in PostgreSQL takes at most %d columns", mostColumns)
	}
	names := strings.SplitN(table, ".", 2)
	for _, field := range fields {
		names = append(names, field.Name)
	}
	for _, name := range names {
		if len(name) > longestName {
			return rows.Refusef("the name %q is over PostgreSQL's limit of %d bytes; shorten it", name, longestName)
		}
	}
	return nil
}

func (server) SameName(a, b string) bool { return a == b }

func (server) ColumnType(t rows.Type) string {
	switch {
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.UTC:
		return "timestamptz"
	}
	return map[rows.Kind]string{
		rows.String: "text", rows.Integer: "bigint", rows.Float: "double precision", rows.Boolean: "boolean",
		rows.Date: "date", rows.Timestamp: "timestamp", rows.Binary: "bytea",
		rows.List: "text", rows.Struct: "text", // jsonb cannot hold a text with NUL
	}[t.Kind]
}

func (server) HoldsAsText(c database.Column, kind rows.Kind) bool {
	return c.Family == database.TextFamily && kind != rows.Boolean && kind != rows.Binary
}

func (server) Ordering(c database.Column, _ rows.Type) string {
	if c.Family == database.TextFamily {
		return ` COLLATE "C"`
	}
	return ""
}

// InferredOrder adds a time's fraction apart, since a timestamp would round it.
func (server) InferredOrder(value string) (kind, rank string) {
	fill := strings.NewReplacer("{v}", value, "{number}", database.NumberText.String(), "{time}", database.TimeText.String()).Replace
	return fill(`CASE WHEN {v} ~ '{number}' THEN 'number' WHEN {v} ~ '{time}' THEN 'time' ELSE '' END`),
		fill(`CASE WHEN {v} !~ '^ *[0-9]{4}[-/]' THEN {v}::numeric ELSE coalesce(substring({v} FROM '[.][0-9]+')::numeric, 0) + extract(epoch FROM
			(regexp_replace({v}, '[.][0-9]+', '') || CASE WHEN {v} ~ ':.*[Z+-]' THEN '' ELSE ' Z' END)::timestamptz)::numeric END`)
}

// dataErrors are the starts of the error codes that rows can cause.
var dataErrors = []string{
	"22",    // a bad value
	"23",    // a broken constraint
	"54000", // a value too large to index
	"42804", // types that do not go together
	"42883", // no operator for such types
	"428C9", // a column that only the database may fill
}

func (server) BlamesData(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(dataErrors, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
}
