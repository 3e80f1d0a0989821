package table_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	twoTexts   = "columns: [{name: a, start: 0, width: 2}, {name: b, start: 2, width: 4}]\n"
	idAndText  = "columns: [{name: id, start: 0, width: 2, type: integer}, {name: text, start: 2, width: 20}]\n"
	oneInteger = "columns: [{name: n, start: 0, width: 3, type: integer}]\n"
)

func TestBadRowsGoToRejects(t *testing.T) {
	t.Parallel()
	f := open(t, idAndText, table.Options{})
	result := f.load("/in/a.txt", "01one\n\nx2two\n03\xff\n04four\n")
	equal(t, fmt.Sprint(result.Good, result.Bad), "2 2")
	equal(t, f.text(), "id,text\n1,one\n4,four\n")
	equal(t, testtool.ReadFile(t, result.Rejects), lines(
		`{"version":1,"file":"/in/a.txt","line":3,"column":"id","reason":"\"x2\" is not an integer","record":"x2two"}`,
		`{"version":1,"file":"/in/a.txt","line":4,"column":"text","reason":"\"\\xff\" is not valid in the file's encoding; set the right encoding","record":"03?","bytes":"MDP/"}`, ""))

	again := f.load("/in/a.txt", "01one\n\nx2two\n03\xff\n04four\n")
	equal(t, fmt.Sprint(again.Repeated, again.Good, again.Bad, again.Rejects), fmt.Sprint(true, 2, 2, result.Rejects))

	short := open(t, "record-length: 6\n"+twoTexts, table.Options{}).load("/a", "01ab  02c")
	equal(t, short.FirstBad, "line 2: the file ends within this record; is the record-length of 6 right?")
	undefined := open(t, "error-threshold: 1\nencoding: windows-1252\n"+twoTexts, table.Options{}).load("/a", "01a\x81\n")
	equal(t, undefined.Bad, 1)
	broken := open(t, "error-threshold: 1\nencoding: Shift_JIS\n"+twoTexts, table.Options{}).load("/a", "01a\x83\n")
	equal(t, broken.Bad, 1)
}

func TestErrorThreshold(t *testing.T) {
	t.Parallel()
	f := open(t, "error-threshold: 100\n"+idAndText, table.Options{})
	good := strings.Repeat("01good\n", 100_000)
	f.refuses("/a", good+strings.Repeat("xxbad\n", 101), "error-threshold of 100", `line 100001, column "id"`)
	result := f.load("/a", good+strings.Repeat("xxbad\n", 100))
	equal(t, fmt.Sprint(result.Good, result.Bad), "100000 100")
	open(t, "error-threshold: 0\n"+idAndText, table.Options{}).refuses("/a", "01\nxx\n", "error-threshold of 0")
}

func TestColumnsFromTheName(t *testing.T) {
	t.Parallel()
	f := open(t, `columns:
  - {name: kind, from-filename: '^[A-Za-z]+'}
  - {name: n, start: 0, width: 1, type: integer}
  - {name: shop, from-filename: '_(\d+)_', type: integer}
  - {name: day, from-filename: '_(\d{4}-\d\d-\d\d)', type: date}`, table.Options{FilenameColumn: "FileName"})
	long := "/" + strings.Repeat("folder_7_/", 300) + "Sales_001_2004-09-28"
	f.load(long, "5\n")
	equal(t, f.text(), "kind,n,shop,day,FileName\nSales,5,1,2004-09-28,"+long+"\n")
	f.refuses(`C:\in_1_\Sales.txt`, "5\n", `column "shop"`, "does not match")
	f.refuses("/Sales_1_2004-13-28", "5\n", `column "day"`, "calendar")
	f.refuses("/Sales_1_2004-09-28\xff", "5\n", "not UTF-8")
}

func TestFileNameIsReserved(t *testing.T) {
	t.Parallel()
	f := open(t, "", table.Options{FilenameColumn: "FileName"})
	f.refuses("/a.csv", "FileName\nx\n", "reserved", "--filename-column")
	f.load("/b.csv", "filename\nx\n")
	equal(t, f.text(), "filename,FileName\nx,/b.csv\n")

	renamed := open(t, "", table.Options{FilenameColumn: "Origin"})
	renamed.load("/a.csv", "FileName\nx\n")
	equal(t, renamed.text(), "FileName,Origin\nx,/a.csv\n")
}

