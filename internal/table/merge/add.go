package merge

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// droppedRows ends the refusal of a file whose rows the table has dropped without an error.
const droppedRows = "so nothing was loaded; the table may have ON CONFLICT IGNORE, or a trigger or rule that drops rows: " +
	"remove that, or merge by the unique columns with --key"

// addAll inserts every row of the work table, and refuses the file unless the table has taken them all.
func (s *sink) addAll() error {
	if err := s.database.CloseWorkspace(s.tx); err != nil {
		return err
	}
	wanted, err := s.count(s.Changes)
	if err != nil {
		return err
	}
	if err := s.run("SAVEPOINT piecewise_add"); err != nil {
		return err
	}
	insert := s.insert(s.Changes) + " ORDER BY line"
	added, err := s.tx.Change(insert)
	if err == nil && added < wanted {
		added, err = s.measureGrowth(insert)
	}
	if err != nil {
		return err
	}
	if added < wanted {
		return rows.Refusef("the table %q took only %d of its %d rows, %s", s.settings.Table, added, wanted, droppedRows)
	}
	s.load.Added = added
	return nil
}

// measureGrowth runs addAll's insert anew, and counts the table's rows before and after.
// The database's own count leaves out rows that a trigger has put in place, as that of a view does.
func (s *sink) measureGrowth(insert string) (int64, error) {
	if err := s.run("ROLLBACK TO piecewise_add"); err != nil {
		return 0, err
	}
	before, err := s.count(s.table())
	if err != nil {
		return 0, err
	}
	if err := s.run(insert); err != nil {
		return 0, err
	}
	after, err := s.count(s.table())
	return after - before, err
}

// count counts the rows of a table, which a condition may follow.
func (s *sink) count(from string) (count int64, err error) {
	_, err = s.tx.Get("SELECT count(*) FROM "+from, nil, &count)
	return count, err
}

// insert starts the statement that adds the rows c of a work table.
func (s *sink) insert(from string) string {
	return fmt.Sprintf(`INSERT INTO %s (%s)%s SELECT %s FROM %s AS c`,
		s.table(), s.list(s.Stored, "{name}", ", "), s.database.Overriding(), s.list(s.Stored, "c.{c}", ", "), from)
}
