// Package tables_test runs the built binary on tables, and reads them back with other programs.
package tables_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const numbers = "columns:\n- {name: id, start: 0, width: 6, type: integer}\n- {name: part, start: 6, width: 6}\n"

// site is a working folder.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site {
	t.Parallel()
	s := site{t, t.TempDir()}
	s.write("numbers.yaml", numbers)
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) write(name, content string) { testtool.WriteFile(s, s.path(name), content) }

func (s site) run(code int, args ...string) *testtool.Process {
	s.Helper()
	return testtool.Run(s, s.dir, code, args...)
}

func (s site) ingest(code int, args ...string) *testtool.Process {
	s.Helper()
	return s.run(code, append([]string{"ingest", "--schema", "numbers.yaml"}, args...)...)
}

func (s site) want(got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func (s site) wantRows(query, want string) {
	s.Helper()
	s.want(tabletest.DuckDB(s, s.dir, query), want)
}

func (s site) wantIn(name string, texts ...string) {
	s.Helper()
	content := testtool.ReadFile(s, s.path(name))
	for _, text := range texts {
		if !strings.Contains(content, text) {
			s.Fatalf("%s lacks %s:\n%s", name, text, content)
		}
	}
}

const allIDs = "SELECT string_agg(id, ' ' ORDER BY id) FROM 'out/**/*.csv'"

// wantEntries compares the names in a folder.
func (s site) wantEntries(folder, want string) {
	s.Helper()
	entries, err := os.ReadDir(s.path(folder))
	s.must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	s.want(fmt.Sprint(names), "["+want+"]")
}

func numberRows(from, to, parts int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%6dp%d\n", id, id%parts)
	}
	return text.String()
}

func TestExample(t *testing.T) {
	s := newSite(t)
	if err := os.CopyFS(s.dir, os.DirFS(filepath.Join(testtool.Checkout(), "examples", "tables"))); err != nil {
		t.Fatal(err)
	}
	const totals = "SELECT state, sum(amount), min(sold), min(shop) FROM '%s/**/*.parquet' GROUP BY state ORDER BY state"
	const want = "CA|-9.90|2004-09-28|1\nNY|1125.50|2004-09-28|1\n<null>|75.25|2004-09-30|1"
	s.run(0, "ingest", "in", "--schema", "sales.yaml", "--into", "direct", "--format", "parquet", "--partition-by", "state").Says("4 good rows, 0 bad")
	s.wantRows(fmt.Sprintf(totals, "direct"), want)
	s.run(0, "run", "--once", "piecewise.yaml")
	s.run(0, "run", "--once", "piecewise.yaml")
	s.wantRows(fmt.Sprintf(totals, "sales"), want)

	const extract = "in/Sales_001_2004-09-30.txt"
	lines := strings.SplitAfter(testtool.ReadFile(t, s.path(extract)), "\n")
	s.write(extract, strings.Join(lines, "")+lines[1])
	s.run(1, "run", "--once", "piecewise.yaml").Says("has changed", "on-change")
	s.wantRows(fmt.Sprintf(totals, "sales"), want)
	s.write("piecewise.yaml", testtool.ReadFile(t, s.path("piecewise.yaml"))+"      on-change: replace\n")
	s.run(0, "relay", "--from", "sales/.piecewise/rejected", "--to", "queue", "--once")
	s.run(0, "run", "--once", "piecewise.yaml")
	s.wantRows("SELECT count(*) FROM 'sales/**/*.parquet'", "5")

	detected := s.run(0, "schema", "detect", "in", "--names", "id,customer,state,amount,sold", "--widths", "6,16,3,8,8").Says("leading zeros")
	s.write("detected.yaml", detected.Stdout())
	s.run(0, "ingest", "in", "--schema", "detected.yaml", "--into", "detected", "--format", "parquet")
	s.wantRows("SELECT id, customer, sold FROM 'detected/*.parquet' WHERE state = 'CA'", "000002|Jürgen Maas|2004-09-28")
}

func TestSelectionAndReports(t *testing.T) {
	s := newSite(t)
	s.write("numbers.yaml", "error-threshold: 1\n"+numbers)
	s.write("in/a.txt", "     1\nbad\n")
	s.write("in/a.ctl", "count=2\n")
	s.write("in/deep/b.txt", "     2\n")
	s.write("in/skip.txt", "     9\n")
	args := []string{
		"in", "--into", "in/table", "--exclude", "skip", "--archive", "done", "--events", "events.jsonl",
		"--control-pattern", `(.*)\.txt`, "--control-name", "$1.ctl",
	}
	const ids = "SELECT string_agg(id || parse_filename(FileName), ' ' ORDER BY id) FROM 'in/table/**/*.csv'"
	s.ingest(3, args...).Says("1 good row, 1 bad", "line 2", "waits for its control file")
	s.wantRows(ids, "1a.txt")
	s.wantIn("events.jsonl", `"event":"fileIngested"`, `"goodRows":1`, `"badRows":1`, ".rejects")
	s.wantIn("done/a.ctl", "count")

	s.write("in/deep/b.ctl", "count=5\n")
	s.ingest(1, args...)
	s.write("in/deep/b.ctl", "count=1\n")
	s.write("in/a.txt", "     1\nbad\n")
	s.write("in/a.ctl", "count=2\n")
	s.ingest(0, args...)
	s.wantRows(ids, "1a.txt 2b.txt")

	s.run(0, "table", "clear", "--into", "in/table")
	s.wantRows("SELECT count(*) FROM glob('in/table/**/*.csv')", "0")
	s.wantIn("done/deep/b.txt", "2")
	s.run(1, "table", "clear", "--into", "done").Says("found no table")
}

