package merge

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Drop deletes the rows of loads that only added some. It finds them by their file's name,
// and refuses unless that gives exactly those rows.
func (t *Table) Drop(loads []ledger.Entry) error {
	byName := map[string][]ledger.Entry{}
	for _, load := range loads {
		if load.Good > 0 {
			byName[load.GivenName] = append(byName[load.GivenName], load)
		}
	}
	for name, named := range byName {
		if err := t.dropNamed(name, named); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) dropNamed(name string, loads []ledger.Entry) error {
	refuse := func(format string, args ...any) error {
		return rows.Refusef("the rows of load %d cannot be taken out: %s; load a file that corrects them, or clear the table and load it anew",
			loads[0].Number, fmt.Sprintf(format, args...))
	}
	var added int64
	for _, load := range loads {
		if load.Added == ledger.Unknown {
			return refuse("it may have overwritten or deleted rows, which are not kept")
		}
		added += load.Added
	}
	at := t.find(t.existing, t.settings.FilenameColumn)
	if at < 0 {
		return refuse("the table has no column %q to find them by", t.settings.FilenameColumn)
	}
	namesakes, err := t.ledger.Named(name)
	if err != nil {
		return err
	}
	if len(namesakes) > len(loads) {
		return refuse("another load has the name %s too", name)
	}
	deleted, err := t.tx.Change(fmt.Sprintf(`DELETE FROM %s WHERE %s = $1`, t.table(), database.Quote(t.existing[at].Name)), name)
	if err == nil && deleted != added {
		return refuse("it added %d, but %d have its name now", added, deleted)
	}
	return err
}
