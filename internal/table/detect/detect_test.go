package detect

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func file(name, content string) File {
	return File{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }}
}

func detected(t *testing.T, draft *schema.Schema, files ...File) string {
	t.Helper()
	found, err := Schema(draft, nil, files)
	if err != nil {
		return err.Error()
	}
	return found.String()
}

func TestTypes(t *testing.T) {
	for values, want := range map[string]string{
		"9|-12|0":                           "integer}",
		"009|012|000":                       "string}  # leading zeros",
		"0012-|0340+":                       "integer}",
		"12345678901234567890":              "string}  # too long",
		"012.50|-1.125":                     "decimal, scale: 3}",
		"12.5|12":                           "float}  # only some values have a point",
		"12.50|01250":                       "string}  # only some values have a point",
		"1.5e3|2":                           "float}",
		"12E3|14E5":                         "string}\n",
		"12,50|3,10":                        "decimal, scale: 2}",
		"1,250|3,100":                       "string}  # kept as text; if the comma",
		"01.02.2024|03.04.2024":             "date}",
		"0012{|0034J":                       "zoned, scale: 0}  # the data does not show",
		"$12.50|$-3":                        "string}  # numbers with a unit",
		"Y|n":                               "boolean}",
		"F|F":                               "string}\n",
		"0|1":                               "integer}",
		"2004-09-28|2005-01-02":             "date}",
		"20040928":                          "date, format: yyyyMMdd}",
		"20041328":                          "integer}",
		"2004-09-28 13:45:00|2004-09-28":    "timestamp}",
		"01/02/2024|28/02/2024":             "date, format: dd/MM/yyyy}",
		"01/02/2024|02/28/2024":             "date, format: MM/dd/yyyy}",
		"28-Sep-2004":                       "date}",
		"28.09.2004 13:45|01.01.2005 00:00": "timestamp}",
		"01/02/2024|03/04/2024":             `string}  # ambiguous: "01/02/2024" can be read two ways, so it is kept as text; set type: date, and format: dd/MM/yyyy or MM/dd/yyyy`,
		"":                                  "string}  # blank",
	} {
		draft := schema.New()
		draft.Columns = []schema.Column{{Name: "x", Width: 1}, {Name: "v", Start: 1, Width: 30}}
		got := detected(t, draft, file("a", "x"+strings.ReplaceAll(values, "|", "\nx")+"\n"))
		if !strings.Contains(got, "width: 30, type: "+want) {
			t.Errorf("%s gives\n%swant %s", values, got, want)
		}
	}
}

func TestGutters(t *testing.T) {
	const report = `id  home city    amount seen
  1 New York      12.50 2004-09-28 13:45:00
 22 Zürich      1200.00 2004-09-29 01:00:00
333 Los Angeles    7.25 2004-09-30 23:59:59
`
	const columns = `columns:
  - {name: id, start: 0, width: 4, type: integer}
  - {name: "home city", start: 4, width: 12, type: string}
  - {name: amount, start: 16, width: 8, type: decimal, scale: 2}
  - {name: seen, start: 24, width: 19, type: timestamp}
`
	if got := detected(t, schema.New(), file("a", report)); got != "header-rows: 1\n"+columns {
		t.Errorf("got\n%s", got)
	}
	_, body, _ := strings.Cut(report, "\n")
	want := strings.NewReplacer("id,", "column1,", `"home city"`, "column2", "amount", "column3", "seen", "column4").Replace(columns)
	if got := detected(t, schema.New(), file("a", body)); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestColumnsThatTouchAreRemarkedOn(t *testing.T) {
	const report = "ID    NAME     DUE\n000001Anchor   125\n000002Bracket  990\n"
	if got := detected(t, schema.New(), file("a", report)); strings.Count(got, "split the column") != 1 {
		t.Errorf("got\n%s", got)
	}
}

func TestWritesTheKeysThatAFileNeeds(t *testing.T) {
	for _, c := range []struct {
		name, content string
		widths        []int
		want          string
	}{
		{"a.txt", "H20260131\nD1001001250\nD1002000750\nT0002002000\n", []int{1, 4, 6}, "skip-rows: 1\ntrailer-rows: 1"},
		{"a.txt", "D1001001250\nD1002000750\nT0002002000\n", []int{1, 4, 6}, "trailer-rows: 1"},
		{"a.txt", "A001\nB002\nT003\n", []int{4}, ""},
		{"a.txt", "01anna..\n02bert..\n", []int{2, 4}, "filler: true"},
		{"a.txt", "01anna02bert", []int{2, 4}, "record-length: 6"},
		{"a.txt", "1東京  123456\n", []int{1, 8, 6}, "units: bytes"},
		{"a.txt", "1 東京   12\n2 Oslo     34\n", nil, "units: bytes"},
		{"a.txt", "id~name\n1~a\n2~b\n", nil, `delimiter: "~"`},
		{"a.csv", "1;1250,50\n2;3,10\n", nil, "header-rows: 0\ndecimal-mark: \",\""},
		{"a.csv", "Details,,,Values,\nid,a,b,c,d\n1,x,y,2,3\n", nil, "skip-rows: 1"},
		{"a.csv", "id,cost\n,EUR\n1,2.50\n2,3.50\nTotal,6.00\n", nil, "header-rows: 2\ntrailer-rows: 1"},
		{"a.csv", "H,20260131\nD,1,2.5\nD,2,3.5\nT,2\n", nil, "skip-rows: 1\nheader-rows: 0\ntrailer-rows: 1"},
		{"a.csv", "id||name\n1||a|b\n", nil, `delimiter: "||"`},
		{"a.tsv", "1\t\"Deluxe tap\n2\tnut\n3\those 5\"\n", nil, "header-rows: 0\nquote: none"},
		{"a.tsv", "id\tname\n1\t\"Big\" hose\n2\tnut\n", nil, "quote: none"},
		{"a.tsv", "id\tname\n1\t\\N\n", nil, "escape: backslash"},
		{"a.csv", "id,name\n1,\"5\\\" pipe\"\n", nil, "escape: backslash"},
	} {
		draft := schema.New()
		start := 0
		for _, width := range c.widths {
			draft.Columns = append(draft.Columns, schema.Column{Start: start, Width: width})
			start += width
		}
		got := detected(t, draft, file(c.name, c.content))
		keys, _, hasColumns := strings.Cut(regexp.MustCompile(`  #.*`).ReplaceAllString(got, ""), "columns:")
		if !hasColumns || strings.TrimSpace(keys) != c.want {
			t.Errorf("%q gives\n%s\nwant\n%s", c.content, got, c.want)
		}
	}
}

func TestEveryFileIsSampled(t *testing.T) {
	got := detected(t, schema.New(), file("a.csv", "n;price\n1;2\n"), file("empty.csv", ""), file("b.csv", "n;price\nx;2.50\n"))
	if want := "columns:\n  - {name: n, type: string}\n  - {name: price, type: decimal, scale: 2}\n"; got != want {
		t.Errorf("got\n%s", got)
	}
	for want, files := range map[string][]File{
		"no files": nil, "no rows": {file("a", "\n")}, "needs no schema": {file("a.parquet", "")}, "header differs": {file("a.csv", "a\n1"), file("b.csv", "b\n1")},
	} {
		if got := detected(t, schema.New(), files...); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
