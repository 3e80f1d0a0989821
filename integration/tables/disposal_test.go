//go:build unix

package tables_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestSlowWriterIsAwaitedBeforeItsFileIsDeleted(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	writer, err := os.OpenFile(s.path("in/a.txt"), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	process := testtool.Start(t, s.dir, "ingest", "in", "--schema", "numbers.yaml", "--into", "out", "--after", "delete")
	process.Says("still being written")
	_, err = writer.WriteString("     2\n")
	s.must(err)
	s.must(writer.Close())
	process.Expect(0)
	s.wantRows(allIDs, "1 2")
	s.wantEntries("in", "")
}

func TestLinkToAFolderIsRemovedAlone(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	s.write("outside/b.txt", "     2\n")
	s.write("outside/c.parquet", "not a table")
	s.must(os.Symlink("../outside", s.path("in/link")))
	args := []string{"in", "--into", "out", "--follow-symlinks", "--after", "delete", "--events", "events"}
	s.ingest(1, args...)
	s.wantEntries("in", "link")

	s.must(os.Remove(s.path("outside/c.parquet")))
	s.ingest(0, args...)
	s.wantEntries("in", "")
	s.wantEntries("outside", "b.txt")
	s.wantRows(allIDs, "1 2")
	s.want(s.events("events"), "fileDeleted a.txt\nfileDeleted link\nfileIngested a.txt out\nfileIngested b.txt out\nfileRefused c.parquet out")
}

func TestOneControlFileServesManyFiles(t *testing.T) {
	s := newSite(t)
	const count = 300
	for id := range count {
		s.write(fmt.Sprintf("in/batch_%d.txt", id), numberRows(id, id+1, 1))
	}
	s.write("in/batch.ctl", "count=1\n")
	s.ingest(0, "in", "--into", "out", "--after", "delete", "--control-pattern", `(.*)_\d+\.txt`, "--control-name", "$1.ctl")
	s.wantEntries("in", "")
	s.wantRows("SELECT count(DISTINCT id), count(*) FROM 'out/*.csv'", fmt.Sprintf("%d|%[1]d", count))
}

func TestFileWhoseRowsAreAllPassedOverIsNotDeleted(t *testing.T) {
	s := newSite(t)
	const where = "where: {column: kind, is: D}\n"
	load := []string{"ingest", "in", "--into", "out", "--schema", "kinds.yaml", "--after", "delete"}
	s.write("in/a.csv", "kind,n\nd,1\n")
	for schema, says := range map[string]string{where: "picks none", "skip-rows: 5\n": "ends before"} {
		s.write("kinds.yaml", schema)
		s.run(1, load...).Says(says, "allow-empty")
		s.wantEntries("in", "a.csv")
	}
	s.write("kinds.yaml", where+"allow-empty: true\n")
	s.run(0, load...)
	s.wantEntries("in", "")
}
