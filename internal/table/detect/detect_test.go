package detect

import (
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func file(name, content string) File {
	return File{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }}
}

func detected(t *testing.T, draft *schema.Schema, files ...File) string {
	t.Helper()
	found, err := Schema(draft, "", files)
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
		"12,50|3,10":                        "string}  # kept as text; if the comma",
		"0012{|0034J":                       "zoned, scale: 0}  # the data does not show",
		"Y|n":                               "boolean}",
		"F|F":                               "string}\n",
		"0|1":                               "integer}",
		"2004-09-28|2005-01-02":             "date}",
		"20040928":                          "date, format: yyyyMMdd}",
		"20041328":                          "integer}",
		"2004-09-28 13:45:00|2004-09-28":    "timestamp}",
		"01/02/2024|28/02/2024":             "date, format: dd/MM/yyyy}",
		"01/02/2024|02/28/2024":             "date, format: MM/dd/yyyy}",
		"28-Sep-2004":                       "date, format: dd-MMM-yyyy}",
		"28.09.2004 13:45|01.01.2005 00:00": `timestamp, format: "dd.MM.yyyy HH:mm"}`,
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
