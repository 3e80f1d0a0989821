package aggregator

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

const ledgerName = "ledger.db"

// A transfer of one piece has no row in pieces. A staged piece starts where the
// one before it ends, so parked_at matters only while a piece is parked.
var migrations = []string{`
CREATE TABLE transfers (
	key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, stage TEXT NOT NULL, touched INTEGER NOT NULL,
	ask INTEGER NOT NULL, landed_as TEXT, started INTEGER, record BLOB NOT NULL);
CREATE INDEX transfers_by_stage ON transfers (stage, touched);
CREATE INDEX transfers_by_name ON transfers (landed_as, started) WHERE landed_as IS NOT NULL;
CREATE TABLE pieces (
	transfer INTEGER, number INTEGER, size INTEGER NOT NULL, hash TEXT NOT NULL, parked_at INTEGER NOT NULL,
	PRIMARY KEY (transfer, number)) WITHOUT ROWID;
CREATE TABLE refusals (
	id TEXT, reason TEXT, kind TEXT NOT NULL, name TEXT NOT NULL, pieces INTEGER NOT NULL, touched INTEGER NOT NULL,
	PRIMARY KEY (id, reason));
CREATE TABLE outbox (sequence INTEGER PRIMARY KEY AUTOINCREMENT, subscriber TEXT NOT NULL, touched INTEGER NOT NULL, outcome BLOB NOT NULL);
CREATE INDEX outbox_by_subscriber ON outbox (subscriber, sequence);
CREATE TABLE forgotten (up_to INTEGER NOT NULL);
INSERT INTO forgotten VALUES (0)`, `
ALTER TABLE transfers ADD COLUMN origin BLOB;
ALTER TABLE transfers ADD COLUMN stalled INTEGER NOT NULL DEFAULT 0;
CREATE INDEX transfers_by_origin ON transfers (origin) WHERE origin IS NOT NULL AND stage = 'incomplete';
CREATE TABLE landings (
	folded TEXT, name TEXT, origin BLOB NOT NULL, numbered INTEGER NOT NULL, kept INTEGER NOT NULL, host TEXT NOT NULL,
	started INTEGER NOT NULL, touched INTEGER NOT NULL, size INTEGER NOT NULL, version TEXT NOT NULL,
	algorithm TEXT NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (folded, name)) WITHOUT ROWID;
CREATE INDEX landings_numbered ON landings (origin, started) WHERE numbered;
CREATE TABLE appends_due (id TEXT PRIMARY KEY, host TEXT NOT NULL, name TEXT NOT NULL, started INTEGER NOT NULL, touched INTEGER NOT NULL);
CREATE INDEX appends_due_by_host ON appends_due (host, started);
CREATE TABLE appended (
	origin BLOB PRIMARY KEY, size INTEGER NOT NULL, algorithm TEXT NOT NULL, checksum TEXT NOT NULL, kept INTEGER NOT NULL, touched INTEGER NOT NULL);
ALTER TABLE refusals ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE refusals ADD COLUMN key_id TEXT NOT NULL DEFAULT '';
ALTER TABLE refusals ADD COLUMN at_source INTEGER NOT NULL DEFAULT 0;
ALTER TABLE refusals ADD COLUMN open INTEGER NOT NULL DEFAULT 0;
ALTER TABLE refusals ADD COLUMN source_version TEXT NOT NULL DEFAULT '';
ALTER TABLE refusals ADD COLUMN checksum TEXT NOT NULL DEFAULT '';
ALTER TABLE refusals ADD COLUMN spare INTEGER NOT NULL DEFAULT 0;
CREATE INDEX refusals_open ON refusals (name) WHERE open;
ALTER TABLE outbox ADD COLUMN holds TEXT;
ALTER TABLE outbox ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN retry_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN failure TEXT NOT NULL DEFAULT '';
CREATE INDEX outbox_holding ON outbox (holds) WHERE holds IS NOT NULL;
CREATE INDEX outbox_failing ON outbox (sequence) WHERE attempts > 0`, `
CREATE TABLE counters (
	signer TEXT, id TEXT, host TEXT NOT NULL, partner TEXT NOT NULL, key_id TEXT NOT NULL, came TEXT NOT NULL, missing TEXT NOT NULL,
	unannounced TEXT NOT NULL, noticed INTEGER NOT NULL, touched INTEGER NOT NULL, PRIMARY KEY (signer, id));
CREATE INDEX counters_unannounced ON counters (noticed) WHERE unannounced != '';
CREATE TABLE counting (since INTEGER NOT NULL);
INSERT INTO counting SELECT max(touched) FROM transfers HAVING count(*) > 0`}

const (
	pageSize = 2048
	// A finished transfer keeps the hashes of this many pieces, to tell a repeat
	// from another file under the same id.
	rememberedPieces = 1024
)

type ledger struct {
	*sqlite.DB
	lastKey     int64
	lastTouched int64
	// forgottenUpTo is the latest time at which a forgotten transfer can have started.
	forgottenUpTo int64
	commits       int64
	// ordersByHost has landings recorded for hasNewer.
	ordersByHost bool
	// These two spare most landings a query each.
	hasNumbered, hasOpenRefusals bool
}

