package tables_test

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// sqlite runs a script on shop.db, and then returns the rows of a query.
func (s site) sqlite(script, query string) string {
	s.Helper()
	return tabletest.Python(s, s.dir, `import sqlite3
db = sqlite3.connect('shop.db')
db.executescript("""`+script+`""")
print(db.execute("""`+query+`""").fetchall())`)
}

func TestOwnSQLiteColumnsAlterNoValue(t *testing.T) {
	s := newSite(t)
	const all = "SELECT id, amount FROM shop ORDER BY id"
	s.sqlite("CREATE TABLE shop (id INTEGER PRIMARY KEY, amount decimal(18,2), FileName TEXT); INSERT INTO shop VALUES (7, 70, '')", all)
	s.write("amounts.yaml", "columns: [{name: amount, type: decimal, scale: 2}]")
	s.write("a.csv", "id,amount\n1,12.50\n2,99999999999999.99\n007,1\n3,3\n")
	s.run(1, "ingest", "a.csv", "--schema", "amounts.yaml", "--into", "shop.db", "--key", "id").Says("2 of 4 rows are bad")
	s.want(s.sqlite("", all), "[(1, 12.5), (3, 3), (7, 70)]")
}

func TestRoleThatOwnsOnlyItsSchemaMergesIntoAnyType(t *testing.T) {
	s := newSite(t)
	server := tabletest.StartPostgres(t)
	server.Query(`REVOKE ALL ON DATABASE postgres FROM PUBLIC; CREATE ROLE loader LOGIN PASSWORD '` + tabletest.Password + `';
		GRANT CONNECT ON DATABASE postgres TO loader; CREATE SCHEMA sales AUTHORIZATION loader; SET ROLE loader;
		CREATE TYPE sales.mood AS ENUM ('ok');
		CREATE TABLE sales.t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token uuid, doc jsonb, mood sales.mood, "FileName" text)`)
	const token = "123e4567-e89b-12d3-a456-426614174000"
	s.write("a.csv", "id,token,doc,mood\n5,"+token+",[1],ok\n")
	s.run(0, "ingest", "a.csv", "--into", strings.Replace(server.URL, "piecewise:", "loader:", 1), "--table", "sales.t", "--key", "id")
	s.want(server.Query("SELECT id, token, doc, mood FROM sales.t"), "5|"+token+"|[1]|ok")
}

func TestParquetFromPyarrowIsReadRight(t *testing.T) {
	s := newSite(t)
	tabletest.Python(t, s.dir, `import struct, pyarrow as pa, pyarrow.parquet as pq
half = pa.Array.from_buffers(pa.float16(), 2, [None, pa.py_buffer(struct.pack('<2e', 1, -2.5))])
pq.write_table(pa.table({'x': half}), 'half.parquet')
pq.write_table(pa.table({'x': pa.array([], pa.int32())}), 'empty.parquet')
pq.write_table(pa.table({'x': pa.array([None], pa.float32())}), 'null.parquet', data_page_version='2.0', use_dictionary=False)`)
	for name, rows := range map[string]string{"half.parquet": `{"x":1} {"x":-2.5}`, "empty.parquet": "", "null.parquet": `{"x":null}`} {
		s.read(reading{name: name, content: testtool.ReadFile(t, s.path(name)), rows: rows})
	}
}
