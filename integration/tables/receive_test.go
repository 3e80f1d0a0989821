package tables_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestEBCDICThroughRabbitMQToParquet(t *testing.T) {
	s := newSite(t)
	var extract []byte
	for id := range 3000 {
		text, err := charmap.CodePage037.NewEncoder().String(fmt.Sprintf("%06d%-8s200409%02d12%c", id, []string{"Zürich", "N/A", ""}[id%3], id%30+1, "}E"[id%2]))
		if err != nil {
			t.Fatal(err)
		}
		extract = append(append(extract, text...), 0x15, 0x25, 0x0C) // a packed 152.50 that looks like line ends
	}
	s.write("in/PAY_07.DAT", string(extract))
	s.write("pay.yaml", `encoding: IBM037
record-length: 28
columns:
  - {name: id, start: 0, width: 6, type: integer}
  - {name: city, start: 6, width: 8, type: string}
  - {name: day, start: 14, width: 8, type: date, format: yyyyMMdd}
  - {name: bonus, start: 22, width: 3, type: zoned, scale: 1}
  - {name: pay, start: 25, width: 3, type: packed, scale: 2}
  - {name: run, from-filename: '_(\d+)', type: integer}
`)
	queue := testbroker.Queue(t)
	s.write("config.yaml", "receivers: [{from: '"+queue+"', into: pay, events: events.jsonl, table: {schema: pay.yaml, format: parquet, partition-by: city}}]")
	s.run(0, "send", "in/PAY_07.DAT", "--to", queue, "--encoding", "IBM037", "--record-length", "28", "--count", "500")
	s.run(0, "run", "--once", "config.yaml")

	s.wantRows("SELECT string_agg(column_type, ' ') FROM (DESCRIBE FROM 'pay/**/*.parquet')", "BIGINT DATE DECIMAL(18,1) DECIMAL(18,2) BIGINT VARCHAR VARCHAR")
	s.wantRows("SELECT city, count(*), sum(bonus), sum(pay), max(day), max(run) FROM 'pay/**/*.parquet' GROUP BY city ORDER BY city",
		"N/A|1000|250.0|152500.00|2004-09-29|7\nZürich|1000|250.0|152500.00|2004-09-28|7\n<null>|1000|250.0|152500.00|2004-09-30|7")
	s.wantRows("SELECT DISTINCT FileName FROM 'pay/**/*.parquet'", s.path("in/PAY_07.DAT"))
	s.wantIn("events.jsonl", `"event":"wholeFileProcessed"`, `"goodRows":3000`, `"badRows":0`)
}

func TestChangesMergeIntoPostgreSQL(t *testing.T) {
	s := newSite(t)
	server := tabletest.StartPostgres(t)
	s.write("changes.yaml", `columns:
  - {name: op, start: 0, width: 1}
  - {name: id, start: 1, width: 2, type: integer}
  - {name: seq, start: 3, width: 2, type: integer}
  - {name: balance, start: 5, width: 5, type: decimal, scale: 2}
`)
	s.write("first.txt", "I010100100\nI020200200\nI030300300\n")
	loaded := s.run(0, "ingest", "first.txt", "--schema", "changes.yaml", "--into", server.URL, "--table", "accounts", "--key", "id", "--order-by", "seq", "--delete-marker", "op=D")

	s.write("second.txt", "U010500150\nU010400140\nD0206\nI040700400\n")
	s.write("config.yaml", "receivers: [{from: queue, into: work, events: events.jsonl, table: {into: '"+server.URL+
		"', schema: changes.yaml, table: accounts, key: [id], order-by: seq, delete-marker: op=D}}]")
	server.Stop()
	s.run(0, "send", "second.txt", "--to", "queue")
	receiver := testtool.Start(t, s.dir, "run", "config.yaml").Says("postgres://127.0.0.1")
	server.Start()
	testtool.Eventually(t, "the changes are merged", func() bool { return server.Query("SELECT max(id) FROM accounts") == "4" })
	receiver.Stop()
	s.want(server.Query("SELECT id, balance FROM accounts ORDER BY id"), "1|1.50\n3|3.00\n4|4.00")

	cleared := s.run(0, "table", "clear", "--into", server.URL, "--table", "accounts")
	s.want(server.Query("SELECT count(*) FROM accounts"), "0")
	if all := loaded.Output() + receiver.Output() + cleared.Output() + testtool.ReadFile(t, s.path("events.jsonl")); strings.Contains(all, tabletest.Password) {
		t.Fatalf("the password is shown:\n%s", all)
	}
}

func TestReceivedFilesAddOnceOrAreSetAside(t *testing.T) {
	s := newSite(t)
	s.write("numbers.yaml", "error-threshold: 0\n"+numbers)
	s.write("config.yaml", "receivers: [{from: queue, into: out, table: {schema: numbers.yaml}}]")
	s.write("a.txt", "     1\n")
	s.write("bad.txt", "     2\nbad\n")
	s.run(0, "send", "a.txt", "--to", "queue")
	s.run(0, "send", "bad.txt", "a.txt", "--to", "queue")
	if err := os.CopyFS(s.path("again"), os.DirFS(s.path("queue"))); err != nil {
		t.Fatal(err)
	}
	s.run(1, "run", "--once", "config.yaml").Says("error-threshold")
	const ids = "SELECT string_agg(id, ' ' ORDER BY id) FROM 'out/**/*.csv'"
	s.wantRows(ids, "1")

	s.write("numbers.yaml", "error-threshold: 1\n"+numbers)
	s.run(0, "relay", "--from", "out/.piecewise/rejected", "--to", "queue", "--once")
	s.run(0, "relay", "--from", "again", "--to", "queue", "--once")
	s.run(0, "run", "--once", "config.yaml")
	s.wantRows(ids, "1 2")
}

func TestRecordsSentAsBytes(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1née       2bert  ")
	s.write("config.yaml", "receivers: [{from: queue, into: out, table: {schema: numbers.yaml}}]")
	s.run(0, "send", "in", "--to", "queue", "--binary", "--record-length", "12")
	s.run(0, "run", "--once", "config.yaml")
	s.wantRows("SELECT id, part FROM 'out/*.csv'", "1|née\n2|bert")
}