func openLedger(state string) (*ledger, error) {
	db, err := sqlite.Open(filepath.Join(state, ledgerName), migrations...)
	if err != nil {
		return nil, err
	}
	l := &ledger{DB: db}
	_, err = db.Get(`SELECT (SELECT coalesce(max(key), 0) FROM transfers), up_to, EXISTS (SELECT 1 FROM landings WHERE numbered),
		EXISTS (SELECT 1 FROM refusals WHERE open) FROM forgotten`, nil, &l.lastKey, &l.forgottenUpTo, &l.hasNumbered, &l.hasOpenRefusals)
	return l, err
}

// commit also fails if somebody has removed the database, since a restart would not find what it wrote.
func (l *ledger) commit() error {
	if !l.IsWriting() {
		return nil
	}
	l.commits++
	if err := l.Commit(); err != nil {
		return err
	}
	return l.CheckInPlace()
}

// now returns the time in Unix nanoseconds. It never repeats, so it can order transfers.
func (l *ledger) now() int64 {
	l.lastTouched = max(l.lastTouched+1, time.Now().UnixNano())
	return l.lastTouched
}

// each visits the transfers that the rest of a query picks.
func (l *ledger) each(rest string, args sqlite.Args, visit func(*transfer) error) error {
	var row transfer
	var record []byte
	stalled := l.Since(2, "stalled", "0")
	return l.Each("SELECT key, stage, touched, ask, "+stalled+", record FROM transfers "+rest, args, func() error {
		t, err := decodeTransfer(record)
		if err != nil {
			return fmt.Errorf("the ledger's transfer %d is damaged: %w", row.key, err)
		}
		t.key = row.key
		t.stage = row.stage
		t.touched = row.touched
		t.hasUnreportedGaps = row.hasUnreportedGaps
		t.isStalled = row.isStalled
		return visit(t)
	}, &row.key, &row.stage, &row.touched, &row.hasUnreportedGaps, &row.isStalled, &record)
}

func (l *ledger) load(id string) (found *transfer, err error) {
	err = l.each("WHERE id = ?", sqlite.Args{id}, func(t *transfer) error {
		found = t
		return nil
	})
	return found, err
}

// cursor is a place in the order in which transfers were last touched.
type cursor struct{ touched, key int64 }

// idsAfter returns a page of the transfers at a stage that were last touched
// before a time, and moves the cursor past them.
func (l *ledger) idsAfter(at *cursor, s stage, before int64) (ids []string, err error) {
	var id string
	err = l.Each(`SELECT id, touched, key FROM transfers WHERE stage = ? AND (touched, key) > (?, ?) AND touched < ?
		ORDER BY touched, key LIMIT ?`, sqlite.Args{string(s), at.touched, at.key, before, pageSize},
		func() error { ids = append(ids, id); return nil }, &id, &at.touched, &at.key)
	return ids, err
}

func (l *ledger) save(t *transfer) error {
	if t.stage == finished {
		return l.saveFinished(t)
	}
	record, err := t.encode()
	switch {
	case err != nil:
		return err
	case !t.isStored:
		t.isStored = true
		var origin []byte
		if t.stage == incomplete && t.source().Kept {
			origin = t.origin(t.sentName())
		}
		return l.Exec("INSERT INTO transfers (key, id, stage, touched, ask, origin, record) VALUES (?, ?, ?, ?, ?, ?, ?)",
			t.key, t.Head.TransferID, string(t.stage), t.touched, t.hasUnreportedGaps, origin, record)
	case t.stage == complete && t.Plan != nil:
		return l.Exec("UPDATE transfers SET stalled = ?, record = ? WHERE key = ?", t.isStalled, record, t.key)
	}
	return l.Exec("UPDATE transfers SET stage = ?, touched = ?, ask = ?, stalled = ?, record = ? WHERE key = ?",
		string(t.stage), t.touched, t.hasUnreportedGaps, t.isStalled, record, t.key)
}

// saveFinished writes little, since the record was stored with its plan. Only its details can be new.
func (l *ledger) saveFinished(t *transfer) error {
	err := l.Exec("UPDATE transfers SET stage = ?, touched = ? WHERE key = ?", string(t.stage), t.touched, t.key)
	if err == nil && l.ordersByHost && !t.Plan.Skipped {
		err = l.Exec("UPDATE transfers SET landed_as = ?, started = ? WHERE key = ?", nameFromHost(t.Plan.Name, t), t.Started, t.key)
	}
	if err != nil || (len(t.Plan.Details) == 0 && t.Plan.Shortfall == "") {
		return err
	}
	record, err := t.encode()
	if err != nil {
		return err
	}
	return l.Exec("UPDATE transfers SET record = ? WHERE key = ?", record, t.key)
}

func nameFromHost(name string, t *transfer) string {
	return fmt.Sprintf("%q %s", strings.ToLower(t.Head.SourceHost), name)
}

// hasNewer reports whether a later transfer from the same host landed under a name.
func (l *ledger) hasNewer(t *transfer, name string) (bool, error) {
	return l.Get("SELECT 1 FROM transfers WHERE landed_as = ? AND started > ? LIMIT 1",
		sqlite.Args{nameFromHost(name, t), t.Started}, new(int))
}

func (l *ledger) drop(t *transfer) error {
	if err := l.dropPieces(t, 0); err != nil {
		return err
	}
	return l.Exec("DELETE FROM transfers WHERE key = ?", t.key)
}
