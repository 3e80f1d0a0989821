package table_test

import (
	"fmt"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
)

func TestSQLiteTableThatIgnoresRows(t *testing.T) {
	t.Parallel()
	ignoringSuite(t, sqliteDatabase, func(name string) string {
		const trigger = "CREATE TRIGGER %[1]s_%[2]s BEFORE %[2]s ON %[1]s WHEN NEW.v = 'odd' BEGIN SELECT RAISE(IGNORE); END;"
		return fmt.Sprintf(trigger, name, "INSERT") + fmt.Sprintf(trigger, name, "UPDATE")
	})
	for _, key := range [][]string{nil, {"id"}} {
		f, query := sqliteDatabase(t, "", table.Options{Table: "t", Key: key})
		query("CREATE TABLE t (id TEXT, v TEXT UNIQUE ON CONFLICT IGNORE)")
		f.refuses("/a.csv", "id,v\n1,a\n2,a\n", "ON CONFLICT IGNORE")
		equal(t, query("SELECT count(*) FROM t"), "0")

		f, query = sqliteDatabase(t, "", table.Options{Table: "seen", Key: key})
		query(`CREATE TABLE t (id TEXT, v TEXT); CREATE VIEW seen AS SELECT * FROM t;
			CREATE TRIGGER put INSTEAD OF INSERT ON seen BEGIN INSERT INTO t VALUES (NEW.id, NEW.v); END;
			CREATE TRIGGER change INSTEAD OF UPDATE ON seen BEGIN UPDATE t SET v = NEW.v WHERE id = NEW.id; END`)
		f.load("/a.csv", "id,v\n1,a\n2,\n")
		equal(t, query("SELECT * FROM t ORDER BY id"), "1|a\n2|<null>")
	}
}

func postgresIgnoresOdd(name string) string {
	return `CREATE OR REPLACE FUNCTION ignore() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER odd BEFORE INSERT OR UPDATE ON ` + name + ` FOR EACH ROW WHEN (NEW.v = 'odd') EXECUTE FUNCTION ignore()`
}

// ignoringSuite is given the statements that make a table drop the rows whose v is odd.
func ignoringSuite(t *testing.T, open database, ignoreOdd func(table string) string) {
	t.Run("a trigger drops an added row", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "adding"})
		query("CREATE TABLE adding (id text, v text); " + ignoreOdd("adding"))
		f.load("/a.csv", "id,v\n1,a\n")
		f.refuses("/b.csv", "id,v\n2,b\n3,odd\n", "took only 1 of its 2 rows", "trigger")
		equal(t, query("SELECT id FROM adding"), "1")
	})
	t.Run("a trigger drops a change", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "merging", Key: []string{"id"}})
		query("CREATE TABLE merging (id text, v text); INSERT INTO merging VALUES ('9', 'odd'); " + ignoreOdd("merging"))
		f.load("/1.csv", "id,v\n1,a\n9,odd\n") // the row is like that already
		f.refuses("/2.csv", "id,v\n2,b\n3,odd\n", "the row on line 3")
		f.refuses("/2.csv", "id,v\n1,odd\n", "the row on line 2")
		equal(t, query("SELECT * FROM merging ORDER BY id"), "1|a\n9|odd")
	})
}
