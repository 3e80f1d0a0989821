package table_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	twoTexts   = "columns: [{name: a, start: 0, width: 2}, {name: b, start: 2, width: 4}]\n"
	idAndText  = "columns: [{name: id, start: 0, width: 2, type: integer}, {name: text, start: 2, width: 20}]\n"
	plainRows  = "a,b\n01,ab\n02,cdef\n03,\n"
	oneInteger = "columns: [{name: n, start: 0, width: 3, type: integer}]\n"
)

func TestFixedWidthRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ schema, content, want string }{
		"widths count characters": {"columns: [{name: a, start: 0, width: 2}, {name: n, start: 2, width: 2, type: integer}]", "né42\nno17\nx😀99\n", "a,n\nné,42\nno,17\nx😀,99\n"},
		"short lines":             {twoTexts, "01ab\n02cdef\n03\n", plainRows},
		"CRLF":                    {twoTexts, "01ab\r\n02cdef\r\n03\r\n", plainRows},
		"CR":                      {twoTexts, "01ab\r02cdef\r03\r", plainRows},
		"no last line end":        {twoTexts, "01ab\n02cdef\n03", plainRows},
		"Ctrl-Z":                  {twoTexts, "01ab\r\n02cd\r\n\x1a", "a,b\n01,ab\n02,cd\n"},
		"Ctrl-Z in the last line": {twoTexts, "01ab\r\n02cd\x1a", "a,b\n01,ab\n02,cd\n"},
		"BOM and empty rows":      {twoTexts, "\ufeff\n01ab\n\n      \n02cdef\n03\n\n", plainRows},
		"UTF-16 with a mark":      {twoTexts, "\xff\xfe0\x001\x00\x0a\x4e\n\x000\x002\x00\n\x00", "a,b\n01,上\n02,\n"},
		"Shift JIS":               {"encoding: Shift_JIS\n" + twoTexts, "\x83\x5c1ab\n", "a,b\nソ1,ab\n"},
		"Latin-1":                 {"encoding: latin1\n" + twoTexts, "n\xe9ab\n", "a,b\nné,ab\n"},
		"EBCDIC lines":            {"encoding: 037\n" + twoTexts, "\xf0\xf1\xc1\x40\x15\xf0\xf2\x51\x25", "a,b\n01,A\n02,é\n"},
		"fixed length":            {"record-length: 6\n" + twoTexts, "01ab  02cdef03    \n", plainRows},
		"fixed length in UTF-8":   {"record-length: 6\n" + twoTexts, "01é😀  02cdef", "a,b\n01,é😀\n02,cdef\n"},
		"length with line ends":   {"record-length: 7\n" + twoTexts, "01ab  \n02cdef\n03    \n", plainRows},
		"own separator":           {"record-separator: '\\x1e'\n" + twoTexts, "01ab\x1e02cdef\x1e03\x1e\n", plainRows},
		"leading zeros":           {oneInteger, "009\n012\n000\n", "n\n9\n12\n0\n"},
		"gaps":                    {"columns: [{name: a, start: 1, width: 1}, {name: b, start: 4, width: 1}]", "-a--b\néc-éd\n", "a,b\na,b\nc,d\n"},
		"pad":                     {"pad: '*'\n" + idAndText, "*1a*b**\n****\n", "id,text\n1,a*b\n,\n"},
		"zeros as pad":            {"pad: 0\n" + idAndText, "1000A10\n00\n", "id,text\n10,A10\n0,\n"},
		"low values":              {idAndText, "\x00\x00ab\x00\x00\n", "id,text\n,ab\n"},
		"null-if":                 {"columns: [{name: d, start: 0, width: 8, type: date, null-if: 00000000}, {name: x, start: 8, width: 1}]", "00000000x\n20040928y\n", "d,x\n,x\n2004-09-28,y\n"},
		"header":                  {"header-rows: 2\ncolumns: [{start: 0, width: 3}, {name: own, start: 3, width: 4}]", "\nné name\n-- ----\n01 ab\n", "né,own\n01,ab\n"},
		"title":                   {"skip-rows: 2\nheader-rows: 1\n" + twoTexts, "Report\n\na b\n01ab\n", "a,b\n01,ab\n"},
		"empty":                   {"header-rows: 1\ncolumns: [{start: 0, width: 3}]", "", ""},
		"bytes of UTF-8":          {"units: bytes\n" + twoTexts, "éanna\n01né\n", "a,b\né,anna\n01,né\n"},
		"bytes of Shift JIS":      {"units: bytes\nrecord-length: 6\nencoding: Shift_JIS\n" + twoTexts, "\x83\x5canna01\x93\x8c\x8b\x9e", "a,b\nソ,anna\n01,東京\n"},
		"characters, as stated":   {"units: characters\n" + twoTexts, "éanna\n", "a,b\néa,nna\n"},
		"short by chance":         {twoTexts, "éanna\n01a\n", "a,b\néa,nna\n01,a\n"},
		"short by chance, too":    {"columns: [{name: a, start: 0, width: 2}, {name: b, start: 2, width: 4, type: integer}]", "éa123\néé123\n", "a,b\néa,123\néé,123\n"},
		"blanks past the columns": {"pad: '*'\n" + twoTexts, "01anna  \x00\t\n02bert**\n", "a,b\n01,anna\n02,bert\n"},
		"a blank record":          {"record-length: 6\n" + twoTexts, "01ab        02cdef  ", "a,b\n01,ab\n,\n02,cdef\n"},
		"a header on each page":   {"header-rows: 2\n" + twoTexts, "a b\n- -\n01ab\n\fa b\n- -\n02cdef\n03\n", plainRows},
		"every zoned sign": {
			"encoding: IBM037\nrecord-length: 2\ncolumns: [{name: z, start: 0, width: 2, type: zoned, null-if: na}]",
			"\xf1\xa0\xf1\xa3\xf1\xb3\xf1\xc3\xf1\xd3\xf1\xe3\xf1\xf3\xb1\xf9\xf1\x60\x95\x81", "z\n10\n13\n-13\n13\n-13\n13\n13\n-19\n-1\n\"\"\n",
		},
		"mainframe numbers": {
			"encoding: IBM1047\nrecord-length: 6\ncolumns: [{name: z, start: 0, width: 3, type: zoned, scale: 1}, {name: p, start: 3, width: 3, type: packed, scale: 2}]",
			"\xf1\xf2\xd0\x15\x25\x0d" + "\xf1\xf2\xc3\x40\x40\x4c" + "\xf0\xf0\xf7\x40\x40\x40", "z,p\n-12.0,-152.50\n12.3,404.04\n0.7,\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, c.schema, table.Options{})
			equal(t, f.load("/in/a.txt", c.content).FirstBad, "")
			equal(t, f.text(), c.want)
		})
	}
}

