package tables_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/text/encoding/charmap"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// reading is a file, and what ingest makes of it.
type reading struct {
	name, schema, content string
	rows                  string   // as JSON, with a blank between them
	says                  []string // in its output
}

// read loads a file into a table of its own, whatever the exit code.
func (s site) read(r reading) {
	s.Helper()
	dir := s.TempDir()
	testtool.WriteFile(s, filepath.Join(dir, r.name), r.content)
	args := []string{"ingest", r.name, "--into", "out", "--format", "jsonl", "--filename-column", ""}
	if r.schema != "" {
		testtool.WriteFile(s, filepath.Join(dir, "schema.yaml"), r.schema)
		args = append(args, "--schema", "schema.yaml")
	}
	process := testtool.Start(s, dir, args...)
	if code := process.Wait(); code != 0 && len(r.says) == 0 {
		s.Fatalf("exit code %d:\n%s", code, process.Output())
	}
	s.want(jsonRows(s, filepath.Join(dir, "out")), r.rows)
	process.Says(r.says...)
}

func jsonRows(t testing.TB, table string) (rows string) {
	paths, err := filepath.Glob(filepath.Join(table, "*.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		rows += testtool.ReadFile(t, path)
	}
	return strings.ReplaceAll(strings.TrimSpace(rows), "\n", " ")
}

// readDetected is read, with the schema that schema detect proposes.
func (s site) readDetected(r reading, flags ...string) {
	s.Helper()
	s.write(r.name, r.content)
	r.schema = s.run(0, append([]string{"schema", "detect", r.name}, flags...)...).Stdout()
	s.read(r)
}

func gzipped(t testing.TB, content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(content))
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestCompressedSourcesAreDecompressed(t *testing.T) {
	s := newSite(t)
	extract, err := charmap.CodePage037.NewEncoder().String("ADA OSLOBO  RIGA")
	if err != nil {
		t.Fatal(err)
	}
	const schema = "encoding: IBM037\nrecord-length: 8\ncolumns: [{name: who, start: 0, width: 4}, {name: city, start: 4, width: 4}]"
	s.read(reading{name: "PAY.DAT", schema: schema, content: gzipped(t, extract), rows: `{"who":"ADA","city":"OSLO"} {"who":"BO","city":"RIGA"}`})
	csv := gzipped(t, "id,name\n1,Ada\n")
	s.read(reading{name: "a.csv.gz", content: csv, rows: `{"id":"1","name":"Ada"}`})
	s.readDetected(reading{name: "a.csv.gz", content: csv, rows: `{"id":1,"name":"Ada"}`})

	s.write("cut.csv.gz", csv[:len(csv)-4])
	s.run(1, "ingest", "cut.csv.gz", "--into", "cut", "--after", "delete").Says("gzip", "cut off")
	s.want(testtool.ReadFile(t, s.path("cut.csv.gz")), csv[:len(csv)-4])
}

func TestACompressedFileIsReadHoweverItWasCutForSending(t *testing.T) {
	s := newSite(t)
	s.write("a.txt.gz", gzipped(t, numberRows(0, 2, 2)))
	s.write("config.yaml", "receivers: [{from: queue, into: out, table: {schema: numbers.yaml, format: jsonl, filename-column: ''}}]")
	s.run(0, "send", "a.txt.gz", "--to", "queue", "--binary", "--record-length", "5")
	s.run(0, "run", "--once", "config.yaml")
	s.want(jsonRows(t, s.path("out")), `{"id":0,"part":"p0"} {"id":1,"part":"p1"}`)
}

const accounts = "columns: [{name: id, start: 0, width: 4, type: integer}, {name: amount, start: 4, width: 6, type: decimal, scale: 2}]\n"

func TestATrailerIsCheckedAndIsNoRow(t *testing.T) {
	s := newSite(t)
	const batch = "H20260131\nD1001001250\nD1002000750\nT0002002000\n"
	const loaded = `{"id":1001,"amount":12.50} {"id":1002,"amount":7.50}`
	manual := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "docs", "schemas.md"))
	_, schema, _ := strings.Cut(manual, "# batch.yaml\n")
	schema, _, _ = strings.Cut(schema, "```")
	s.read(reading{name: "a.txt", schema: schema, content: batch, rows: loaded})
	s.read(reading{name: "a.txt", schema: schema, content: strings.Replace(batch, "D1002000750\n", "", 1), says: []string{"its trailer counts 2, but it has 1"}})
	s.read(reading{name: "a.txt", schema: schema, content: strings.Replace(batch, "750", "751", 1), says: []string{"20.00", "add up to 20.01"}})
	s.readDetected(reading{name: "a.txt", content: batch, rows: `{"kind":"D","id":1001} {"kind":"D","id":1002}`}, "--names", "kind,id", "--widths", "1,4")
}

