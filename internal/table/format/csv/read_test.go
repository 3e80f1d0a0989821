package csv_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
)

func TestCSVDialectsAndHeaders(t *testing.T) {
	const noHeader = "header-rows: 0\n"
	formattest.Check(t, "a.csv", map[string]formattest.Example{
		"line ends in quotes":   {"", "a,b\r\n\"x\r\ny\",\"\r\"\r\n", `{"a":"x\u000d\u000ay","b":"\u000d"}`},
		"empty text and null":   {"columns: [{name: n, type: integer}]", "a,b,n\n\"\",,\"\"\n", `{"a":"","b":null,"n":null}`},
		"empty text as null":    {"columns: [{name: a, null-if: ''}]", "a,b\n\"\",x\n", `{"a":null,"b":"x"}`},
		"every field in quotes": {"", "\"a\",\"b\"\n\"x\",\"\"\n", `{"a":"x","b":""} note: it quotes every field, … null-if: ''…`},
		"no header":             {noHeader, "1,x\n2,\n", `{"column1":"1","column2":"x"} {"column1":"2","column2":null}`},
		"columns by order":      {noHeader + "columns: [{name: n, type: integer}, {name: c, field: 3}, {name: d}]", "01,x,y,z", `{"n":1,"c":"y","d":"z"}`},
		"a field too many":      {noHeader + "columns: [{name: a}]\ndelimiter: ','", "1\n2,x\n", `{"a":"1"} bad 2: the columns take 1 fields, but this row has 2; add columns, or set filler: true…`},
		"filler":                {noHeader + "filler: true\ncolumns: [{name: a}]", "1,x\n2,y\n", `{"a":"1"} {"a":"2"}`},
		"values for a header":   {"", "1,Ada\n2,Bo\n", `refused: line 1 should be its header, but "1" looks like a value; … header-rows: 0…`},
		"an only row":           {"", "Ada,2024-03-15\n", `refused: … header-rows: 0…`},
		"years for names":       {"", "land,2023,2024\nNO,1,2\n", `{"land":"NO","2023":"1","2024":"2"} note: … header-rows: 0…`},
		"days for names":        {"", "land,2024-03-15\nNO,1\n", `{"land":"NO","2024-03-15":"1"}`},
		"numbers, as stated":    {"header-rows: 1", "0,1\n2,3\n", `{"0":"2","1":"3"}`},
		"rows like such names":  {"header-rows: 1", "0,1\n0,1\n1,0\n", `{"0":"0","1":"1"} {"0":"1","1":"0"} note: took 1 line like the header for rows…`},
		"a name twice":          {"", "a,a,a_2,a\n1,2,3,4\n", `{"a":"1","a_3":"2","a_2":"3","a_4":"4"}`},
		"an index column":       {"", ",a,b\nx,y,z\np,q,r\n", `{"column1":"x","a":"y","b":"z"} {"column1":"p","a":"q","b":"r"}`},
		"renamed":               {"columns: [{name: id, from-header: Kunde Nr, type: integer}, {name: b, field: 3}]", "KUNDE NR,a,a\n07,x,y\n", `{"id":7,"a":"x","b":"y"}`},
		"one field for two":     {"columns: [{name: a}, {name: b, field: 1}]", "a\nx\n", `refused: the schema's columns "a" and "b" are both its field 1`},
		"a title with commas":   {"", "Details,,,Values,\nid,a,b,c,d\n1,2,3,4,5\n", `refused: line 2 looks more like its header … skip-rows: 1,…`},
		"names below details":   {"columns: [{name: id}]", "by,me\n\nid,a\n1,2\n", `refused: line 3 looks more like its header … skip-rows: 2,…`},
		"one column, no title":  {"", "name\nSmith,John\nDoe,Jane\n", `refused: … header-rows: 1`},
		"units":                 {"", "a,n\n,kg\nx,1\nx,2\n", `refused: line 2 has "kg" above a column of numbers; … header-rows: 2,…`},
		"units under a type":    {"columns: [{name: n, type: integer}]", "a,n\n,kg\nx,1\nx,2\n", `bad 2: … note: line 2 has "kg" …`},
		"a missing number":      {"", "a,n\nx,N/A\ny,1\nz,2\n", `{"a":"x","n":"N/A"} {"a":"y","n":"1"} {"a":"z","n":"2"}`},
		"text for a header":     {"", "Ada,Oslo\nBo,Riga\nCy,Oslo\n", `refused: line 1 should be its header, but "Oslo" looks like a value; …`},
		"text, joined":          {"", "a,b\nx,y\n\ufeffa,b\n", `{"a":"x","b":"y"} note: passed over 1 line on which the header comes again`},
		"joined, no header":     {noHeader, "\ufeffx,1\n\ufeff\"y\",2\n", `{"column1":"x","column2":"1"} {"column1":"y","column2":"2"}`},
		"joined in other order": {"", "a,b\n1,x\nb,a\ny,2\n", `refused: line 3 has the header's names in another order, …`},
		"one column, blanks":    {"", "a\n1\n\n2\n\n", `{"a":"1"} {"a":"2"} note: passed over 1 blank line between its rows, …`},
		"skipped blanks":        {noHeader + "skip-rows: 2\ndelimiter: ','\ncolumns: [{name: a}]", "\n,\nx\n", `{"a":"x"}`},
		"a total":               {"", "a,n\nx,1\nTotal,1\n", `refused: its last line, "Total,1", may be no row; … trailer-rows: 1,…`},
		"no total, as stated":   {"trailer-rows: 0", "a,n\nTotal,1\n", `{"a":"Total","n":"1"}`},
		"a total that is bad":   {"columns: [{name: a, type: integer}]", "a,n\n1,1\nTotal,1\n", `{"a":1,"n":"1"} bad 3: …`},
		"a name like a total":   {"", "a,n\nTotal Oil,1\n", `{"a":"Total Oil","n":"1"} note: its last line, … was taken for a row; …`},
		"files joined":          {"", "a,b\n1,2\n\ufeffa,b\n3,4\n", `{"a":"1","b":"2"} {"a":"3","b":"4"} note: passed over 1 line on which the header comes again`},
		"one column, joined":    {"", "a\nx\na\n", `{"a":"x"} {"a":"a"} note: took 1 line like the header for rows…`},
		"bare delimiters":       {"", "a,b\n1,2\n,\n", `{"a":"1","b":"2"} note: passed over 1 line of nothing but delimiters`},
		"tildes":                {"", "a~b\n1~x,y\n", `{"a":"1","b":"x,y"} note: took "~" for the delimiter…`},
		"two bars":              {"", "a||b||c\n1||||3\n", `{"a":"1","b":null,"c":"3"} note: took "||" for the delimiter…`},
		"tildes in values":      {"", "a,b\n~1,~2\n~3,4\n", `{"a":"~1","b":"~2"} {"a":"~3","b":"4"}`},
		"a control character":   {`delimiter: '\x01'`, "a\x01b\n1\x012\n", `{"a":"1","b":"2"}`},
		"single quotes":         {`quote: "'"`, "a,b\n'x,''y',\"z\n", `{"a":"x,'y","b":"\"z"}`},
		"backslashes":           {"escape: backslash", "a,b,c\nx\\,y\\\nz\\t\\\\,\\N,\"5\\\" C:\\dir\"\n", `{"a":"x,y\u000az\u0009\\","b":null,"c":"5\" C:\\dir"}`},
		"backslashes, unstated": {"", "a,b\n1,\"5\\\" pipe\"\n", `bad 2: text follows a closing quote; … escape: backslash`},
		"rows in a quote":       {"", "a\tb\n1\t\"tap\n2\tnut\n3\t5\"\n", `refused: a quote joins lines 2 to 4 into one row, … quote: none…`},
		"the same with commas":  {"", "a,b\n1,\"tap\n2,5\"\n", `{"a":"1","b":"tap\u000a2,5"} note: a quote joins lines 2 to 3 …`},
		"the quote, as stated":  {`quote: '"'`, "a\tb\n1\t\"tap\n2\t5\"\n", `{"a":"1","b":"tap\u000a2\u00095"}`},
		"two lines in a TSV":    {"", "a\tb\n1\t\"x\ny\"\n2\n", `{"a":"1","b":"x\u000ay"} bad 4: the header has 2 fields, but this row has 1`},
		"zoned in EBCDIC":       {"encoding: 037\ncolumns: [{name: a, type: zoned}]", "\x81\x15\xf1\xf2\xa3\x15", `{"a":123}`},
	})
}