func TestWrongFramingIsRefused(t *testing.T) {
	t.Parallel()
	open(t, twoTexts, table.Options{}).refuses("/a", "01ab  02cdef03    ", "no record separators", "record-length")
	open(t, twoTexts, table.Options{}).refuses("/a", strings.Repeat("x", 300<<10), "no record separator")
	open(t, twoTexts, table.Options{}).refuses("/a", strings.Repeat("x", 5<<20), "over 4 MiB")
	open(t, "record-length: 6\n"+twoTexts, table.Options{}).refuses("/a", "01ab  \n02cdef\n", "a line end follows")
	open(t, "record-length: 6\n"+twoTexts, table.Options{}).refuses("/a", "01née02bert03carl", "units: bytes")
	open(t, twoTexts, table.Options{}).refuses("/a", "éanna  \n01anna  \n", "units: bytes")
	open(t, "units: bytes\n"+twoTexts, table.Options{}).refuses("/a", "\xff\xfe0\x00", "UTF-16", "cannot be cut by bytes")
	open(t, "", table.Options{}).refuses("/a.txt", "01ab\n", "--schema")
}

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
		`"orc" is none of`:             {Format: "orc"},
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

func TestRowsDoNotPassForFiller(t *testing.T) {
	t.Parallel()
	const filler = "filler: true\n" + twoTexts
	for name, c := range map[string]struct{ schema, content, want string }{
		"no line end":        {filler, "01anna02bert03carl", "room for several rows"},
		"all in the header":  {"header-rows: 1\n" + twoTexts, "a b   01anna02bert\n", "room for several rows"},
		"all in the title":   {"skip-rows: 1\n" + twoTexts, "title 01anna02bert", "room for several rows"},
		"all in the trailer": {"trailer-rows: 1\n" + twoTexts, "01anna02bertT2", "room for several rows"},
		"CR and a last LF":   {filler, "01anna\r02bert\r03carl\n", `record 1 goes on after the line end "\r"`},
		"CR late in a file":  {filler, strings.Repeat("01anna\r\n", 200_000) + "02b\r03carl\r\n", "record 200001 goes on"},
		"LF late in a file":  {twoTexts, strings.Repeat("01anna\r", 200_000) + "02bert\n03carl\n", "record 200001 goes on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			open(t, c.schema, table.Options{}).refuses("/a", c.content, c.want, "record-separator")
		})
	}
}