func TestSecondRun(t *testing.T) {
	s := newSite(t)
	s.write("x/a.txt", "     1\n")
	s.write("y/a.txt", "     2\n")
	args := []string{"x/a.txt", "y/a.txt", "--into", "out", "--format", "jsonl", "--filename-column", ""}
	s.ingest(0, args...)
	s.write("x/a.txt", "     1\n")
	s.ingest(0, args...).Says("2 loaded before")
	s.write("x/a.txt", "     3\n")
	s.ingest(1, args...).Says("--on-change")
	s.ingest(0, append(args, "--on-change", "replace")...)
	s.wantRows("FROM 'out/**/*.jsonl' ORDER BY id", "2|<null>\n3|<null>")
}

func TestSymlinksLoadNoRowTwice(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	if err := os.Symlink("in", s.path("link")); err != nil {
		t.Fatal(err)
	}
	for _, paths := range [][2]string{{"in", "in/out"}, {"link", "in/out"}, {"in", "link/out"}} {
		s.ingest(0, paths[0], "--into", paths[1], "--filename-column", "")
	}
	s.write("in/own.yaml", numbers)
	s.run(0, "ingest", "link", "--schema", "in/own.yaml", "--into", "in/out", "--filename-column", "", "--after", "delete")
	s.wantIn("in/own.yaml", "columns")
	s.wantRows("SELECT id FROM 'in/out/*.csv'", "1")
	s.ingest(2, "in", "--into", "link").Says("both a source and the table")
}

func TestWrongUsageTouchesNothing(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	s.write("bad.yaml", numbers+"- {name: late, start: 3, width: 1}\n")
	s.write("config.yaml", "receivers: [{from: queue, into: out, table: {schema: bad.yaml}}]")
	s.run(2, "ingest", "in", "--schema", "bad.yaml", "--into", "out").Says(`column "late"`)
	s.run(2, "run", "--check", "config.yaml").Says(`column "late"`)
	s.ingest(2, "in", "--into", "out", "--partition-by", "nope").Says(`no column "nope"`)
	s.ingest(2, "in", "--into", "in").Says("both a source and the table")
	s.ingest(2, "in").Says("into")
	s.run(2, "schema", "detect", "in", "--names", "a,b", "--widths", "1").Says("as many of each")
	s.want(fmt.Sprint(testtool.Exists(s.path("out"))), "false")
	s.ingest(1, "missing", "--into", "out").Says("no such file")
}

func TestTenThousandPartitionsWithFewFiles(t *testing.T) {
	s := newSite(t)
	s.write("in.txt", numberRows(0, 30_000, 10_000))
	command := testtool.Command(t, s.dir, "ingest", "in.txt", "--schema", "numbers.yaml", "--into", "out", "--format", "parquet", "--partition-by", "part")
	limited := exec.Command("sh", append([]string{"-c", `ulimit -n 256 && exec "$@"`, "sh"}, command.Args...)...)
	limited.Dir = command.Dir
	limited.Env = command.Env
	testtool.StartCommand(t, limited).Expect(0)
	s.wantRows("SELECT count(DISTINCT part), count(DISTINCT id), count(*) FROM 'out/*/*.parquet' WHERE part = 'p' || id % 10000", "10000|30000|30000")
}

func TestKillLeavesNoRowTwice(t *testing.T) {
	const files, each = 24, 2000
	for name, c := range map[string]struct {
		args []string
		rows string
	}{
		"hive": {[]string{"--format", "parquet", "--partition-by", "part", "--archive", "done"}, "'out/**/*.parquet'"},
		"flat": {[]string{"--partition-by", "part", "--partition-layout", "flat"}, "'out/**/*.csv'"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			for file := range files {
				s.write(fmt.Sprintf("in/%02d.txt", file), numberRows(file*each, (file+1)*each, 8))
			}
			args := append([]string{"ingest", "in", "--schema", "numbers.yaml", "--into", "out"}, c.args...)
			for round := range 12 {
				process := testtool.Start(t, s.dir, args...)
				testtool.Eventually(t, "a file is loaded", func() bool { return process.Stdout() != "" })
				time.Sleep(time.Duration(round) * 700 * time.Microsecond)
				process.Kill()
			}
			s.run(0, args...)
			s.wantRows("SELECT count(DISTINCT id), count(*) FROM "+c.rows, fmt.Sprintf("%d|%[1]d", files*each))
		})
	}
}
