package mainframe_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

type examples = map[string]formattest.Example

// by returns the schema that a copybook and some keys amount to.
func by(t *testing.T, text string, keys ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.yaml")
	testtool.WriteFile(t, path, strings.Join(keys, "\n"))
	s, err := schema.Load(path, func(s *schema.Schema) error { return copybook.Apply(text, s) })
	if err != nil {
		t.Fatal(err)
	}
	return s.String()
}

func ebcdic(text string) string { return string(testmainframe.Text(text, 0)) }

func variable(records ...string) (file string) {
	for _, record := range records {
		file += string(testmainframe.File{}.Frame([]byte(record)))
	}
	return file
}

const (
	pair       = "05 A PIC XX. 05 N PIC S999 COMP-3."
	textPair   = "05 A PIC XX. 05 N PIC 99."
	isVariable = "record-format: variable"
)

var (
	first  = ebcdic("ab") + "\x12\x3d"
	second = ebcdic("c ") + "\x00\x1c"
)

const bothRows = `{"A":"ab","N":-123} {"A":"c","N":1}`

func TestRecordFormats(t *testing.T) {
	words := func(order binary.AppendByteOrder, own int) (file string) {
		for _, record := range []string{first, second} {
			file += string(order.AppendUint16(nil, uint16(len(record)+own))) + "\x00\x00" + record
		}
		return file
	}
	const lines = "record-format: lines"
	formattest.Check(t, "a.csv", examples{
		"fixed":          {by(t, pair), first + second, bothRows},
		"empty":          {by(t, pair), "", ""},
		"a PC's end":     {by(t, pair), first + second + "\r\n\x1a", bothRows},
		"cut off":        {by(t, pair), first + second[:3], "refused: it does not fall into records of 4 bytes: 3 are left after record 1; it may have been cut off…"},
		"variable":       {by(t, pair, isVariable), variable(first, second), bothRows},
		"blocked":        {by(t, pair, "record-format: blocked"), variable(variable(first), variable(second)), bothRows},
		"non-counting":   {by(t, pair, isVariable, "record-descriptor: non-counting"), words(binary.BigEndian, 0), bothRows},
		"little-endian":  {by(t, pair, isVariable, "record-descriptor: little-endian"), words(binary.LittleEndian, 4), bothRows},
		"a short record": {by(t, pair, isVariable), variable(first, second, first[:3]), bothRows + " bad 3: the record ends before this field does: it has only 3 bytes"},
		"a long record":  {by(t, pair, isVariable), variable(first, second, first+"\xc1"), bothRows + " bad 3: the record has 5 bytes, but its fields end at 4…"},
		"a rest allowed": {by(t, pair, isVariable, "filler: true"), variable(first, second+"\xc1"), bothRows},
		"a cut text":     {by(t, "05 N PIC 9. 05 A PIC X(9).", isVariable), variable(ebcdic("1ab"), ebcdic("2")), `{"N":1,"A":"ab"} {"N":2,"A":null}`},
		"lines":          {by(t, textPair, lines, "encoding: UTF-8"), "\ufeffab12\r\n\nc\n", `{"A":"ab","N":12} {"A":"c","N":null}`},
		"lines with NL":  {by(t, textPair, lines), ebcdic("ab12") + "\x15" + ebcdic("cd34") + "\x25", `{"A":"ab","N":12} {"A":"cd","N":34}`},
		"a cut line":     {by(t, textPair, lines, "encoding: UTF-8"), "ab12\ncd3", "refused: its last line is short…"},
	})
}