func TestRowsThatDoNotFitTheirColumnsAreBad(t *testing.T) {
	t.Parallel()
	const good = "01anna\n02bert\n"
	for name, c := range map[string]struct{ schema, content, want string }{
		"one character more":   {twoTexts, good + "03carla\n", `line 3: "a" lies past the last column, which ends at 6; add a column or widen one, or set filler: true`},
		"a zero is no pad":     {"pad: 0\n" + twoTexts, good + "0312340\n", `line 3: "0" lies past`},
		"more rows":            {twoTexts, good + "03carl04dora\n", "if it is more rows, set the record-length"},
		"within the length":    {"record-length: 7\n" + twoTexts, "01anna 02bert 03carl.", `line 3: "." lies past`},
		"cut inside a column":  {twoTexts, good + "03ca", "line 3: the file ends within this line's columns"},
		"cut between columns":  {twoTexts, good + "03", "line 3: the file ends within this line's columns"},
		"cut, despite filler":  {"filler: true\n" + twoTexts, good + "03ca", "line 3: the file ends within"},
		"a character in two":   {"units: bytes\n" + twoTexts, good + "0éabc\n", `line 3, column "a": "0\xc3" is not valid`},
		"a letter for a digit": {"encoding: 037\nrecord-length: 1\ncolumns: [{name: z, start: 0, width: 1, type: zoned}]", "\xf1\xf2\x97", `"p" is not a zoned decimal`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := open(t, c.schema, table.Options{}).load("/a", c.content)
			equal(t, fmt.Sprint(result.Good, result.Bad), "2 1")
			mentions(t, errors.New(result.FirstBad), c.want)
		})
	}
}

func TestFillerIsLeftOut(t *testing.T) {
	t.Parallel()
	const filler = "filler: true\n" + twoTexts
	const stated = "record-separator: '\\n'\n" + filler
	const margin = "filler: true\ncolumns: [{name: a, start: 1, width: 3}, {name: b, start: 4, width: 3}]"
	for name, c := range map[string]struct {
		schema, content, want string
		notes                 int
	}{
		"many rows":          {filler, "01anna02bert\r\n03carl04dora\r\n", "01,anna\n03,carl\n", 0},
		"blanks":             {twoTexts, "01anna            \n", "01,anna\n", 0},
		"one row":            {filler, "01anna20040928 NY \n", "01,anna\n", 1},
		"one row, as stated": {stated, "01anna20040928 NY \n", "01,anna\n", 0},
		"CR, as stated":      {stated, "01anna\rx\n02bert\rx\n", "01,anna\n02,bert\n", 0},
		"page breaks":        {twoTexts, "01anna\f\n\f02bert\n\f\n03carl\n\f", "01,anna\n02,bert\n03,carl\n", 0},
		"carriage control":   {margin, "\f001abc\n 002def\n\f003ghi x\n", "001,abc\n002,def\n003,ghi\n", 1},
		"its own column":     {"columns: [{name: a, start: 0, width: 1}, {name: b, start: 1, width: 3}]", "\f001\n+002\n", "\f,001\n+,002\n", 1},
		"empty pages":        {margin, " 001abc\n\f\n\r 002def\n\f", "001,abc\n002,def\n", 0},
		"files joined":       {twoTexts, "\ufeff01anna\n\ufeff02bert\n", "01,anna\n02,bert\n", 0},
		"lines for a length": {"record-length: 6\n" + twoTexts, "01a\n02bert\n", "01,\"a\n02\"\n", 1},
		"LF CR":              {twoTexts, "01anna\n\r02bert\n\r", "01,anna\n02,bert\n", 0},
		"CR and a last LF":   {"record-separator: '\\r'\n" + twoTexts, "01anna\r02bert\n", "01,anna\n02,bert\n", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, c.schema, table.Options{})
			equal(t, len(f.load("/a", c.content).Notes), c.notes)
			equal(t, f.text(), "a,b\n"+c.want)
		})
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
