package files

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Settings are the same for all files of a table. The zero value accepts any table, to look after it.
type Settings struct {
	Format        *format.Format
	GuardFormulas bool
	// GuardIsOptional lets a table that has rows go on as it began.
	GuardIsOptional bool
	Partition       partition.Scheme // with no Column, there are no partitions
}

// String is also what the ledger holds.
func (s Settings) String() string {
	text := "--format " + s.Format.Name
	if s.GuardFormulas {
		text += " --guard-formulas"
	}
	if s.Partition.Column != "" {
		text += fmt.Sprintf(" --partition-by %q --partition-layout %s", s.Partition.Column, s.Partition.Layout)
	}
	return text
}

// Check refuses columns that the settings do not suit.
func (s Settings) Check(fields rows.Fields) error {
	if s.Partition.Column != "" {
		if _, err := s.Partition.Find(fields); err != nil {
			return err
		}
	}
	_, err := s.newCodec(fields)
	return err
}

func (s Settings) newCodec(fields rows.Fields) (*format.Codec, error) {
	return s.Format.NewCodec(fields, format.WriteOptions{GuardFormulas: s.GuardFormulas})
}

var storedSettings = regexp.MustCompile(`^--format (\w+)( --guard-formulas)?(?: --partition-by (".*") --partition-layout (\w+))?$`)

// parseSettings reads what String wrote.
func parseSettings(text string) (s Settings, err error) {
	part := storedSettings.FindStringSubmatch(text)
	if part == nil {
		return s, fmt.Errorf("the table's settings %q: %w", text, sqlite.ErrNewer)
	}
	if s.Format, err = registry.Writable(part[1]); err != nil {
		return s, fmt.Errorf("the table's format %q: %w", part[1], sqlite.ErrNewer)
	}
	s.GuardFormulas = part[2] != ""
	if part[3] != "" {
		s.Partition.Layout = partition.Layout(part[4])
		s.Partition.Column, err = strconv.Unquote(part[3])
	}
	return s, err
}

// shape is how a table's files are written.
type shape struct {
	settings Settings
	// onlyInNames says that the files lack the column that names their folders.
	onlyInNames bool
}

// readShape takes the shape of a table that has rows, and refuses one with other settings.
func (t *Table) readShape() error {
	t.shape = shape{settings: t.requested, onlyInNames: t.requested.Partition.Layout == partition.Hive && t.requested.Format.OmitsPartitionColumn}
	var text string
	found, err := t.db.Get(`SELECT settings, only_in_names FROM shape WHERE EXISTS (SELECT 1 FROM parts)`, nil, &text, &t.onlyInNames)
	if !found {
		return err
	}
	if t.settings, err = parseSettings(text); err != nil {
		return err
	}
	asked := t.requested
	if asked.GuardIsOptional {
		asked.GuardFormulas = t.settings.GuardFormulas
	}
	if t.requested != (Settings{}) && asked.String() != text {
		return rows.Refusef("%s holds a table written with %s; use those settings or another folder, or empty it with piecewise table clear", t.location, text)
	}
	return nil
}

// storedColumns returns the columns of a table that has rows.
func (t *Table) storedColumns() (fields rows.Fields, found bool, err error) {
	var columns string
	found, err = t.db.Get(`SELECT columns FROM shape WHERE EXISTS (SELECT 1 FROM parts)`, nil, &columns)
	if !found {
		return nil, false, err
	}
	return fields, true, json.Unmarshal([]byte(columns), &fields)
}

// Lacks reports whether the table has columns, but none of a name.
func (t *Table) Lacks(column string) (bool, error) {
	stored, found, err := t.storedColumns()
	return found && stored.Index(column) < 0, err
}

// Arrange gives columns the order of the table's, if they are the same.
func (t *Table) Arrange(fields rows.Fields) (rows.Fields, error) {
	stored, _, err := t.storedColumns()
	return fields.Like(stored), err
}

// checkColumns makes sure that every file of the table has the same columns.
func (t *Table) checkColumns(fields rows.Fields) error {
	stored, found, err := t.storedColumns()
	switch {
	case err != nil:
		return err
	case found && !stored.Equal(fields):
		return rows.Refusef("%s; load it into another folder, or empty the table with piecewise table clear", difference(stored, fields))
	case found:
		return nil
	}
	columns, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	if err := t.db.Exec(`DELETE FROM shape`); err != nil {
		return err
	}
	return t.db.Exec(`INSERT INTO shape VALUES (?, ?, ?)`, t.settings.String(), string(columns), t.onlyInNames)
}

func difference(table, source rows.Fields) string {
	describe := func(fields rows.Fields, at int) string {
		if at >= len(fields) {
			return "none"
		}
		return fmt.Sprintf("%q (%s)", fields[at].Name, fields[at].Type)
	}
	at := 0
	for at < min(len(table), len(source)) && table[at:at+1].Equal(source[at:at+1]) {
		at++
	}
	return fmt.Sprintf("as column %d it has %s, but the table has %s", at+1, describe(source, at), describe(table, at))
}