func TestLists(t *testing.T) {
	const varying = "05 N PIC 9. 05 L PIC X OCCURS 0 TO 3 DEPENDING ON N. 05 Z PIC 9."
	const last = "05 N PIC 9. 05 L PIC X OCCURS 0 TO 3 DEPENDING ON N."
	const twoRows = `{"N":2,"L":["a","b"],"Z":7} {"N":0,"L":[],"Z":8}`
	formattest.Check(t, "a", examples{
		"nested": {
			by(t, "05 G OCCURS 2. 10 A PIC X. 10 N PIC 9 OCCURS 2."), ebcdic("a12b 4"), `{"G":[{"A":"a","N":[1,2]},{"A":"b","N":[null,4]}]}`,
		},
		"fields move up":   {by(t, varying, isVariable), variable(ebcdic("2ab7"), ebcdic("08")), twoRows},
		"in fixed records": {by(t, varying), ebcdic("2ab7 08   "), twoRows},
		"fields stay":      {by(t, varying, "full-occurs: true"), ebcdic("2ab?70???8"), twoRows},
		"they did stay":    {by(t, varying), ebcdic("2ab 70   8"), "refused: …full-occurs: true…"},
		"too many entries": {by(t, varying), ebcdic("2ab7 08   4abc9"), twoRows + " bad 3: its count in N is 4, but it has room for 3"},
		"no count":         {by(t, varying), ebcdic("2ab7 08    abc9"), twoRows + " bad 3: its count in N is no number"},
		"missing entries":  {by(t, varying, isVariable), variable(ebcdic("2ab7"), ebcdic("08"), ebcdic("3a")), twoRows + " bad 3: the record ends before…"},
		"entries past the count": {
			by(t, last, isVariable), variable(ebcdic("2ab"), ebcdic("1a  "), ebcdic("0"), ebcdic("1ab"), ebcdic("1abc")),
			`{"N":2,"L":["a","b"]} {"N":1,"L":["a"]} {"N":0,"L":[]} bad 4: the record has 3 bytes, but its fields end at 2… bad 5: the record has 4 bytes…`,
		},
		"old entries in a fixed record": {by(t, last), ebcdic("1abc"), `{"N":1,"L":["a"]}`},
		"old entries, as it says":       {by(t, last, isVariable, "full-occurs: true"), variable(ebcdic("1abc")), `{"N":1,"L":["a"]}`},
		"a count in each entry": {
			by(t, "05 G OCCURS 2. 10 N PIC 9. 10 L PIC X OCCURS 2 DEPENDING ON N.", isVariable), variable(ebcdic("1a2bc")),
			`{"G":[{"N":1,"L":["a"]},{"N":2,"L":["b","c"]}]}`,
		},
	})
}

func TestBranchesAndTypes(t *testing.T) {
	const book = "05 K PIC X. 05 P PIC S999 COMP-3. 05 Z REDEFINES P PIC 99."
	const types = "record-types:\n- {use: P, where: {column: K, is: p}}\n- {use: Z, where: {column: K, is: z}}"
	const twoRows = `{"K":"p","P":123,"Z":null} {"K":"z","P":null,"Z":45}`
	file := ebcdic("p") + "\x12\x3c" + ebcdic("z45")
	const sizes = "01 S. 05 K PIC X. 05 FILLER PIC X. 01 L. 05 K PIC X. 05 B PIC X(3)."
	const bySize = "record-types:\n- {use: S, where: {column: K, is: s}}\n- {use: L}"
	formattest.Check(t, "a", examples{
		"all branches":     {by(t, book), file, twoRows + " note: left 2 values null…"},
		"no branch fits":   {by(t, book), file + ebcdic("?ab"), twoRows + " bad 3: X'8182' is not a packed decimal note: …"},
		"picked":           {by(t, book, types), file, twoRows},
		"the wrong branch": {by(t, book, types), file + ebcdic("p45"), twoRows + " bad 3: X'F4F5' is not a packed decimal"},
		"an unknown type":  {by(t, book, types), file + ebcdic("x45"), twoRows + ` bad 3: the record has "x" (X'A7') at 0, and is of none of the schema's types…`},
		"a skipped type":   {by(t, book, types, "- {name: x, skip: true, where: {column: K, is: x}}"), file + ebcdic("x??"), twoRows + " note: passed over 1 record…"},
		"none is picked":   {by(t, book, "where: {column: K, is: q}"), file, "refused: the schema's where picks none…"},
		"a padded type":    {by(t, sizes, bySize), ebcdic("s???labc"), `{"K":"s","B":null} {"K":"l","B":"abc"}`},
		"a type that has grown": {
			by(t, sizes, bySize, isVariable), variable(ebcdic("s?"), ebcdic("labc"), ebcdic("s?x")),
			`{"K":"s","B":null} {"K":"l","B":"abc"} bad 3: the record has 3 bytes, but its fields end at 2…`,
		},
	})
}

