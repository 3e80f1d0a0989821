package ledger

import "strings"

// Version is that of the ledger's rows.
const Version = 2

// The statements suit SQLite and PostgreSQL, and a released one never changes.
const (
	create = `CREATE TABLE IF NOT EXISTS {home}piecewise_loads (
	target TEXT NOT NULL, id TEXT NOT NULL, file_name TEXT NOT NULL, turn BIGINT NOT NULL, state TEXT NOT NULL,
	stamp TEXT NOT NULL, digest TEXT NOT NULL, size BIGINT NOT NULL, modified BIGINT NOT NULL,
	good_rows BIGINT NOT NULL, bad_rows BIGINT NOT NULL, rejects TEXT NOT NULL, loaded_at TEXT NOT NULL,
	version INTEGER NOT NULL, PRIMARY KEY (target, id));
CREATE INDEX IF NOT EXISTS piecewise_loads_by_name ON {home}piecewise_loads (target, file_name, turn)`

	upgrade = `ALTER TABLE {home}piecewise_loads ADD COLUMN number BIGINT NOT NULL DEFAULT 0;
ALTER TABLE {home}piecewise_loads ADD COLUMN given_name TEXT NOT NULL DEFAULT '';
ALTER TABLE {home}piecewise_loads ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE {home}piecewise_loads ADD COLUMN key_id TEXT NOT NULL DEFAULT '';
ALTER TABLE {home}piecewise_loads ADD COLUMN written BIGINT NOT NULL DEFAULT 0;
ALTER TABLE {home}piecewise_loads ADD COLUMN sent BIGINT NOT NULL DEFAULT 0;
ALTER TABLE {home}piecewise_loads ADD COLUMN added_rows BIGINT NOT NULL DEFAULT -1;
ALTER TABLE {home}piecewise_loads ADD COLUMN deleted_rows BIGINT NOT NULL DEFAULT -1;
ALTER TABLE {home}piecewise_loads ADD COLUMN guarded_values BIGINT NOT NULL DEFAULT 0;
ALTER TABLE {home}piecewise_loads ADD COLUMN unpacked_name TEXT NOT NULL DEFAULT '';
ALTER TABLE {home}piecewise_loads ADD COLUMN unpacked_digest TEXT NOT NULL DEFAULT '';
UPDATE {home}piecewise_loads AS l SET number = n.number, given_name = l.file_name, written = l.modified
	FROM (SELECT target, id, row_number() OVER (PARTITION BY target ORDER BY loaded_at, file_name, turn) AS number
		FROM {home}piecewise_loads WHERE state <> 'alias') AS n
	WHERE n.target = l.target AND n.id = l.id;
CREATE INDEX piecewise_loads_by_number ON {home}piecewise_loads (target, number);
CREATE INDEX piecewise_loads_by_content ON {home}piecewise_loads (target, file_name, size, digest);
CREATE INDEX piecewise_loads_in_place ON {home}piecewise_loads (target, file_name, host) WHERE state IN ('kept', 'leaving');
CREATE INDEX piecewise_loads_packed ON {home}piecewise_loads (target, unpacked_name, unpacked_digest) WHERE unpacked_name <> '';
CREATE TABLE IF NOT EXISTS {home}piecewise_events (
	target TEXT NOT NULL, id TEXT NOT NULL, sink TEXT NOT NULL, source TEXT NOT NULL, position BIGINT NOT NULL,
	body TEXT NOT NULL, PRIMARY KEY (target, id))`
)

// TableName is that of the table of loads.
const TableName = "piecewise_loads"

// NewestColumn is a column of piecewise_loads that only Upgrade adds.
const NewestColumn = "number"

// Create returns the statements that make a ledger of version 1.
func (l Ledger) Create() string { return l.sql(create) }

// Upgrade returns the statements that take a ledger from version 1 to 2.
func (l Ledger) Upgrade() string { return l.sql(upgrade) }

func (l Ledger) sql(query string) string { return strings.ReplaceAll(query, "{home}", l.Home) }
