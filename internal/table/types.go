package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// checkTablePerType plans a table for each record type. Each is a table like any other, with its own bookkeeping.
func (p *Plan) checkTablePerType(state string) error {
	if len(p.schema.RecordTypes) == 0 {
		return errors.New("table-per-type: it needs a schema with record-types")
	}
	if p.isFolderInUse() {
		return fmt.Errorf("table-per-type: %s is one table already, whose readers would see the rows twice: use a new folder", p)
	}
	for _, recordType := range p.schema.RecordTypes {
		if recordType.IsSkipped {
			continue
		}
		if len(recordType.Key) > 0 && p.database == nil {
			return fmt.Errorf("record type %s: key: it needs a table in SQLite or PostgreSQL", recordType.Name)
		}
		part, err := Locate(p.settingsFor(recordType), state)
		if err == nil {
			part.changes = p.changes
			part.schema = p.schema.OfType(recordType)
			err = part.checkTarget()
		}
		if err != nil {
			return fmt.Errorf("record type %s: %w", recordType.Name, err)
		}
		p.parts = append(p.parts, part)
	}
	return nil
}

// settingsFor puts a type's table in a folder of its name, or gives it that name after the one in the settings.
func (p *Plan) settingsFor(recordType schema.RecordType) Options {
	settings := p.settings
	settings.PartitionBy = cmp.Or(recordType.PartitionBy, settings.PartitionBy)
	if len(recordType.Key) > 0 {
		settings.Key = recordType.Key
	}
	switch {
	case p.database != nil:
		settings.Table = p.merge.Table + "_" + recordType.Name
	case locate.IsURL(settings.Into):
		address, query, hasQuery := strings.Cut(settings.Into, "?")
		settings.Into = strings.TrimSuffix(address, "/") + "/" + recordType.Name
		if hasQuery {
			settings.Into += "?" + query
		}
	default:
		settings.Into = filepath.Join(settings.Into, recordType.Name)
	}
	return settings
}

// isFolderInUse reports whether a table of files has had a load.
func (p *Plan) isFolderInUse() bool {
	_, err := os.Stat(p.home)
	return p.database == nil && err == nil
}

// checkOneTable refuses what belongs to a table for each record type.
func (p *Plan) checkOneTable(state string) error {
	for _, recordType := range p.schema.RecordTypes {
		if part, err := Locate(p.settingsFor(recordType), state); err == nil && recordType.Name != "" && part.isFolderInUse() {
			return fmt.Errorf("into: %s has a table for each record type: add table-per-type, or use a new folder", p)
		}
	}
	if slices.ContainsFunc(p.schema.RecordTypes, func(t schema.RecordType) bool { return len(t.Key) > 0 || t.PartitionBy != "" }) {
		return errors.New("schema: a record type's key and partition-by need table-per-type")
	}
	return nil
}

func (p *Plan) openParts(ctx context.Context) (*Table, error) {
	t := &Table{plan: p}
	for _, plan := range p.parts {
		part, err := plan.Open(ctx)
		if err != nil {
			for _, opened := range t.parts {
				err = errors.Join(err, opened.Close())
			}
			return nil, err
		}
		t.parts = append(t.parts, part)
	}
	return t, nil
}

// tables returns the tables of the record types, or else the table itself.
func (t *Table) tables() []*Table {
	if len(t.parts) > 0 {
		return t.parts
	}
	return []*Table{t}
}

// lastTable is the last to get a source, and so has the notices.
func (t *Table) lastTable() *Table { return t.tables()[len(t.tables())-1] }

// loadParts loads a source into one table after the other. Each records it as a file that stays. So
// if a later one fails, the earlier ones skip the source when it comes again, and know a mended one for a change.
// Only when all have it do they learn that it is leaving.
func (t *Table) loadParts(ctx context.Context, source Source) (total Result, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared := &split{plan: t.plan}
	defer shared.records.Close()
	total = Result{Repeated: true, IsSameFile: true}
	var loads []*load
	for at, part := range t.parts {
		l := &load{plan: part.plan, target: part.target, source: source, file: source.file(), result: &Result{}, split: shared, digest: shared.digest}
		err := part.transact(ctx, source.limit(), func(book ledger.Ledger) error {
			l.ledger = book
			err := l.run(ctx)
			total.add(part.plan.schema.RecordTypes[0].Name, *l.result)
			if err != nil || source.Announce == nil || at < len(t.parts)-1 {
				return err
			}
			return putNotices(book, source.Announce(total))
		})
		if err != nil {
			return total, t.explainPartial(err, at)
		}
		shared.digest = cmp.Or(l.digest, shared.fingerprint.Digest)
		loads = append(loads, l)
	}
	if !source.Leaving || total.Shortfall != "" {
		return total, nil
	}
	for at, part := range t.parts {
		if err := part.transact(ctx, source.limit(), loads[at].markLeaving); err != nil {
			return total, err
		}
	}
	return total, nil
}

// explainPartial says which tables have a source that a later one has failed at.
func (t *Table) explainPartial(err error, failed int) error {
	if failed == 0 {
		return err
	}
	var done []string
	for _, part := range t.parts[:failed] {
		done = append(done, part.plan.schema.RecordTypes[0].Name)
	}
	return fmt.Errorf("%s: %w; its records of the type %s are loaded, and loading it again adds the others", t.parts[failed].plan, err, strings.Join(done, ", "))
}

// markLeaving gives the load that stands for the source the state that it would have had in a table on its own.
func (l *load) markLeaving(book ledger.Ledger) error {
	l.ledger = book
	l.split = nil
	entry, found, err := book.ByID(l.entryID)
	if !found || entry.State != ledger.Kept {
		return err
	}
	entry.State = l.state()
	if err := book.Put(entry); err != nil {
		return err
	}
	return l.endVersions()
}
