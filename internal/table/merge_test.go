package table_test

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// database opens a table, and returns a way to run SQL beside it.
type database func(t *testing.T, schema string, options table.Options) (*fixture, func(query string) string)

func sqliteDatabase(t *testing.T, schema string, options table.Options) (*fixture, func(string) string) {
	options.Into = "data.db"
	f := open(t, schema, options)
	db, err := sql.Open("sqlite", f.options.Into)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return f, func(query string) string {
		result, err := db.Query(query)
		must(t, err)
		defer result.Close()
		names, err := result.Columns()
		must(t, err)
		var printed []string
		for result.Next() {
			cells := make([]string, len(names))
			targets := make([]any, len(names))
			for i := range targets {
				targets[i] = new(sql.Null[string])
			}
			must(t, result.Scan(targets...))
			for i, target := range targets {
				cells[i] = "<null>"
				if target.(*sql.Null[string]).Valid {
					cells[i] = target.(*sql.Null[string]).V
				}
			}
			printed = append(printed, strings.Join(cells, "|"))
		}
		must(t, result.Err())
		return lines(printed...)
	}
}

func postgresDatabase(server *tabletest.Postgres) database {
	return func(t *testing.T, schema string, options table.Options) (*fixture, func(string) string) {
		options.Into = server.URL
		return open(t, schema, options), server.Query
	}
}

func TestMergeIntoSQLite(t *testing.T) {
	t.Parallel()
	mergeSuite(t, sqliteDatabase)
	lateSuite(t, sqliteDatabase)
	insertSuite(t, sqliteDatabase)
	twoSpellings(t, sqliteDatabase, "SPELLED")
	f, query := sqliteDatabase(t, everyType, table.Options{Key: []string{"n"}})
	f.load("/a", everyTypeRows)
	equal(t, query("SELECT * FROM data WHERE n < 0"),
		`é,"\|-9223372036854775808|-12.50|-123456789012345678901234567.8901|1500|1|2004-09-28|1969-12-31 23:59:59.000001|2004-09-28 10:00:00+00:00`)
	equal(t, query("PRAGMA user_version")+query("PRAGMA journal_mode"), "0delete")
}

func TestMergeIntoPostgreSQL(t *testing.T) {
	t.Parallel()
	server := tabletest.StartPostgres(t)
	postgres := postgresDatabase(server)
	mergeSuite(t, postgres)
	lateSuite(t, postgres)
	insertSuite(t, postgres)
	ignoringSuite(t, postgres, postgresIgnoresOdd)
	twoSpellings(t, postgres, "public.spelled")

	server.Query("CREATE SCHEMA sales")
	f, query := postgres(t, everyType, table.Options{Table: "sales.typed", Key: []string{"n"}})
	f.load("/a", everyTypeRows)
	equal(t, query("SELECT * FROM sales.typed WHERE n < 0"),
		`é,"\|-9223372036854775808|-12.50|-123456789012345678901234567.8901|1500|t|2004-09-28|1969-12-31 23:59:59.000001|2004-09-28 10:00:00+00`)
	equal(t, query("SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'sales.typed'::regclass AND attnum > 0"),
		"text, bigint, numeric(18,2), numeric(38,4), double precision, boolean, date, timestamp without time zone, timestamp with time zone")

	f, query = postgres(t, "columns: [{name: id, type: string}]", table.Options{Table: "padded", Key: []string{"id"}})
	query("CREATE TABLE padded (id char(3), v text)")
	f.load("/a.csv", "id,v\na,old\n\"a \",new\n")
	equal(t, query("SELECT v FROM padded"), "new")

	// The planner knows that this table is empty. It must not be read anew for each row that it gets.
	f, query = postgres(t, "", table.Options{Table: "empty", Key: []string{"id"}})
	query("CREATE TABLE empty (id text PRIMARY KEY, page_reads bigint DEFAULT pg_stat_get_xact_blocks_fetched('empty'::text::regclass)); ANALYZE empty")
	f.load("/a.csv", "id\n"+distinctLines(3000))
	equal(t, query("SELECT count(*), max(page_reads) < 2 * count(*) FROM empty"), "3000|t")

	f, query = postgres(t, "", table.Options{Table: "outage", Key: []string{"id"}})
	server.Stop()
	for range 2 { // a broken connection, then a refused one
		_, err := f.Load(context.Background(), source("/a.csv", "id\n1\n"))
		equal(t, err != nil && !table.IsRefusal(err) && !strings.Contains(err.Error(), tabletest.Password), true)
	}
	server.Start()
	f.load("/a.csv", "id\n1\n")
	equal(t, query("SELECT * FROM outage"), "1")
}

