package table_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const everyType = `columns:
  - {name: text, start: 0, width: 8, type: string}
  - {name: n, start: 8, width: 20, type: integer}
  - {name: amount, start: 28, width: 8, type: decimal, scale: 2}
  - {name: huge, start: 36, width: 32, type: decimal, scale: 4}
  - {name: ratio, start: 68, width: 8, type: float}
  - {name: ok, start: 76, width: 1, type: boolean}
  - {name: day, start: 77, width: 10, type: date, format: dd/MM/yyyy}
  - {name: seen, start: 87, width: 26, type: timestamp}
  - {name: sent, start: 113, width: 17, type: timestamp, format: yyyyMMddHHmmZ}
`

func everyTypeRow(values ...any) string {
	return fmt.Sprintf("%-8s%20s%8s%32s%8s%1s%10s%-26s%17s\n", values...)
}

var everyTypeRows = everyTypeRow(`é,"\`, "-9223372036854775808", "0001250-", "-1234567890123456789012345678901", "1.5e3", "Y", "28/09/2004", "1969-12-31 23:59:59.000001", "200409281200+0200") +
	everyTypeRow("x", "", "", "", "", "", "", "", "") +
	everyTypeRow("", "7", "1.28", "0.5", "-0.25", "n", "01/01/0001", "2004-09-28T13:45:00", "200409281200Z")

const everyTypeValues = `é,"\|-9223372036854775808|-12.50|-123456789012345678901234567.8901|1500.0|true|2004-09-28|1969-12-31 23:59:59.000001|2004-09-28 10:00:00+00
x|<null>|<null>|<null>|<null>|<null>|<null>|<null>|<null>
<null>|7|1.28|0.5000|-0.25|false|0001-01-01|2004-09-28 13:45:00|2004-09-28 12:00:00+00`

func TestDuckDBReadsEveryType(t *testing.T) {
	t.Parallel()
	const types = "text VARCHAR, n BIGINT, amount DECIMAL(18,2), huge DECIMAL(38,4), ratio DOUBLE, ok BOOLEAN, day DATE, seen TIMESTAMP, sent TIMESTAMP WITH TIME ZONE"
	for _, format := range formats {
		f := open(t, everyType, table.Options{Format: format})
		equal(t, f.load("/a", everyTypeRows).FirstBad, "")
		switch format {
		case "parquet", "avro", "orc":
			equal(t, f.readable().query("SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE t); FROM t"), types+"\n"+everyTypeValues)
			equal(t, f.asParquet().query("FROM t"), everyTypeValues)
		case "csv":
			equal(t, f.query("CREATE TABLE typed ("+types+"); COPY typed FROM '"+f.paths()[0]+"' (HEADER); FROM typed"), everyTypeValues)
		default:
			equal(t, f.query("SELECT text, n, amount, ok FROM t"), lines(`é,"\|-9223372036854775808|-12.5|true`, "x|<null>|<null>|<null>", "<null>|7|1.28|false"))
			equal(t, strings.Split(f.text(), "\n")[0], `{"text":"é,\"\\","n":-9223372036854775808,"amount":-12.50,"huge":-123456789012345678901234567.8901,"ratio":1500,"ok":true,`+
				`"day":"2004-09-28","seen":"1969-12-31 23:59:59.000001","sent":"2004-09-28 10:00:00+00:00"}`)
		}
	}
}

func goavroRecords(t *testing.T, content string) (records []string) {
	reader, err := goavro.NewOCFReader(strings.NewReader(content))
	must(t, err)
	for reader.Scan() {
		record, err := reader.Read()
		must(t, err)
		records = append(records, fmt.Sprint(record))
	}
	must(t, reader.Err())
	return records
}

func TestAnotherAvroReader(t *testing.T) {
	t.Parallel()
	f := open(t, everyType, table.Options{Format: "avro", FilenameColumn: "1st name"})
	f.load("/a", everyTypeRows)
	records := goavroRecords(t, f.text())
	equal(t, len(records), 3)
	equal(t, records[0], `map[_1st_name:map[string:/a] amount:map[bytes.decimal:-25/2] day:map[int.date:2004-09-28 00:00:00 +0000 UTC] `+
		`huge:map[bytes.decimal:-1234567890123456789012345678901/10000] n:map[long:-9223372036854775808] ok:map[boolean:true] ratio:map[double:1500] `+
		`seen:map[long:-999999] sent:map[long.timestamp-micros:2004-09-28 10:00:00 +0000 UTC] text:map[string:é,"\]]`)
	equal(t, strings.Contains(records[2], "amount:map[bytes.decimal:32/25]"), true)
	open(t, "", table.Options{Format: "avro"}).refuses("/a.csv", "a b,a-b\n1,2\n", "would both be a_b")
}

