//go:build linux

package crash_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // reads tables back

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	tableFile   = root + "/t.db"
	tableSchema = "error-threshold: 1\ncolumns: [{name: id, type: integer}]"
	badRow      = "oops,x"
	// typesSchema has a record type for each part.
	typesSchema = `encoding: UTF-8
record-format: lines
record-types:
  - {name: x, where: {column: part, is: x}, columns: &both [{name: id, start: 0, width: 1, picture: '9'}, {name: part, start: 2, width: 1, picture: X}]}
  - {name: y, columns: *both}`
)

// tableLoad is an ingest that deletes its sources, so the table and its rejects get the last copy of each row.
type tableLoad struct {
	sources files
	flags   []string
	// usesLog starts from a database of the user's that has a write-ahead log.
	usesLog bool
	// hasTypes gives each record type a table, and each of those has a transaction of its own.
	hasTypes bool
}

var (
	oneExtract  = files{"a.csv": "id,part\n1,x\n2,y\n" + badRow + "\n"}
	twoExtracts = files{"a.csv": "id,part\n1,x\n", "b.csv": "id,part\n2,x\n3,y\n"}
	twoTypes    = files{"a.dat": "1,x\n2,y\n3,x\n"}
	tableLoads  = map[string]tableLoad{
		"types":             {sources: twoTypes, flags: []string{"--into", "@" + root, "--table-per-type", "--on-repeat", "add"}, hasTypes: true},
		"types in SQLite":   {sources: twoTypes, flags: []string{"--into", "@" + tableFile, "--table-per-type"}, hasTypes: true},
		"hive":              {sources: oneExtract, flags: []string{"--into", "@" + root, "--partition-by", "part"}},
		"flat":              {sources: twoExtracts, flags: []string{"--into", "@" + root, "--partition-by", "part", "--partition-layout", "flat"}},
		"SQLite":            {sources: oneExtract, flags: []string{"--into", "@" + tableFile}},
		"SQLite with a log": {sources: oneExtract, flags: []string{"--into", "@" + tableFile}, usesLog: true},
	}
)

func TestTableLosesPower(t *testing.T) {
	trials := map[string]trial{
		"a receiver": tableLoads["hive"].receive, "a receiver of types": tableLoads["types"].receive,
		"a replaced file": replaceRows, "events": announceRows,
	}
	for _, name := range form([]string{"hive", "flat", "SQLite", "types in SQLite"}, slices.Collect(maps.Keys(tableLoads))) {
		trials[name] = tableLoads[name].losePower
	}
	runTrials(t, trials)
}

func TestTableIsKilledAndThenLosesPower(t *testing.T) {
	trials := map[string]trial{"SQLite at its commit": killAtCommit, "SQLite at its log": killAtLog}
	for _, name := range form([]string{"hive"}, slices.Collect(maps.Keys(tableLoads))) {
		trials[name] = tableLoads[name].killedBefore(form([]string{"fsync out", "fsync part=x", "fsync ledger-wal"}, nil)...)
	}
	runTrials(t, trials)
}

var (
	killAtCommit = tableLoads["SQLite"].killedBefore("fsync out")
	killAtLog    = tableLoads["SQLite with a log"].killedBefore("fsync t.db-wal")
)

func (l tableLoad) run(r *rig, flags ...string) error {
	args := []string{"ingest", "@" + inbox, "--schema", "schema.yaml", "--filename-column", "", "--settle", "0s"}
	return exits(r.start(slices.Concat(args, l.flags, flags)...), 0)
}

func (l tableLoad) runAndDelete(r *rig) error { return l.run(r, "--after", "delete") }

func (l tableLoad) writeSchema(r *rig) {
	schema := tableSchema
	if l.hasTypes {
		schema = typesSchema
	}
	testtool.WriteFile(r, filepath.Join(r.dir, "schema.yaml"), schema)
}

func (l tableLoad) prepare(r *rig) {
	l.writeSchema(r)
	r.put(within(inbox, l.sources))
	if l.usesLog {
		path := filepath.Join(r.TempDir(), "t.db")
		_, err := query(path, "PRAGMA journal_mode = WAL")
		must(r, err)
		r.put(files{tableFile: testtool.ReadFile(r, path)})
	}
}

func (l tableLoad) record(r *rig) ([]*faultfs.Snapshot, error) {
	l.prepare(r)
	return r.record(func() error { return l.runAndDelete(r) })
}

// The sources' disk is spared, so a deletion lasts whatever the table loses.
var sparingSources = form([][]string{{sourceDisk}}, [][]string{{sourceDisk}, nil, allDisks})

func (l tableLoad) losePower(r *rig) error {
	steps, err := l.record(r)
	if err != nil {
		return err
	}
	return r.cutPower(steps, sparingSources, l.recovery(r))
}

func (l tableLoad) killedBefore(syncs ...string) trial {
	return func(r *rig) error {
		steps, err := l.record(r)
		if err != nil {
			return err
		}
		crash := secondCrash{before: syncs, spared: []string{sourceDisk}, rerun: func() error { return l.runAndDelete(r) }, letsGo: isDisposal}
		return r.killThenCutPower(steps, crash, l.recovery(r))
	}
}