func TestSenderFillsInTheSchema(t *testing.T) {
	t.Parallel()
	f := open(t, twoTexts, table.Options{})
	sent := source("/a", "\xf0\xf1\xc1\x40\x40\x40\xf0\xf2\xc2\x40\x40\x40")
	sent.TransferID = "1"
	sent.Encoding = "IBM037"
	sent.RecordLength = 5
	_, err := f.Load(context.Background(), sent)
	mentions(t, err, "record length of 5")
	sent.RecordLength = 6
	f.loadSource(sent)
	equal(t, f.text(), "a,b\n01,A\n02,B\n")
}

func TestBadOptionsAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]table.Options{
		`"xls" is none of`:             {Format: "xls"},
		`no column "nope"`:             {PartitionBy: "nope"},
		"needs a date":                 {PartitionBy: "id", PartitionLayout: "date"},
		"needs partition-by":           {PartitionLayout: "flat"},
		"for the format csv":           {Format: "avro", GuardFormulas: true},
		`"text" is reserved`:           {FilenameColumn: "text"},
		"--key id":                     {Into: "a.db", OrderBy: "id"},
		`key: there is no column "x"`:  {Into: "a.db", Key: []string{"x"}},
		"as in text=D":                 {Into: "a.db", Key: []string{"id"}, DeleteMarker: "text"},
		"cannot tell the columns":      {Into: "a.db", Key: []string{"id"}, FilenameColumn: "TEXT"},
		"are for a folder":             {Into: "a.db", Key: []string{"id"}, Format: "csv"},
		"are for a merge":              {OrderBy: "id"},
		"name the table":               {Into: "postgres://u:hunter2@127.0.0.1/db", Key: []string{"id"}},
		"PostgreSQL URL is not valid":  {Into: "postgres://u:1/hunter2@127.0.0.1/db", Table: "t", Key: []string{"id"}},
		"check its options":            {Into: "postgres://127.0.0.1/db?password=hunter2&sslmode=x", Table: "t", Key: []string{"id"}},
		"PostgreSQL's limit of 63":     {Into: "postgres://127.0.0.1/db", Table: strings.Repeat("t", 64), Key: []string{"id"}},
		"encoding":                     {Encoding: "klingon"},
		`source-format: "xls" is none`: {SourceFormat: "xls"},
	} {
		options, dir := withFiles(t, idAndText, options)
		_, err := table.Check(options, dir, table.Changes{})
		mentions(t, err, want)
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
		equal(t, testtool.Exists(options.Into), false)
	}
}

func TestSendersCutting(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sent                   table.Source
		content, want, refusal string
	}{
		"pages":              {table.Source{RecordSeparator: `\f`}, "01anna\n02bert\n\f03carl\n04dora\n", "", `after the line end "\n"`},
		"bytes":              {table.Source{RecordLength: 6, Binary: true}, "01née02bertécarl", "a,b\n01,née\n02,bert\né,carl\n", ""},
		"bytes of Shift JIS": {table.Source{RecordLength: 6, Binary: true, Encoding: "Shift_JIS"}, "01\x83\x5cab02bert", "a,b\n01,ソab\n02,bert\n", ""},
		"a raw separator":    {table.Source{RecordSeparator: `\x25`, Binary: true, Encoding: "IBM037"}, "\xf0\xf1\x6c\xc1\x25\xf0\xf2\xc2\x25", "a,b\n01,%A\n02,B\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, twoTexts, table.Options{})
			c.sent.FileName = "/a"
			c.sent.TransferID = "1"
			c.sent.Open = source("/a", c.content).Open
			if _, err := f.Load(context.Background(), c.sent); c.refusal == "" {
				must(t, err)
			} else {
				mentions(t, err, c.refusal)
			}
			equal(t, f.text(), c.want)
		})
	}
}

func TestLineEndInFillerSentAsBytes(t *testing.T) {
	t.Parallel()
	f := open(t, "columns: [{name: a, start: 0, width: 3}, {name: b, start: 3, width: 2}]", table.Options{})
	file := source("/a", "né42\nnoo17\n")
	file.TransferID = "1"
	file.RecordLength = 6
	file.Binary = true
	equal(t, lines(f.loadSource(file).Notes...), "")
	equal(t, f.text(), "a,b\nné,42\nnoo,17\n")
}

func TestCSVRowEnds(t *testing.T) {
	t.Parallel()
	f := open(t, "", table.Options{})
	f.load("/a.csv", "id,v\r1,a\r2,b\n")
	f.load("/b.csv", "id,v\r\n3,c\x1a")
	equal(t, f.text(), "id,v\n1,a\n2,b\nid,v\n3,c\n")
	f.refuses("/c.csv", "id,v\f4,d\f", "do not end in line ends")
}