// The rows span many batches, pages and row groups, with and without dictionaries.
func TestLargeFileKeepsEveryValueInOrder(t *testing.T) {
	t.Parallel()
	const schema = `columns: [{name: id, start: 0, width: 7, type: integer}, {name: few, start: 7, width: 4}, {name: many, start: 11, width: 8},
  {name: small, start: 19, width: 4, type: integer}, {name: ok, start: 23, width: 1, type: boolean}, {name: day, start: 24, width: 10, type: date}]`
	random := rand.New(rand.NewPCG(1, 2))
	orBlank := func(value string) string { return []string{"", value, value}[random.IntN(3)] }
	var fixed, expected strings.Builder
	for id := range 40_000 {
		values := []any{
			id, orBlank([]string{"NY", "né", "Rome"}[random.IntN(3)]), orBlank(fmt.Sprintf("%x", random.Uint32())), orBlank(fmt.Sprint(random.IntN(1000) - 500)),
			orBlank(fmt.Sprint(random.IntN(2))), orBlank(time.Unix(random.Int64N(1<<32)-1<<31, 0).UTC().Format(time.DateOnly)),
		}
		if id == 20_001 {
			fixed.WriteString("bad\n")
		}
		fmt.Fprintf(&fixed, "%7d%-4s%-8s%4s%1s%-150s\n", values...)
		fmt.Fprintf(&expected, "%d,%s,%s,%s,%s,%s,/a\n", values...)
	}
	reference := filepath.Join(t.TempDir(), "expected.csv")
	testtool.WriteFile(t, reference, expected.String())
	compare := "CREATE TABLE e (id BIGINT, few TEXT, many TEXT, small BIGINT, ok BOOLEAN, day DATE, FileName TEXT); COPY e FROM '" + reference + "' (HEADER false);" +
		"SELECT count(*), count(*) FILTER (t IS DISTINCT FROM e) FROM t POSITIONAL JOIN e;" +
		"SELECT count(*) = (SELECT count(*) FROM e WHERE id > 39000 AND few = 'né' AND small < -400) FROM t WHERE id > 39000 AND few = 'né' AND small < -400"
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			f := open(t, schema, table.Options{Format: format, FilenameColumn: "FileName"})
			equal(t, f.load("/a", fixed.String()).FirstBad, `line 20002, column "id": "bad" is not an integer`)
			equal(t, f.readable().query(compare), "40000|0\ntrue")
		})
	}
}

func TestFormulaGuard(t *testing.T) {
	t.Parallel()
	const content = "=head,n\n=1+1,-5\n@x,1\n\" +y\",2\na;=b,3\n"
	const schema = "columns: [{name: n, type: integer}]"
	guarded := open(t, schema, table.Options{})
	guarded.load("/a.csv", content)
	equal(t, guarded.text(), "'=head,n\n'=1+1,-5\n'@x,1\n' +y,2\n\"a;=b\",3\n")
	plain := open(t, schema, table.Options{ExactText: true})
	plain.load("/a.csv", content)
	equal(t, plain.text(), "=head,n\n=1+1,-5\n@x,1\n +y,2\na;=b,3\n")
}

func TestCSVRowsThatAreNotLines(t *testing.T) {
	t.Parallel()
	ebcdic := open(t, "encoding: IBM037", table.Options{})
	ebcdic.load("/a.csv", "\x81\x6b\x82\x15\xf1\x6b\xf2\x15\xf3\x6b\xf4\x25")
	equal(t, ebcdic.text(), "a,b\n1,2\n3,4\n")

	const hint = "do not end in line ends"
	open(t, "record-separator: '~'", table.Options{}).refuses("/a.csv", "a,b~1,2~\n", hint)
	open(t, "record-length: 4", table.Options{}).refuses("/a.csv", "a,b 1,2 ", hint)
	f := open(t, "", table.Options{})
	f.refuses("/a.csv", "a,b\u00851,2\u0085", hint)
	sent := source("/a.csv", "a,b 1,2 ")
	sent.TransferID = "1"
	sent.RecordLength = 4
	_, err := f.Load(t.Context(), sent)
	mentions(t, err, hint)
	equal(t, len(f.load("/b.csv", "a,b c,d ").Notes), 1)
	equal(t, len(f.load("/c.csv", "a,b\n1,2\n").Notes), 0)
}

func TestBadRowsOfTypedFilesKeepTheirValues(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tabletest.DuckDB(t, dir, `COPY (SELECT 7 id, 'Ada' who, TIMESTAMP_NS '2004-09-28 01:02:03.123456789' seen) TO 'a.parquet'`)
	result := open(t, "error-threshold: 1", table.Options{FilenameColumn: "FileName"}).load("/a.parquet", testtool.ReadFile(t, filepath.Join(dir, "a.parquet")))
	equal(t, testtool.ReadFile(t, result.Rejects), `{"version":1,"file":"/a.parquet","line":1,"column":"seen",`+
		`"reason":"the value 2004-09-28T01:02:03.123456789Z is finer than a microsecond","record":"{\"id\":7,\"who\":\"Ada\",\"seen\":null}"}`+"\n")
}

