package merge

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	connectTimeout = 15 * time.Second
	// longestName is where PostgreSQL cuts a name without a word.
	longestName = 63
)

type postgres struct{ config *pgx.ConnConfig }

// IsPostgres reports whether text is meant as a PostgreSQL URL.
func IsPostgres(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Postgres checks a URL without connecting. Its errors hold no part of the URL.
func Postgres(address string) (Database, error) {
	errAddress := errors.New("the PostgreSQL URL is not valid; write postgres://user:password@host:5432/database, with any of @ / ? # % in the password percent-encoded")
	// A password with a bare slash or question mark would be taken for the host and the database.
	if parsed, err := url.Parse(address); err != nil || strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") ||
		(parsed.User == nil && parsed.Path == "" && strings.Contains(parsed.RawQuery, "@")) {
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
	return postgres{config}, nil
}

func (p postgres) String() string {
	return "postgres://" + net.JoinHostPort(p.config.Host, strconv.Itoa(int(p.config.Port))) + "/" + p.config.Database
}

func (p postgres) open() (*sql.DB, error) { return stdlib.OpenDB(*p.config), nil }

// Who may read a table on a server is up to its grants.
func (postgres) create(fs.FileMode) error               { return nil }
func (postgres) claim(*transaction) error               { return nil }
func (postgres) narrow(*transaction, fs.FileMode) error { return nil }

func (postgres) lock(t *transaction, table string) error {
	// After the wait for the lock, each statement has to see what its holder wrote.
	if err := t.begin("BEGIN ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	return t.Exec("SELECT pg_advisory_xact_lock($1)", int64(xxhash.Sum64String("piecewise "+table)))
}

// identify adds the schema in which the search path finds a table, or would make it.
func (postgres) identify(t *transaction, table string) (identity string, err error) {
	if strings.Contains(table, ".") {
		return table, nil
	}
	_, err = t.Get(`SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE pg_class.oid = to_regclass($1)), current_schema(), '')::text`, []any{quote(table)}, &identity)
	return identity + "." + table, err
}

func (postgres) split(table string) (schema, name string) {
	if schema, name, found := strings.Cut(table, "."); found {
		return quote(schema) + ".", name
	}
	return "", table
}

// home is the table's own schema, if the role may keep a ledger there. Else it is left to the
// search path, as it is for a table whose loads are in a ledger that the path finds.
func (p postgres) home(t *transaction, identity string) (string, error) {
	own, _ := p.split(identity)
	var isElsewhere, mayUseOwn bool
	_, err := t.Get(`SELECT coalesce(found IS DISTINCT FROM own AND has_table_privilege(found, 'INSERT'), false),
			coalesce(has_table_privilege(own, 'INSERT'), has_schema_privilege(schema, 'CREATE'), false)
		FROM (SELECT to_regclass('piecewise_loads') AS found, to_regclass($1) AS own, (SELECT oid FROM pg_namespace WHERE nspname = $2) AS schema) AS places`,
		sqlite.Args{own + ledgerTable, identity[:strings.IndexByte(identity, '.')]}, &isElsewhere, &mayUseOwn)
	if err != nil || !mayUseOwn {
		return "", err
	}
	if isElsewhere {
		if hasLoads, err := t.Get(`SELECT 1 FROM piecewise_loads WHERE target = $1 LIMIT 1`, sqlite.Args{identity}, new(int)); hasLoads || err != nil {
			return "", err
		}
	}
	return own, nil
}

// openWorkspace has the server read a time without an offset as UTC, whatever its own zone.
func (postgres) openWorkspace(t *transaction, stem string) (workspace, error) {
	var mayBeTemporary bool
	_, err := t.Get(`SELECT has_database_privilege(current_database(), 'TEMPORARY'), set_config('TimeZone', 'UTC', true)`, nil, &mayBeTemporary, new(string))
	if mayBeTemporary {
		return temporary, err
	}
	return workspace{kind: "UNLOGGED TABLE", changes: stem + "_changes", latest: stem + "_latest"}, err
}

func (postgres) closeWorkspace(t *transaction) error { return t.Exec("SET LOCAL TimeZone TO DEFAULT") }

func (postgres) overriding() string { return " OVERRIDING SYSTEM VALUE" }

func (postgres) checkNames(table string, fields rows.Fields) error {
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

func (postgres) sameName(a, b string) bool { return a == b }

func (postgres) columnType(t rows.Type) string {
	switch {
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.UTC:
		return "timestamptz"
	}
	return map[rows.Kind]string{
		rows.String: "text", rows.Integer: "bigint", rows.Float: "double precision", rows.Boolean: "boolean",
		rows.Date: "date", rows.Timestamp: "timestamp", rows.Binary: "bytea",
	}[t.Kind]
}

func (postgres) holdsAsText(c column, kind rows.Kind) bool {
	return c.family == textFamily && kind != rows.Boolean && kind != rows.Binary
}

func (postgres) ordering(c column, _ rows.Type) string {
	if c.family == textFamily {
		return ` COLLATE "C"`
	}
	return ""
}

// inferredOrder adds a time's fraction apart, since a timestamp would round it.
func (postgres) inferredOrder(value string) (kind, rank string) {
	fill := strings.NewReplacer("{v}", value, "{number}", numberText.String(), "{time}", timeText.String()).Replace
	return fill(`CASE WHEN {v} ~ '{number}' THEN 'number' WHEN {v} ~ '{time}' THEN 'time' ELSE '' END`),
		fill(`CASE WHEN {v} !~ '^ *[0-9]{4}[-/]' THEN {v}::numeric ELSE coalesce(substring({v} FROM '[.][0-9]+')::numeric, 0) + extract(epoch FROM
			(regexp_replace({v}, '[.][0-9]+', '') || CASE WHEN {v} ~ ':.*[Z+-]' THEN '' ELSE ' Z' END)::timestamptz)::numeric END`)
}

// blamesData knows the classes for bad values and broken constraints, and
// the codes for a value too large to index for types that do not go together,
// and for a column that only the database may fill.
func (postgres) blamesData(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(failure.Code, "22") || strings.HasPrefix(failure.Code, "23") ||
		failure.Code == "54000" || failure.Code == "42804" || failure.Code == "42883" || failure.Code == "428C9")
}
