package merge

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// These tests merge into SQLite. Those of package table also run against a PostgreSQL server.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var fields = rows.Fields{{Name: "id"}, {Name: "seq"}, {Name: "v"}}

func newEntry(name string) *ledger.Entry {
	return &ledger.Entry{ID: name, File: ledger.File{FileName: name}, GivenName: name, State: ledger.Kept, Good: 1}
}

// write applies a file whose rows are like id,seq,v with blanks between them.
func write(t *testing.T, table *Table, entry *ledger.Entry, content string) (*sink, error) {
	s, err := table.NewSink(t.Context(), entry, fields, nil, false)
	must(t, err)
	batch := rows.NewBatch(fields, nil)
	line := int64(0)
	for part := range slices.Chunk(strings.Fields(content), 29) {
		batch.Reset()
		for _, row := range part {
			line++
			batch.Lines = append(batch.Lines, line)
			for i, value := range strings.Split(row, ",") {
				batch.Columns[i].AppendBytes([]byte(value))
			}
		}
		writer := s.NewWriter()
		must(t, writer.Prepare(batch))
		must(t, writer.Write(t.Context()))
	}
	return s.(*sink), s.Finish(t.Context())
}

// load commits what write does. It returns the table's rows in the file's form.
func load(t *testing.T, table *Table, name, content string) (string, error) {
	book, err := table.Begin(t.Context(), 0o600)
	must(t, err)
	defer table.End()
	entry := newEntry(name)
	if _, err := write(t, table, entry, content); err != nil {
		return "", err
	}
	must(t, book.Add(entry))
	var all string
	_, err = book.DB.Get(`SELECT coalesce(group_concat(id || ',' || seq || ',' || v, ' ' ORDER BY id, seq), '') FROM t`, nil, &all)
	must(t, err)
	return all, table.Commit(t.Context())
}

func TestSecondFileMeetsTheFirst(t *testing.T) {
	byKey := Settings{Key: []string{"id"}, DeleteMarker: "v=gone"}
	ordered := Settings{Key: []string{"id"}, DeleteMarker: "v=gone", OrderBy: "seq"}
	for name, c := range map[string]struct {
		settings                        Settings
		first, secondName, second, want string
	}{
		"no key":                 {Settings{}, "1,1,a", "/6", "1,2,b", "1,1,a 1,2,b"},
		"the last line wins":     {byKey, "1,1,a 2,1,a", "/6", "1,3,b 1,2,c 2,2,GONE 3,1,d", "1,2,c 3,1,d"},
		"a late file":            {byKey, "1,1,a", "/4", "1,2,b", "it could undo changes of /5"},
		"late, with other keys":  {byKey, "1,1,a", "/4", "2,2,b", "1,1,a 2,2,b"},
		"the highest wins":       {ordered, "1,10,a 2,9,a", "/4", "1,9,b 2,11,c 2,10,d", "1,10,a 2,11,c"},
		"older than a deletion":  {ordered, "1,5,gone 2,5,gone", "/6", "1,4,a 2,6,b", "2,6,b"},
		"an order that is mixed": {ordered, "1,5,a", "/6", "1,2004-09-28,b", `"5" cannot be compared`},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.Table = "t"
			table, err := Open(sqlite.New(filepath.Join(t.TempDir(), "t.db")), c.settings)
			must(t, err)
			defer table.Close()
			_, err = load(t, table, "/5", c.first)
			must(t, err)
			got, err := load(t, table, c.secondName, c.second)
			isRefusedRightly := fault.Is(err) && strings.Contains(err.Error(), c.want)
			if got != c.want && !isRefusedRightly {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}