func twoSpellings(t *testing.T, open database, other string) {
	f, query := open(t, "", table.Options{Table: "spelled", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "op=D"})
	const changes = "id,seq,op\n1,1,I\n2,5,D\n"
	f.load("/a.csv", changes)
	respelled := *f
	respelled.options.Table = other
	equal(t, respelled.reopen().load("/a.csv", changes).Repeated, true)
	respelled.clear()
	f.load("/b.csv", "id,seq,op\n2,1,I\n")
	equal(t, query("SELECT id FROM spelled"), "2")
	f.load("/a.csv", changes)
	equal(t, query("SELECT id FROM spelled"), "1")
}

func distinctLines(count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

// mergeRandomChanges loads files with and without repeated keys.
func mergeRandomChanges(t *testing.T, open database) {
	f, query := open(t, "columns: [{name: n, type: integer}]", table.Options{Table: "random", Key: []string{"n", "s"}, DeleteMarker: "v=gone"})
	random := rand.New(rand.NewPCG(1, 2))
	want := map[int]string{}
	for file := range 6 {
		content := "n,s,v\n"
		for _, key := range random.Perm(300)[:200] {
			key /= 1 + file%3
			v := []string{"gone", "a", "b", "c"}[random.IntN(4)]
			content += fmt.Sprintf("%d,%d,%s\n", key/10, key%10, v)
			want[key] = fmt.Sprintf("%d|%d|%s", key/10, key%10, v)
			if v == "gone" {
				delete(want, key)
			}
		}
		f.load(fmt.Sprint("/", file, ".csv"), content)
		var sorted []string
		for _, key := range slices.Sorted(maps.Keys(want)) {
			sorted = append(sorted, want[key])
		}
		equal(t, query("SELECT n, s, v FROM random ORDER BY n, s"), lines(sorted...))
	}
}

func mergeSuite(t *testing.T, open database) {
	t.Run("the last change wins", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "last", Key: []string{"a", "b"}, DeleteMarker: "op=D", FilenameColumn: "FileName"})
		f.load("/1.csv", "op,a,b,v\nI,1,1,one\nI,1,2,two\nI,2,1,three\nU,1,1,uno\n")
		result := f.load("/2.csv", "op,a,b,v\nd,1,2,\nD,2,1,\nI,2,1,back\nD,9,9,\nI,,1,no key\nI,3,1,x\nD,3,1,\n")
		equal(t, result.FirstBad, `line 6, column "a": it is blank, but a merge needs a value here`)
		equal(t, f.load("/1.csv", "op,a,b,v\nI,1,1,one\nI,1,2,two\nI,2,1,three\nU,1,1,uno\n").Repeated, true)
		equal(t, query(`SELECT a, b, v, "FileName" FROM last ORDER BY a`), "1|1|uno|/1.csv\n2|1|back|/2.csv")
		f.load("/1.csv", "op,a,b,v\nU,1,1,\n")
		equal(t, query(`SELECT v FROM last WHERE a = '1'`), "<null>")

		f.clear()
		equal(t, query("SELECT count(*) FROM last"), "0")
		equal(t, f.load("/1.csv", "op,a,b,v\nU,1,1,\n").Repeated, false)
		query("DROP TABLE last")
		equal(t, f.load("/1.csv", "op,a,b,v\nU,1,1,\n").Repeated, false)
	})
	t.Run("the ordering column wins over arrival", func(t *testing.T) {
		f, query := open(t, "columns: [{name: seq, type: decimal}, {name: gone, type: boolean}]",
			table.Options{Table: "ordered", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "gone"})
		f.load("/new.csv", "id,seq,gone,v\n1,10,n,ten\n1,9,n,nine\n2,10,y,\n3,10,n,kept\n4,10,y,\n5,1,n,first\n")
		f.load("/old.csv", "id,seq,gone,v\n1,9,n,nine\n2,9,n,ghost\n3,9,y,\n4,11,n,reborn\n5,1,n,tie\n")
		equal(t, query("SELECT id, v FROM ordered ORDER BY id"), "1|ten\n3|kept\n4|reborn\n5|tie")
		f.options.DeleteMarker = ""
		f.reopen().load("/inserts.csv", "id,seq,gone,v\n2,9,n,ghost\n")
		equal(t, query("SELECT count(*) FROM ordered"), "4")
	})
	t.Run("an ordering column without a type", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "untyped", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "v=gone"})
		for i, pair := range [][2]string{
			{"9", "10"}, {"-10", "-9"}, {"1.25", "1.5"}, {"009", " 010"}, {"0010", "011"}, {"99999999999999999998", "99999999999999999999"},
			{"2004-09-28", "2004-09-28 00:01"}, {"2004-09-28T10:00:00Z", "2004-09-28T10:00:00.5Z"}, {"2004-09-28T09:00:00", "2004/09/28 10:00:00"},
			{"2004-10-31T02:30:00+02:00", "2004-10-31T02:10:00+0100"}, {"1969-12-31 23:59:59.000000001", "1969-12-31 23:59:59.000000002"},
		} {
			rows := strings.NewReplacer("#", fmt.Sprint(i), "OLD", pair[0], "NEW", pair[1]).Replace
			f.load(rows("/#a.csv"), rows("id,seq,v\na#,NEW,new\na#,OLD,old\nb#,NEW,new\nc#,OLD,old\nd#,NEW,gone\n"))
			f.load(rows("/#b.csv"), rows("id,seq,v\nb#,OLD,old\nc#,NEW,new\nd#,OLD,old\n"))
			equal(t, query("SELECT v, count(*) FROM untyped GROUP BY v"), fmt.Sprint("new|", 3*(i+1)))
		}
		f.refuses("/x.csv", "id,seq,v\nx,12/31/2004,a\n", `"12/31/2004" is neither`, "type: string")
		f.refuses("/x.csv", "id,seq,v\nx,1,a\nx,v2,b\n", `"v2" cannot be compared with "1"`)
		f.refuses("/x.csv", "id,seq,v\na0,2004-09-28,a\n", `"10" cannot be compared`)
		f.refuses("/x.csv", "id,seq,v\nd0,2004-09-28,a\n", `"10" cannot be compared`)

		f, query = open(t, "columns: [{name: seq, type: string}]", table.Options{Table: "texts", Key: []string{"id"}, OrderBy: "seq"})
		f.load("/a.csv", "id,seq\n1,0A\n1,09\n")
		equal(t, query("SELECT seq FROM texts"), "0A")
	})
	t.Run("ordered by the file's name", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "named", Key: []string{"id"}, OrderBy: "FileName", FilenameColumn: "FileName"})
		f.load("/c_20240102.csv", "id,v\n1,new\n")
		f.load("/c_20240101.csv", "id,v\n1,old\n")
		equal(t, query("SELECT v FROM named"), "new")
	})
	for _, format := range []string{"avro", "parquet", "orc"} {
		t.Run("ordered by a string of "+format, func(t *testing.T) {
			content := inFormat(t, format, "id,lsn\n1,2A:0F\n1,2A:09\n")
			f, query := open(t, "", table.Options{Table: format, Key: []string{"id"}, OrderBy: "lsn"})
			f.load("/a."+format, content)
			equal(t, query("SELECT lsn FROM "+format), "2A:0F")

			f, query = open(t, `columns: [{name: n, from-filename: '\d+'}]`, table.Options{Table: format + "_n", Key: []string{"id"}, OrderBy: "n"})
			f.load("/10."+format, content)
			f.load("/9."+format, content)
			equal(t, query("SELECT n FROM "+format+"_n"), "10")
		})
	}
	t.Run("keys that only the table takes for equal", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "numbered", Key: []string{"id"}})
		query("CREATE TABLE numbered (id numeric, v text)")
		f.load("/a.csv", "id,v\n1,old\n1.0,new\n")
		equal(t, query("SELECT v FROM numbered"), "new")
	})
	t.Run("random changes end as in a map", func(t *testing.T) { mergeRandomChanges(t, open) })
	t.Run("names and values stay text", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: `we"ird; $1`, Key: []string{"select"}})
		f.load("/a.csv", "select,\"a\"\"); {c} ? $2 --\"\n1,\"'); DROP\t\\N\n\\.\"\n")
		equal(t, query(`SELECT "a""); {c} ? $2 --" FROM "we""ird; $1"`), "'); DROP\t\\N\n\\.")
	})
	for name, id := range map[string]string{"own": "id integer", "keyed": "id integer PRIMARY KEY"} {
		t.Run("a file is one transaction in "+name, func(t *testing.T) {
			f, query := open(t, "columns: [{name: id, type: integer}, {name: n, type: integer}]", table.Options{Table: name, Key: []string{"id"}, DeleteMarker: "op=D"})
			query("CREATE TABLE " + name + " (" + id + ", n integer CHECK (n < 100), note text DEFAULT 'mine')")
			f.load("/a.csv", "id,n,op\n1,1,I\n2,2,I\n")
			f.refuses("/b.csv", "id,n,op\n1,,D\n2,5,U\n3,100,I\n", "constraint")
			f.refuses("/b.csv", "id,n,op\n1,,D\n2,5,U\n"+strings.Repeat("x,1,I\n", 101), "more bad rows")
			f.refuses("/b.csv", "id,n,op,extra\n1,1,I,1\n", `has no column "extra"`)
			equal(t, query("SELECT * FROM "+name+" ORDER BY id"), "1|1|mine\n2|2|mine")
		})
	}
	t.Run("two writers load a file once", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "shared", Key: []string{"id"}})
		var content strings.Builder
		for id := range 3000 {
			fmt.Fprintf(&content, "\n%d,%d", id%1000, id)
		}
		var wait sync.WaitGroup
		var results [2]table.Result
		var errs [2]error
		for i := range results {
			process := *f
			process.reopen()
			wait.Go(func() {
				results[i], errs[i] = process.Load(context.Background(), source("/a.csv", "id,v"+content.String()))
			})
		}
		wait.Wait()
		equal(t, errs, [2]error{})
		equal(t, results[0].Repeated, !results[1].Repeated)
		equal(t, query("SELECT count(*), min(v) FROM shared"), "1000|2000")
	})
}

func TestMergeBookkeepingVersion1(t *testing.T) {
	t.Parallel()
	f, query := sqliteDatabase(t, "", table.Options{Table: "t", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "op=D"})
	must(t, os.WriteFile(f.options.Into, []byte(testtool.ReadFile(t, filepath.Join("testdata", "version1.db"))), 0o666))
	equal(t, f.load("/in/a.csv", "id,seq,op\n1,5,I\n2,5,D\n").Repeated, true)
	f.load("/in/b.csv", "id,seq,op\n2,4,I\n")
	equal(t, query("SELECT id FROM t"), "1")
	query("UPDATE piecewise_loads SET version = 3")
	_, err := f.Load(context.Background(), source("/in/a.csv", ""))
	mentions(t, err, "upgrade")
}