// The bytes of @ in UTF-16 are a low-value and the blank of EBCDIC.
func TestNationalTextIsNotTakenForBlanks(t *testing.T) {
	formattest.Check(t, "a", examples{"": {
		by(t, "05 A PIC N(2)."), "\x00\x40\x00\x00" + "\x40\x40\x40\x40" + "\x00\x00\x00\x00" + "\x00\x20\x00\x20",
		`{"A":"@"} {"A":null} {"A":null} {"A":null}`,
	}})
}

func TestAmendedColumns(t *testing.T) {
	const book = "05 D PIC 9(8) COMP-3. 05 ZIP PIC 9(4). 05 RAW PIC XX. 05 OLD PIC 9. 05 N PIC S9 COMP-3."
	const columns = `columns: [{name: D, type: date, format: yyyyMMdd, null-if: 0}, {name: zip, type: string}, {name: RAW, type: binary},
  {name: OLD, filler: true}, {name: N, null-if: "X'FF'"}]`
	formattest.Check(t, "a", examples{"": {
		by(t, book, columns), "\x02\x02\x60\x13\x1f" + ebcdic("0070") + "\x00\x01?\xff" + "\x00\x00\x00\x00\x0f" + ebcdic("1234") + "\x40\x40?\x1c",
		`{"D":"2026-01-31","ZIP":"0070","RAW":"AAE=","N":null} {"D":null,"ZIP":"1234","RAW":"QEA=","N":1}`,
	}})
}

func TestHeadersAndTrailers(t *testing.T) {
	described := by(t, testmainframe.Copybook(), testmainframe.Schema(), isVariable)
	records := testmainframe.New(2).Records
	without := func(at int) string {
		return string(testmainframe.Extract{Records: slices.Delete(slices.Clone(records), at, at+1)}.Variable())
	}
	altered := testmainframe.New(2)
	copy(altered.Records[2][11:], testmainframe.Packed(1, 5))
	const outerBytes = "header-bytes: 3\ntrailer-bytes: 2\nheader-count: {start: 1, width: 2, picture: '99'}"
	formattest.Check(t, "a", examples{
		"whole":         {described, string(testmainframe.New(2).Variable()), `{"REC_TYPE":"C","CUSTOMER_ID":1,"REGION":"EU","FULL_NAME":"Société 1",…"SALE_ID":4,…}`},
		"no rows":       {described, string(testmainframe.New(0).Variable()), ""},
		"a lost record": {described, without(1), "refused: its trailer counts 6, but it has 5…"},
		"no header":     {described, without(0), "refused: it should start with a header…"},
		"no trailer":    {described, without(len(records) - 1), "refused: record 7 should be the trailer…"},
		"a wrong sum":   {described, string(altered.Variable()), `refused: its trailer gives 12.5 as the sum of "AMOUNT", but the rows add up to 11.26`},
		"outer bytes":   {by(t, pair, outerBytes), ebcdic("H02") + first + second + "??", bothRows},
		"a wrong count": {by(t, pair, outerBytes), ebcdic("H03") + first + second + "??", "refused: its header counts 3, but it has 2…"},
		"only a start":  {by(t, pair, outerBytes), ebcdic("H0"), "refused: it ends within the 3 bytes…"},
	})
}

// people returns records of text that differ as real ones do, each of a width.
func people(count, width int) (records []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for id := range count {
		name := "Wolfeschlegelstein"[:4+random.IntN(10)]
		records = append(records, fmt.Sprintf("%-*s", width, fmt.Sprintf("%08d%-20s%010d%s", id, name, random.Int32(), name[:4])))
	}
	return records
}

