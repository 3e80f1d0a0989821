package table_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
)

const bad = "a bad row"

// fitting is a column that others have made, the type that a schema gives its values, and what each text becomes.
type fitting struct {
	column, schemaType string
	becomes            map[string]string
}

func checkFittings(t *testing.T, open database, fittings []fitting) {
	for number, c := range fittings {
		t.Run(c.column+" from "+cmp.Or(c.schemaType, "text"), func(t *testing.T) {
			name := fmt.Sprint("fitting", number)
			schema := "error-threshold: 99\nheader-rows: 1\ndelimiter: ','\ncolumns: [{name: v, type: " + cmp.Or(c.schemaType, "string") + "}]"
			f, query := open(t, schema, table.Options{Table: name, FilenameColumn: "FileName"})
			query("CREATE TABLE " + name + " (id text, v " + c.column + ")")
			records := [][]string{{"id", "v"}}
			for text := range c.becomes {
				records = append(records, []string{fmt.Sprint(len(records)), text})
			}
			var content strings.Builder
			must(t, csv.NewWriter(&content).WriteAll(records))
			f.load("/a.csv", content.String())
			stored := map[string]string{}
			for line := range strings.SplitSeq(query("SELECT id, CAST(v AS text) FROM "+name), "\n") {
				id, value, _ := strings.Cut(line, "|")
				stored[id] = value
			}
			for _, record := range records[1:] {
				want := c.becomes[record[1]]
				if got := cmp.Or(stored[record[0]], bad); got != want {
					t.Errorf("%q became %s, want %s", record[1], got, want)
				}
			}
		})
	}
}

func TestValuesArriveInSQLiteAsWritten(t *testing.T) {
	t.Parallel()
	checkFittings(t, sqliteDatabase, []fitting{
		{"decimal(18,2)", "decimal, scale: 2", map[string]string{"99999999999999.99": bad, "12.50": "12.5", "9007199254740993": "9007199254740993"}},
		{"INTEGER", "", map[string]string{"007": bad, "7": "7", "n/a": "n/a", "9223372036854775809": bad, " ": "<null>"}},
		{"INTEGER PRIMARY KEY", "", map[string]string{"7": "7", "x": bad, "1.5": bad}},
		{"REAL", "integer", map[string]string{"9007199254740993": bad, "5": "5.0"}},
		{"STRING", "", map[string]string{"0123": bad, "12345678901234567890123": bad, "1e999": bad, "a1": "a1"}},
		{"TEXT", "float", map[string]string{"0.30000000000000004": "0.30000000000000004"}},
		{"", "", map[string]string{"007": "007"}},
	})

	f, query := sqliteDatabase(t, "", table.Options{Table: "t", Key: []string{"id"}})
	query("CREATE TABLE t (id INTEGER, v TEXT); INSERT INTO t VALUES (7, 'seven')")
	equal(t, f.load("/a.csv", "id,v\n007,bond\n8,eight\n9,nine\n9.0,last\n\"\",blank\n").Bad, 2)
	equal(t, query("SELECT * FROM t ORDER BY id"), "7|seven\n8|eight\n9|last")

	f, query = sqliteDatabase(t, "columns: [{name: at, type: timestamp}]", table.Options{Table: "t", Key: []string{"id"}, OrderBy: "at"})
	query("CREATE TABLE t (id TEXT, at DATETIME, v TEXT); INSERT INTO t VALUES ('1', '2024-06-01T10:00:00', 'old')")
	f.load("/a.csv", "id,at,v\n1,2024-06-01 11:00:00,new\n")
	equal(t, query("SELECT v FROM t"), "new")
}

