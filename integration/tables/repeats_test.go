package tables_test

import (
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// gzippedAgain has another time in its header, as each run of gzip on a new export gives.
func gzippedAgain(t testing.TB, content string) string {
	packed := []byte(gzipped(t, content))
	packed[4]++
	return string(packed)
}

func TestCompressionMakesNoNewFile(t *testing.T) {
	s := newSite(t)
	const first, second = "     1\n", "     2\n"
	s.write("in/a.txt", first)
	s.ingest(0, "in", "--into", "out")
	s.write("in/a.txt.gz", gzipped(t, first))
	s.ingest(0, "in", "--into", "out").Says("skipped", "a.txt.gz", "in load 1")
	if output := s.ingest(0, "in", "--into", "out").Output(); strings.Contains(output, "skipped") {
		t.Fatalf("it is said again:\n%s", output)
	}

	for _, content := range []string{gzipped(t, second), gzippedAgain(t, second)} {
		s.write("daily/b.txt.gz", content)
		s.ingest(0, "daily", "--into", "out", "--after", "delete")
	}
	s.write("daily/b.txt", second)
	s.ingest(0, "daily", "--into", "out", "--after", "delete").Says("skipped")
	s.wantEntries("daily", "")
	s.wantRows(allIDs, "1 2")

	s.run(0, "table", "undo", "1", "--into", "out")
	s.must(os.Remove(s.path("in/a.txt")))
	s.ingest(0, "in", "--into", "out")
	s.write("config.yaml", tableReceiver)
	s.write("in/a.txt.gz", gzippedAgain(t, first))
	s.run(0, "send", "in", "--to", "queue")
	s.run(0, "run", "--once", "config.yaml").Says("loaded before")
	s.wantRows(allIDs, "1 2")
}

func TestCompressingOldChangesDoesNotMergeThemAgain(t *testing.T) {
	s := newSite(t)
	server := tabletest.StartPostgres(t)
	merge := []string{"ingest", "in", "--into", server.URL, "--table", "t", "--key", "id"}
	s.write("in/chg_1.csv", "id,v\n1,one\n")
	s.write("in/chg_2.csv", "id,v\n1,two\n")
	s.run(0, merge...)
	s.write("in/chg_1.csv.gz", gzipped(t, "id,v\n1,one\n"))
	s.run(0, merge...).Says("skipped")
	s.want(server.Query("SELECT v FROM t"), "two")
}

func TestExampleRefusesAnExtractThatHasGrown(t *testing.T) {
	s := newSite(t)
	s.must(os.CopyFS(s.dir, os.DirFS(testtool.Checkout()+"/examples/tables")))
	const extract = "in/Sales_001_2004-09-30.txt"
	const count = "SELECT count(*) FROM 'sales/**/*.parquet'"
	s.run(0, "run", "--once", "piecewise.yaml")
	content := testtool.ReadFile(t, s.path(extract))
	s.write(extract, content+strings.SplitAfter(content, "\n")[1])
	s.run(1, "run", "--once", "piecewise.yaml").Says("on-change")
	s.wantRows(count, "4")
}