func TestWhatDoesNotFitIsRefusedWithItsCause(t *testing.T) {
	const person = "05 ID PIC 9(8). 05 NAME PIC X(20). 05 PHONE PIC 9(10). 05 CITY PIC X(12)."
	ascii := people(120, 50)
	var records []string
	for _, record := range ascii {
		records = append(records, ebcdic(record))
	}
	fixed := strings.Join(records, "")
	const loads = `{"ID":0,…"CITY":"Wolf"}`
	formattest.Check(t, "a", examples{
		"right":                {by(t, person), fixed, loads},
		"ASCII":                {by(t, person), strings.Join(ascii, ""), "refused: its text is in ASCII, but it is read as IBM037…"},
		"EBCDIC":               {by(t, person, "encoding: ISO-8859-1"), fixed, "refused: its text is in EBCDIC…"},
		"German":               {by(t, "05 A PIC X(6)."), ebcdic("M}ller"), `refused: its text "M}ller" looks like that of another code page…`},
		"Cyrillic in a list":   {by(t, "05 G OCCURS 1. 10 A PIC X(4) OCCURS 1."), "\xcb\xaf\x77\x9d", "refused: …another code page…"},
		"German, as it says":   {by(t, "05 A PIC X(6).", "encoding: IBM273"), ebcdic("M}ller"), `{"A":"Müller"}`},
		"a brace, as it says":  {by(t, "05 A PIC X(6).", "encoding: IBM037"), ebcdic("M}ller"), `{"A":"M}ller"}`},
		"variable as fixed":    {by(t, person), variable(records...), "refused: …give it the record-format variable"},
		"blocked as variable":  {by(t, person, isVariable), variable(variable(records[:60]...), variable(records[60:]...)), "refused: …blocked…"},
		"fixed as variable":    {by(t, person, isVariable), fixed, "refused: …descriptor…"},
		"lines as fixed":       {by(t, person), strings.Join(records, "\x15") + "\x15", "refused: …give it the record-format lines"},
		"a shorter copybook":   {by(t, "05 ID PIC 9(8). 05 REST PIC X(32)."), fixed, "refused: …its records seem to have 50 bytes, and not 40…"},
		"text of another size": {by(t, "05 A PIC X(30). 05 B PIC X(30)."), fixed, "refused: its records seem to have 50 bytes, and not 60…"},
		"text of that size":    {by(t, "05 A PIC X(38). 05 B PIC X(12)."), fixed, `{"A":…"B":"Wolf"}`},
		"other fields":         {by(t, "05 A PIC X(9). 05 N PIC S9(9) COMP-3. 05 B PIC X(36)."), fixed, "refused: 120 of its first 120 records do not fit…check that the copybook…"},
		"random bytes":         {by(t, "05 A PIC X(50)."), string(testtool.RandomBytes(1, 5000)), "refused: …has control characters…"},
		"IEEE floats":          {by(t, "05 F COMP-2."), "\x40\x08\x00\x00\x00\x00\x00\x00", "refused: its floats may be IEEE…"},
	})
}

// Records whose bytes repeat at other distances than their length must not pass for those of another copybook.
func TestRightLengthsAreNotDoubted(t *testing.T) {
	const length = 60
	described := by(t, "05 A PIC X(60).")
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		entry := []int{2, 3, 5, 12, 20, 30, 60}[random.IntN(7)]
		shapes := make([]string, 1+random.IntN(7)) // of the record types, which take turns or come by chance
		for at := range shapes {
			for len(shapes[at]) < entry {
				shapes[at] += strings.Repeat(string("a1 "[random.IntN(3)]), 1+random.IntN(8))
			}
		}
		var file strings.Builder
		for at := range 20 + random.IntN(100) {
			shape := shapes[(at+int(seed%2)*random.IntN(9))%len(shapes)]
			file.WriteString(ebcdic(strings.Repeat(shape[:entry], length/entry)))
		}
		if got := formattest.Outcome(t, "a", described, file.String()); strings.HasPrefix(got, "refused") {
			t.Errorf("seed %d: %s", seed, got)
		}
	}
}

func TestAFileOfManyReads(t *testing.T) {
	extract := testmainframe.New(9000)
	for format, file := range map[string][]byte{"variable": extract.Variable(), "blocked": extract.Blocked()} {
		got := formattest.Convert(t, "a", by(t, testmainframe.Copybook(), testmainframe.Schema(), "record-format: "+format), string(file))
		rows := strings.Count(got.CSV, "\n") - 1
		if rows != extract.Customers+extract.Sales || strings.Count(got.CSV, "QUANTITY") != extract.Items || len(got.Bad) > 0 {
			t.Errorf("%s: got %d rows, %v %s", format, rows, got.Bad, got.Refusal)
		}
	}
}