func TestValuesArriveInPostgreSQLAsWritten(t *testing.T) {
	t.Parallel()
	server := tabletest.StartPostgres(t)
	server.Query(`ALTER DATABASE postgres SET timezone = 'America/New_York'; CREATE TYPE "it's $$" AS ENUM ('ok');
		CREATE DOMAIN price AS numeric(4,1) CHECK (VALUE > 0)`)
	const id = "123e4567-e89b-12d3-a456-426614174000"
	instants := map[string]string{"2024-06-01T10:00:00+02:00": "2024-06-01 04:00:00-04", "2024-06-01 10:00:00": "2024-06-01 06:00:00-04", "now": bad}
	checkFittings(t, postgresDatabase(server), []fitting{
		{"timestamptz", "", instants},
		{"timestamptz", "timestamp", instants},
		{"timestamp(0)", "", map[string]string{"2024-06-01T10:00:00+02:00": "2024-06-01 08:00:00", "2024-06-01 10:00:00.5": bad, "infinity": "infinity"}},
		{"date", "", map[string]string{"2024-06-01": "2024-06-01", "01/02/2024": bad, "2024-06-01 10:00": bad, "0000-01-01": bad}},
		{"time", "", map[string]string{"10:00": "10:00:00", "10:00+02": bad, "2024-06-01 10:00": bad, "10:00:00.1234567": bad}},
		{"numeric(8,0)", "decimal, scale: 2", map[string]string{"1.55": bad, "2.00": "2", "123456789": bad}},
		{"numeric(2,-1)", "", map[string]string{"120": "120", "125": bad, "1200": bad}},
		{"numeric", "", map[string]string{"1.550": "1.550", "007": bad, "1,5": bad, "1e-20000": bad}},
		{"smallint", "decimal, scale: 1", map[string]string{"12.0": "12", "12.5": bad, "32768": bad}},
		{"integer", "", map[string]string{"-7": "-7", "007": bad, "x": bad, " ": "<null>"}},
		{"integer", "boolean", map[string]string{"yes": "1"}},
		{"real", "", map[string]string{"0.1": "0.1", "16777217": bad, "1e40": bad, "NaN": "NaN"}},
		{"money", "", map[string]string{"1.50": "$1.50", "1.555": bad}},
		{"boolean", "", map[string]string{"yes": "true", "maybe": bad}},
		{"text", "", map[string]string{"a\x00b": bad, "007": "007"}},
		{"varchar(3)", "", map[string]string{"née": "née", "abc ": bad, "abcd": bad}},
		{"name", "", map[string]string{"a": "a", strings.Repeat("a", 64): bad}},
		{"bit(2)", "", map[string]string{"10": "10", "101": bad}},
		{"uuid", "", map[string]string{id: id, "123": bad}},
		{"jsonb", "", map[string]string{`{"a": "\\"}`: `{"a": "\\"}`, "{": bad, `"\u0000"`: bad}},
		{`"it's $$"`, "", map[string]string{"ok": "ok", "other": bad}},
		{"price", "", map[string]string{"1.5": "1.5", "1.55": bad, "-1": bad}},
		{"numeric(3,1)[]", "", map[string]string{"{1.5,2}": bad, "{1.5,2.0}": "{1.5,2.0}", "{1.55}": bad}},
		{"inet", "", map[string]string{"192.0.2.1/32": "192.0.2.1/32", "x": bad}},
	})

	t.Run("an older change loses in any zone", func(t *testing.T) {
		f, query := postgresDatabase(server)(t, "columns: [{name: at, type: timestamp}]", table.Options{Table: "zoned", Key: []string{"id"}, OrderBy: "at", DeleteMarker: "op=D"})
		query(`CREATE TABLE zoned (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at timestamptz, v uuid, zone text DEFAULT current_setting('TimeZone'));
			INSERT INTO zoned (at) VALUES ('2024-06-01 09:00Z'), ('2024-06-01 01:00Z')`)
		equal(t, f.load("/a.csv", "id,at,v,op\n1,2024-06-01T10:00:00+02:00,"+id+",U\n2,2024-06-01T02:00:00Z,n/a,D\n9,2024-06-01T02:00:00Z,,I\n").Bad, 0)
		equal(t, query("SELECT id, v, zone FROM zoned ORDER BY id"), "1|<null>|America/New_York\n9|<null>|America/New_York")
	})
	t.Run("a role that owns only its schema", func(t *testing.T) {
		server.Query(`REVOKE ALL ON DATABASE postgres FROM PUBLIC; CREATE ROLE loader LOGIN PASSWORD '` + tabletest.Password + `';
			GRANT CONNECT ON DATABASE postgres TO loader; CREATE SCHEMA sales AUTHORIZATION loader`)
		f := open(t, "", table.Options{Into: strings.Replace(server.URL, "piecewise:", "loader:", 1), Table: "sales.t", Key: []string{"id"}, OrderBy: "seq", DeleteMarker: "v=gone"})
		f.load("/a.csv", "id,seq,v\n1,1,a\n2,2,gone\n")
		f.load("/b.csv", "id,seq,v\n2,1,ghost\n")
		equal(t, server.Query("SELECT id FROM sales.t; SELECT count(*) FROM sales.piecewise_loads"), "1\n2")
	})
	t.Run("a character that the database lacks", func(t *testing.T) {
		server.Query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
		f := open(t, "", table.Options{Into: strings.Replace(server.URL, "/postgres?", "/latin?", 1), Table: "t"})
		result, err := f.Load(context.Background(), source("/a.csv", "id,v\n1,é\n2,東\n"))
		must(t, err)
		equal(t, fmt.Sprint(result.Good, result.Bad), "1 1")
	})
}