func TestAnyTextComesBackFromAnyDialect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{",", "\t", "||", "¦", " "}).Draw(t, "delimiter")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		escapes := rapid.Bool().Draw(t, "escapes")
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aé \t\r\n\"\\,|¦N")), 0, 6, -1)
		schema := fmt.Sprintf("header-rows: 1\nquote: '\"'\ndelimiter: %q\n", delimiter)
		quoted := strings.NewReplacer(`"`, `""`)
		if escapes {
			schema += "escape: backslash"
			quoted = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\r", `\r`)
		}
		content := "a" + delimiter + "b"
		var want []string
		for range rapid.IntRange(1, 9).Draw(t, "rows") {
			a := text.Draw(t, "a")
			b := text.Draw(t, "b")
			content += lineEnd + `"` + quoted.Replace(a) + `"` + delimiter + `"` + quoted.Replace(b) + `"`
			want = append(want, fmt.Sprintf(`{"a":%s,"b":%s}`, formattest.JSONText(a), formattest.JSONText(b)))
		}
		if got := formattest.Outcome(t, "a.csv", schema, content); got != strings.Join(want, " ") {
			t.Fatalf("%q gives\n%s\nwant\n%s", content, got, want)
		}
	})
}

func TestRowsAcrossTheEndsOfReads(t *testing.T) {
	const row = "\"x\r\n\"\"y\",z\r\n"
	for padding := records.ReadSize - len(row) - 8; padding < records.ReadSize; padding++ {
		content := "a,b\r\np," + strings.Repeat(" ", padding) + "\r\n" + row + "short\r\n"
		got := formattest.Outcome(t, "a.csv", "", content)
		if want := ` {"a":"x\u000d\u000a\"y","b":"z"} bad 5: the header has 2 fields, but this row has 1`; !strings.HasSuffix(got, want) {
			t.Fatalf("after %d blanks: %s", padding, got[max(0, len(got)-200):])
		}
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const clean = "id,name\n007,\"a, b\"\n2,\n"
	for name, content := range map[string]string{
		"clean":               clean,
		"BOM and CRLF":        "\ufeffid,name\r\n007,\"a, b\"\r\n2,\r\n\x1a",
		"CR":                  "id,name\r007,\"a, b\"\r2,\r",
		"semicolons":          "id;name\n007;a, b\n2;\n",
		"blanks after commas": "id, name\n007, \"a, b\"\n2, \n",
		"tabs":                "id\tname\n007\ta, b\n2\t\n",
		"sep line":            "sep=;\r\nid;name\n007;a, b\n2;\n",
		"empty rows":          "\n,\n id , name\n\n007,\"a, b\"\n,\n2,\n\n",
		"trailing delimiter":  "id,name,\n007,\"a, b\",\n2,,\n",
		"title":               "Sales report\n\nid;name\n007;a, b\n2;\n",
		"padded title":        "Sales report,\n,\n" + clean,
	} {
		got := formattest.Convert(t, "a.CSV", "", content)
		wantsNote := strings.Contains(name, "title") || name == "empty rows"
		if got.CSV != clean || got.Bad != nil || (len(got.Notes) > 0) != wantsNote {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestZonedDecimalsOnEveryNationalPage(t *testing.T) {
	for _, page := range []int{37, 273, 277, 278, 280, 284, 285, 297, 500, 870, 871, 1025, 1026, 1141, 1149} {
		schema := fmt.Sprintf("encoding: IBM%d\nheader-rows: 0\ndelimiter: ','\ncolumns: [{name: n, type: zoned}]", page)
		formattest.Check(t, "a.csv", map[string]formattest.Example{
			fmt.Sprint(page): {schema, "\xf1\xc0\x15\xf1\xd0\x15\xf1\xd2\x15", `{"n":10} {"n":-10} {"n":-12}`},
		})
	}
}