func (l tableLoad) recovery(r *rig) recovery {
	return func(crashed *faultfs.Snapshot) error {
		if err := checkDataFilesAreWhole(crashed.Files()); err != nil {
			return err
		}
		r.disk.Restore(crashed)
		if err := l.runAndDelete(r); err != nil {
			return err
		}
		return cmp.Or(checkRows(r, l.sources), sameFiles("the source", under(r.files(), inbox), nil))
	}
}

func checkDataFilesAreWhole(all files) error {
	for name, content := range under(all, root) {
		isWhole := strings.HasPrefix(content, "id,part\n") && strings.HasSuffix(content, "\n") && !strings.Contains(content, "\x00")
		if strings.HasSuffix(name, ".csv") && !isWhole {
			return fmt.Errorf("the data file %s holds %q", name, content)
		}
	}
	return nil
}

// rowsIn returns the rows of CSV files, sorted.
func rowsIn(all files) (rows []string) {
	for _, content := range all {
		rows = append(rows, strings.Fields(strings.TrimPrefix(content, "id,part\n"))...)
	}
	slices.Sort(rows)
	return rows
}

// checkRows wants each row of the sources once, in the table or among its rejects.
func checkRows(r *rig, sources files) (err error) {
	all := r.files()
	var got []string
	if all[tableFile] == "" {
		got = rowsIn(under(all, root))
	} else if got, err = rowsInDatabase(r, all); err != nil {
		return err
	}
	for name, content := range all {
		if strings.HasSuffix(name, ".rejects") && strings.Contains(content, badRow) {
			got = append(got, badRow)
		}
	}
	if want := rowsIn(sources); !slices.Equal(got, want) {
		return fmt.Errorf("the table and its rejects hold %q, want %q", got, want)
	}
	return nil
}

// rowsInDatabase reads a copy, since this process must not wait for the disk that it serves.
func rowsInDatabase(r *rig, all files) ([]string, error) {
	path := filepath.Join(r.TempDir(), "t.db")
	for _, suffix := range []string{"", "-wal"} {
		testtool.WriteFile(r, path+suffix, all[tableFile+suffix])
	}
	tables, err := query(path, "SELECT group_concat('SELECT id, part FROM ' || name, ' UNION ALL ') FROM sqlite_schema WHERE name IN ('t', 't_x', 't_y')")
	if err != nil {
		return nil, err
	}
	rows, err := query(path, "SELECT coalesce(group_concat(id || ',' || part, ' ' ORDER BY id), '') FROM ("+tables+")")
	return strings.Fields(rows), err
}

func query(path, statement string) (value string, err error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return "", err
	}
	err = db.QueryRow(statement).Scan(&value)
	return value, errors.Join(err, db.Close())
}

// announceRows wants the events of a load and of a deletion, from a log on another disk.
func announceRows(r *rig) error {
	l := tableLoad{sources: files{"a.csv": "id,part\n1,x\n"}, flags: []string{"--into", "@" + root, "--events", "@" + sendLog}}
	steps, err := l.record(r)
	if err != nil {
		return err
	}
	return r.cutPower(steps, sparingSources, func(crashed *faultfs.Snapshot) error {
		if err := l.recovery(r)(crashed); err != nil {
			return err
		}
		log := r.files()[sendLog]
		for _, kind := range []string{"fileIngested", "fileDeleted"} {
			ids := map[string]bool{}
			for _, match := range regexp.MustCompile(`"event":"`+kind+`","id":"(\w+)",`).FindAllStringSubmatch(log, -1) {
				ids[match[1]] = true
			}
			if len(ids) != 1 {
				return fmt.Errorf("want %s with one id in %q", kind, log)
			}
		}
		return nil
	})
}

// replaceRows changes a kept file, whose new rows go to another partition than its old ones.
func replaceRows(r *rig) error {
	l := tableLoad{sources: files{"a.csv": "id,part\n1,x\n"}, flags: []string{"--into", "@" + root, "--partition-by", "part", "--on-change", "replace"}}
	l.prepare(r)
	must(r, l.run(r))
	changed := files{"a.csv": "id,part\n2,y\n"}
	r.put(within(inbox, changed))
	steps, err := r.record(func() error { return l.run(r) })
	if err != nil {
		return err
	}
	return r.cutPower(steps, sparingSources, func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed)
		return cmp.Or(l.run(r), checkRows(r, changed))
	})
}

// receive spares the queue, so a piece that was acknowledged never comes again. Repeats are added, to show a second load.
func (l tableLoad) receive(r *rig) error {
	l.writeSchema(r)
	testtool.WriteFile(r, filepath.Join(r.dir, "config.yaml"), fmt.Sprintf(
		"receivers: [{from: %q, into: %q, table: {schema: schema.yaml, filename-column: '', on-repeat: add, table-per-type: %t}}]",
		r.disk.Path(spool), r.disk.Path(root), l.hasTypes))
	receive := func() error { return exits(r.start("run", "--once", "config.yaml"), 0) }
	must(r, receive())
	for name, content := range l.sources {
		r.put(within(spool, pieceFiles(r, "", cut(name, name, content, 1))))
	}
	steps, err := r.record(receive)
	if err != nil {
		return err
	}
	return r.cutPower(steps, [][]string{{queueDisk}}, func(crashed *faultfs.Snapshot) error {
		r.disk.Restore(crashed)
		return cmp.Or(receive(), checkRows(r, l.sources))
	})
}