func TestColumnsAreMatchedByName(t *testing.T) {
	t.Parallel()
	f := open(t, "", table.Options{FilenameColumn: "FileName", PartitionBy: "b", PartitionLayout: "flat"})
	f.load("/1.csv", "a,b,c\n1,x,3\n")
	f.load("/2.csv", "c,a,b\n6,4,x\n")
	equal(t, f.text(), "a,b,c,FileName\n1,x,3,/1.csv\n4,x,6,/2.csv\n")

	listed := open(t, "columns: [{name: b, type: integer}, {name: n, from-filename: '\\d'}, {name: a}]", table.Options{})
	listed.load("/1.csv", "a,b\nx,02\n")
	equal(t, listed.text(), "b,n,a\n2,1,x\n")
}

func TestCSVFaults(t *testing.T) {
	t.Parallel()
	f := open(t, "decimal-mark: ','\ncolumns: [{name: price, type: decimal, scale: 2}]", table.Options{})
	result := f.load("/a.csv", "what;PRICE\na;1\n5\" pipe;1,5\n\"two\nlines\";12\nshort\nx;1;extra\nx;1.234\n")
	equal(t, f.text(), "what,price\na,1.00\n\"5\"\" pipe\",1.50\n\"two\nlines\",12.00\n")
	equal(t, result.Bad, 3)
	equal(t, result.FirstBad, "line 6: the header has 2 fields, but this row has 1")
	f.refuses("/b.csv", "what;price\n\"open;1\nb;2\nc;3\n", "quote that opens on line 2")
	f.refuses("/b.csv", "what;cost\na;1\n", `lacks the schema's column "price"`)
	f.refuses("/b.csv", "item;price\na;1\n", `as column 1 it has "item" (string), but the table has "what"`)
	f.refuses("/b.csv", "what;price\n\""+strings.Repeat("x", 5<<20), "over 4 MiB")

	single := open(t, "", table.Options{})
	equal(t, single.load("/a.csv", "name\nSmith, John\nDoe, Jane\nRoe\nPoe\n").Bad, 2)
}

func TestAnEmptyKeyInQuotesIsStillBlank(t *testing.T) {
	t.Parallel()
	result := open(t, "", table.Options{Into: "a.db", Key: []string{"id"}}).load("/a.csv", "id,name\na,x\nb,y\n\"\",z\n")
	equal(t, result.FirstBad, `line 4, column "id": it is blank, but a merge needs a value here`)
}

func TestParquetFromDuckDB(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tabletest.DuckDB(t, dir, `COPY (SELECT -1::TINYINT tiny, 4000000000::UINTEGER u32, 18446744073709551615::UBIGINT u64, 0.5::FLOAT f, -1.5::DECIMAL(4,1) d4,
		-1.5::DECIMAL(30,3) d30, 'ab'::BLOB bin, '' empty, TIME '13:45:00.5' clock, TIMESTAMP_MS '2004-09-28 01:02:03.004' ms,
		'123e4567-e89b-12d3-a456-426614174000'::UUID id, [[1, NULL], [], NULL] list, {'day': DATE '2004-09-28', 'cost': [1.50]} nested,
		MAP {'k': {'v': true}} dict, NULL::INT[] nolist) TO 'a.parquet'`)
	content := testtool.ReadFile(t, filepath.Join(dir, "a.parquet"))
	f := open(t, "", table.Options{Format: "parquet", FilenameColumn: "FileName"})
	f.load("/no-extension", content)
	equal(t, f.query("FROM t"), `-1|4000000000|18446744073709551615|0.5|-1.5|-1.500|ab||13:45:00.5|2004-09-28 01:02:03.004|123e4567-e89b-12d3-a456-426614174000|`+
		`[[1,null],[],null]|{"day":"2004-09-28","cost":[1.50]}|[{"key":"k","value":{"v":true}}]|<null>|/no-extension`)
	f.refuses("/cut.parquet", content[:len(content)/2], "not a whole Parquet file")
	f.refuses("/damaged.parquet", content[:4]+strings.Repeat("\xff", 40)+content[44:], "damaged")
}

func TestAvroFromAnotherWriter(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	writer, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, CompressionName: "snappy", Schema: `{"type": "record", "name": "R", "fields": [
		{"name": "n", "type": "int"}, {"name": "note", "type": ["string", "null"]}, {"name": "suit", "type": {"type": "enum", "name": "S", "symbols": ["A", "B"]}},
		{"name": "again", "type": "S"}, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}, {"name": "tags", "type": {"type": "map", "values": "long"}}]}`})
	must(t, err)
	must(t, writer.Append([]map[string]any{
		{"n": 1, "note": goavro.Union("string", "x"), "suit": "B", "again": "A", "at": time.UnixMilli(1500), "tags": map[string]any{"a": 1}},
		{"n": 2, "note": nil, "suit": "A", "again": "B", "at": time.UnixMilli(0), "tags": map[string]any{"b": 2}},
	}))
	f := open(t, "", table.Options{Format: "parquet", FilenameColumn: "FileName"})
	f.load("/a", file.String())
	equal(t, f.query("FROM t"), lines(`1|x|B|A|1970-01-01 00:00:01.5+00|{"a":1}|/a`, `2|<null>|A|B|1970-01-01 00:00:00+00|{"b":2}|/a`))
	f.refuses("/cut", file.String()[:file.Len()-20], "damaged")
}