func TestALineThatIsCutOffOrTooLongIsBad(t *testing.T) {
	s := newSite(t)
	const good = "1000000100\n1001001250\n"
	const loaded = `{"id":1000,"amount":1.00} {"id":1001,"amount":12.50}`
	s.read(reading{name: "a.txt", schema: accounts, content: good + "1002123", rows: loaded, says: []string{"1 bad", "line 3", "cut off"}})
	s.read(reading{name: "a.txt", schema: accounts, content: good + "10021234567\n", rows: loaded, says: []string{"1 bad", "line 3", "filler: true"}})
	s.read(reading{name: "a.txt", schema: accounts + "filler: true", content: strings.ReplaceAll(good, "\n", "..\n"), rows: loaded})
}

func TestWidthsInBytes(t *testing.T) {
	s := newSite(t)
	const schema = "encoding: Shift_JIS\ncolumns: [{name: id, start: 0, width: 1}, {name: city, start: 1, width: 8}, {name: n, start: 9, width: 6, type: integer}]\n"
	const line = "1\x93\x8c\x8b\x9e    123456\n"
	s.read(reading{name: "a.txt", schema: schema, content: line, says: []string{"units: bytes"}})
	s.read(reading{name: "a.txt", schema: schema + "units: bytes", content: line, rows: `{"id":"1","city":"東京","n":123456}`})
	s.readDetected(reading{name: "a.txt", content: line, rows: `{"id":1,"city":"東京","n":123456}`}, "--encoding", "Shift_JIS", "--names", "id,city,n", "--widths", "1,8,6")
}

func TestQuotesInATSVNeverJoinRowsInSilence(t *testing.T) {
	s := newSite(t)
	const tsv = "id\titem\n1\t\"Deluxe tap\n2\tnut\n3\those 5\"\n"
	s.read(reading{name: "a.tsv", content: tsv, says: []string{"lines 2 to 4", "quote: none"}})
	s.read(reading{name: "a.tsv", content: "id\titem\n1\t\"Big\" hose\n", says: []string{"quote: none"}})
	s.read(reading{name: "a.tsv", schema: "quote: none", content: "id\titem\n1\t\"Big\" hose\n", rows: `{"id":"1","item":"\"Big\" hose"}`})
	s.readDetected(reading{name: "a.tsv", content: tsv, rows: `{"id":1,"item":"\"Deluxe tap"} {"id":2,"item":"nut"} {"id":3,"item":"hose 5\""}`})
}

func TestQuotedTextArrivesAsWritten(t *testing.T) {
	newSite(t).read(reading{name: "a.csv", content: "a,b,c\r\n\"a\r\nb\",\"\",\r\n", rows: `{"a":"a\u000d\u000ab","b":"","c":null}`})
}

func TestOddCSVFilesLoadOrNameTheirCure(t *testing.T) {
	s := newSite(t)
	const loaded = `{"id":"1","name":"Ada"} {"id":"2","name":"Bo"}`
	for name, r := range map[string]reading{
		"no header":            {content: "1,Ada\n2,Bo\n", says: []string{"header-rows: 0"}},
		"no header, as stated": {content: "1,Ada\n2,Bo\n", schema: "header-rows: 0\ncolumns: [{name: id}, {name: name}]", rows: loaded},
		"a name twice":         {content: "id,id\n1,2\n", rows: `{"id":"1","id_2":"2"}`},
		"a title with commas":  {content: "Details,,,Values,\nid,a,b,c,d\n1,2,3,4,\n", says: []string{"skip-rows: 1"}},
		"tildes":               {content: "id~name\n1~Ada\n2~Bo\n", rows: loaded},
		"two bars":             {content: "id||name\n1||Ada\n2||Bo\n", rows: loaded},
		"the header again":     {content: "id,name\n1,Ada\nid,name\n2,Bo\n", rows: loaded, says: []string{"the header comes again"}},
		"renamed":              {content: "Nr,name\n1,Ada\n2,Bo\n", schema: "columns: [{name: id, from-header: Nr}]", rows: loaded},
	} {
		r.name = "a.csv"
		s.Run(name, func(t *testing.T) { site{T: t}.read(r) })
	}
}

func TestParquetFloatsArriveAsWritten(t *testing.T) {
	s := newSite(t)
	tabletest.DuckDB(t, s.dir, "COPY (SELECT 1.1::FLOAT f, INTERVAL 2 DAYS span) TO 'a.parquet'")
	s.read(reading{name: "a.parquet", content: testtool.ReadFile(t, s.path("a.parquet")), rows: `{"f":1.1,"span":"P2D"}`})
}

// bzippedSeven is a codec for a block that holds only the number 7. Go has no bzip2 writer.
type bzippedSeven struct{ ocf.Codec }

