package merge

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/merge/sqlite"
)

// indirect hides that a database is a DirectMerger.
type indirect struct{ database.Database }

// outcome is what a file has left.
type outcome struct {
	rows           string
	isRefused      bool
	added, deleted int64
}

// mergeAll merges files into a table t, in one transaction. It counts those that were merged directly.
func mergeAll(t *testing.T, db database.Database, definition string, key, files []string) (outcomes []outcome, direct int) {
	table, err := Open(db, Settings{Table: "t", Key: key, DeleteMarker: "v=gone"})
	must(t, err)
	defer table.Close()
	_, err = table.Begin(t.Context(), 0o600)
	must(t, err)
	defer table.End()
	must(t, table.tx.Exec(definition))
	must(t, table.readColumns())
	for i, content := range files {
		must(t, table.tx.Exec("SAVEPOINT file"))
		entry := newEntry(fmt.Sprint("/", i))
		s, err := write(t, table, entry, content)
		if s.direct != nil {
			direct++
		}
		if fault.Is(err) {
			must(t, table.tx.Exec("ROLLBACK TO file"))
			outcomes = append(outcomes, outcome{isRefused: true})
			continue
		}
		must(t, err)
		o := outcome{added: entry.Added, deleted: entry.Deleted}
		_, err = table.tx.Get(`SELECT coalesce(group_concat(quote(id) || quote(seq) || quote(v) || quote(own), ' ' ORDER BY id, seq, v), '') FROM t`, nil, &o.rows)
		must(t, err)
		outcomes = append(outcomes, o)
		must(t, table.tx.Exec(fmt.Sprint("UPDATE t SET own = ", i)))
	}
	return outcomes, direct
}

// randomFile has keys in several spellings, and at times deletes and values that a constraint refuses.
func randomFile(random *rand.Rand) string {
	first := random.IntN(3) * 40
	keys := 1 + random.IntN(40)
	rare := []string{"fine", "fine", "gone", "bad"}[random.IntN(4)]
	lines := make([]string, 1+random.IntN(60))
	for i := range lines {
		v := fmt.Sprint("v", random.IntN(1000))
		if random.IntN(15) == 0 {
			v = rare
		}
		lines[i] = fmt.Sprintf("%d%s,%d,%s", first+random.IntN(keys), []string{"", "", ".0"}[random.IntN(3)], random.IntN(2), v)
	}
	return strings.Join(lines, " ")
}

func TestDirectMergeEndsAsOneByTheWorkTableDoes(t *testing.T) {
	id := []string{"id"}
	for _, c := range []struct {
		definition string
		key        []string
		isDirect   bool
	}{
		{`(id TEXT PRIMARY KEY, seq, v, own)`, id, true},
		{`(id INTEGER PRIMARY KEY, seq, v CHECK (v <> 'bad'), own DEFAULT 'new')`, id, true},
		{`(id REAL, seq INT, v, own, PRIMARY KEY (seq, id) ON CONFLICT IGNORE) WITHOUT ROWID`, []string{"id", "seq"}, true},
		{`(id NUMERIC, seq, v, own, PRIMARY KEY (id, seq, v))`, []string{"id", "seq", "v"}, true},
		{`(id, seq, v, own)`, id, false},
		{`(id UNIQUE, seq, v, own INTEGER PRIMARY KEY)`, id, false},
		{`(id PRIMARY KEY, seq, v UNIQUE, own)`, id, false},
		{`(id TEXT PRIMARY KEY collate NOCASE, seq, v, own)`, id, false},
		{`(id PRIMARY KEY, seq, v, own); CREATE TRIGGER counts AFTER UPDATE OF v ON T BEGIN UPDATE t SET own = own + 1; END`, id, false},
	} {
		seeds := map[bool]uint64{true: 12, false: 1}[c.isDirect]
		for seed := range seeds {
			random := rand.New(rand.NewPCG(seed, 0))
			files := []string{"1,1,a"}
			if c.isDirect {
				files = []string{randomFile(random), randomFile(random), randomFile(random)}
			}
			db := sqlite.New(filepath.Join(t.TempDir(), "t.db"))
			got, direct := mergeAll(t, db, "CREATE TABLE t "+c.definition, c.key, files)
			want, _ := mergeAll(t, indirect{db}, "CREATE TABLE t "+c.definition, c.key, files)
			if (direct > 0) != c.isDirect {
				t.Errorf("%s: %d files were merged directly", c.definition, direct)
			}
			for i, file := range files {
				if got[i] != want[i] {
					t.Fatalf("%s, seed %d, file %s:\ngot  %v\nwant %v", c.definition, seed, file, got[i], want[i])
				}
			}
		}
	}
}

func TestDirectMergeCountsALoadThatRewritesOnlyItsOwnRows(t *testing.T) {
	const definition = `CREATE TABLE t (id INTEGER PRIMARY KEY, seq, v CHECK (v <> 'bad'), own)`
	group := strings.Repeat("1,0,a ", 16) // is merged before the next row is
	for file, added := range map[string]int64{
		"1,0,a 1,0,gone 1,0,b 2,0,c":          2,
		group + "1,0,bad 1,0,b 2,0,c":         2,
		"1,0,a 1,0,gone 1,0,b 9,0,gone 9,0,c": ledger.Unknown,
		group + "9,0,bad 9,0,b":               ledger.Unknown,
	} {
		for _, files := range [][]string{{file}, {"9,0,old", file}} {
			db := sqlite.New(filepath.Join(t.TempDir(), "t.db"))
			got, direct := mergeAll(t, db, definition, []string{"id"}, files)
			want, _ := mergeAll(t, indirect{db}, definition, []string{"id"}, files)
			if direct != len(files) || !slices.Equal(got, want) || (len(files) == 2 && got[1].added != added) {
				t.Errorf("%q, of which %d directly:\ngot  %v\nwant %v, and %d added", files, direct, got, want, added)
			}
		}
	}
}