func (bzippedSeven) Name() string { return "bzip2" }

func (bzippedSeven) Compress([]byte) ([]byte, error) {
	return []byte("\x42\x5a\x68\x31\x31\x41\x59\x26\x53\x59\x8d\x79\xe0\x41\x00\x00\x00\x40\x00\x00\x01\x20\x00\x21\x18\x46\x82\xee\x48\xa7\x0a\x12\x11\xaf\x3c\x08\x20"), nil
}

func TestAvroWithAnyCodecAndNames(t *testing.T) {
	var file bytes.Buffer
	schema := avro.MustParse(`{"type":"record","name":"R","fields":[{"name":"order-id","type":"long"}]}`, avro.WithLaxNames(nil))
	writer, err := ocf.NewWriter(&file, schema, ocf.WithCodec(bzippedSeven{ocf.SnappyCodec()}))
	if err == nil {
		err = errors.Join(writer.Encode(map[string]int{"order-id": 7}), writer.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	newSite(t).read(reading{name: "a.avro", content: file.String(), rows: `{"order-id":7}`})
}

func TestADatePatternMeansTheSameEverywhere(t *testing.T) {
	s := newSite(t)
	const pattern, text = "mm:HH dd/MM/yyyy", "05:10 03/02/2026"
	s.read(reading{name: "a.csv", schema: "columns: [{name: at, type: timestamp, format: '" + pattern + "'}]", content: "at\n" + text, rows: `{"at":"2026-02-03 10:05:00"}`})
	s.write("a.txt", "")
	s.run(0, "send", "a.txt", "--to", "queue")
	s.run(0, "receive", "--from", "queue", "--into", "out", "--once", "--name", fmt.Sprintf("${formatDate(parseDate('%s', '%s'), 'yyyyMMdd-HHmm')}", text, pattern))
	if _, err := os.Stat(s.path("out/20260203-1005")); err != nil {
		t.Fatal(err)
	}
}

func TestDatesOfOneMeaningNeedNoFormat(t *testing.T) {
	newSite(t).read(reading{
		name: "a.csv", schema: "columns: [{name: day, type: date}]", content: "day\n15.03.2024\n15 Mar 2024\n01/02/2024\n",
		rows: `{"day":"2024-03-15"} {"day":"2024-03-15"}`, says: []string{"01/02/2024", "format"},
	})
}

func TestEveryZonedSign(t *testing.T) {
	newSite(t).read(reading{
		name: "a.dat", schema: "encoding: IBM037\nrecord-length: 3\ncolumns: [{name: n, start: 0, width: 3, type: zoned}]",
		content: "\xf1\xf2\xa3\xf1\xf2\xb3\xf1\xf2\xc3\xf1\xf2\xd3\xf1\xf2\xe3\xf1\xf2\xf3",
		rows:    `{"n":123} {"n":-123} {"n":123} {"n":-123} {"n":123} {"n":123}`,
	})
}

func TestBlankRecordsAndHighValuesAreNull(t *testing.T) {
	s := newSite(t)
	const schema = "encoding: IBM037\nrecord-length: 3\ncolumns: [{name: n, start: 0, width: 3, type: packed%s}]"
	s.read(reading{name: "a.dat", schema: fmt.Sprintf(schema, ""), content: "\x40\x40\x40\x00\x00\x1c", rows: `{"n":null} {"n":1}`, says: []string{"2 good rows"}})
	s.read(reading{name: "a.dat", schema: fmt.Sprintf(schema, ", null-if: FFFFFF"), content: "\xff\xff\xff", rows: `{"n":null}`})
}

func TestTextWithoutAHeaderIsNotTakenInSilence(t *testing.T) {
	s := newSite(t)
	s.write("a.csv", "Ada,Oslo\nBo,Riga\n")
	s.run(0, "ingest", "a.csv", "--into", "out").Says(`"Ada"`, "header-rows: 0")
	s.write("b.csv", "Ada,Oslo\nCy,Lyon\n")
	if output := s.run(0, "ingest", "b.csv", "--into", "out").Output(); strings.Contains(output, "warning") {
		t.Fatalf("the table has these names already:\n%s", output)
	}
	s.readDetected(reading{name: "a.csv", content: "Ada,Oslo\n", rows: `{"column1":"Ada","column2":"Oslo"}`}, "--header-rows", "0")
}

func TestATotalOrARowOfUnitsIsNotLoaded(t *testing.T) {
	s := newSite(t)
	s.read(reading{name: "a.csv", content: "item,cost\nnut,1\nTotal,1\n", says: []string{"trailer-rows: 1"}})
	s.read(reading{name: "a.csv", content: "item,cost\n,EUR\nnut,1\ntap,2\n", says: []string{"header-rows: 2"}})
}
