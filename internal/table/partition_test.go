package table_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func (f *fixture) folders() string {
	var folders []string
	for _, file := range f.paths() {
		folders = append(folders, path.Dir(file))
	}
	return strings.Join(folders, " ")
}

func TestHivePartitionsReadBack(t *testing.T) {
	t.Parallel()
	values := []string{"N/A", "N%2FA", "N_A", "ny", "NY", "Ny", "", "NULL", "__HIVE_DEFAULT_PARTITION__", "..", "a=b c", "É", "é", "e\u0301", `c:\*?"<>|`, "a\nb "}
	content := "id,v\n"
	want := []string{}
	for id, value := range values {
		content += fmt.Sprintf("%d,\"%s\"\n", id, strings.ReplaceAll(value, `"`, `""`))
		want = append(want, value)
	}
	want[6] = "<null>"
	for _, format := range []string{"parquet", "csv"} {
		f := open(t, "columns: [{name: id, type: integer}, {name: v, null-if: ''}]", table.Options{Format: format, PartitionBy: "v"})
		f.load("/a.csv", content)
		equal(t, f.query("SELECT v FROM t ORDER BY id"), lines(want...))
		equal(t, f.folders(), "v=%4E%79 v=%4EULL v=%5F_HIVE_DEFAULT_PARTITION__ v=%6E%79 v=%C3%89 v=%C3%A9 v=.%2E v=N%252FA v=N%2FA v=NY v=N_A "+
			"v=__HIVE_DEFAULT_PARTITION__ v=a%0Ab%20 v=a%3Db c v=c%3A%5C%2A%3F%22%3C%3E%7C v=e\u0301")
	}
}

func TestEmptyTextNamesNoParquetPartition(t *testing.T) {
	t.Parallel()
	f := open(t, "", table.Options{Format: "parquet", PartitionBy: "v"})
	equal(t, strings.Contains(f.load("/a.csv", "id,v\n1,a\n2,\n3,\"\"\n").FirstBad, "null-if"), true)
	equal(t, f.query("SELECT id, v FROM t ORDER BY id"), "1|a\n2|<null>")
}

func TestPartitionNamesLastAcrossRuns(t *testing.T) {
	t.Parallel()
	f := open(t, idAndText, table.Options{PartitionBy: "text"})
	f.load("/a", "01ny\n")
	f.reopen().load("/b", "02NY\n03ny\n")
	equal(t, f.folders(), "text=%4E%59 text=ny text=ny")
}

func TestOverlongPartitionIsRefused(t *testing.T) {
	t.Parallel()
	f := open(t, "", table.Options{PartitionBy: "v"})
	f.refuses("/a.csv", "v\nfine\n"+strings.Repeat("x", 300)+"\n", `a value of "v" is too long`)
	f.refuses("/a.csv", "v\nfine\n"+strings.Repeat("/", 100)+"\n", `a value of "v" is too long`)
	f.load("/a.csv", "v\n"+strings.Repeat("x", 253)+"\n")
}

func TestDateLayout(t *testing.T) {
	t.Parallel()
	f := open(t, "columns: [{name: day, type: timestamp}]", table.Options{Format: "parquet", PartitionBy: "day", PartitionLayout: "date"})
	f.load("/a.csv", "id,day\n1,2004-09-28 01:00\n2,1969-12-31 23:00\n3,\n4,2004-09-28 02:00\n")
	equal(t, f.folders(), "0000/00/00 1969/12/31 2004/09/28")
	equal(t, f.query("SELECT id, day FROM '2004/*/*/*.parquet'"), "1|2004-09-28 01:00:00\n4|2004-09-28 02:00:00")
}

func TestFileNameAsPartition(t *testing.T) {
	t.Parallel()
	f := open(t, idAndText, table.Options{Format: "parquet", FilenameColumn: "FileName", PartitionBy: "FileName"})
	f.load("/in/a.txt", "01\n")
	f.load(`C:\b`, "02\n")
	equal(t, f.folders(), "FileName=%2Fin%2Fa.txt FileName=C%3A%5Cb")
	equal(t, f.query("SELECT id, FileName FROM t ORDER BY id"), "1|/in/a.txt\n2|C:\\b")
}

func TestFlatLayoutKeepsOneFileAValue(t *testing.T) {
	t.Parallel()
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			f := open(t, idAndText, table.Options{Into: "customers", Format: format, PartitionBy: "text", PartitionLayout: "flat"}).onChange(table.Changes{Action: "replace"})
			names := func() string { return strings.ReplaceAll(strings.Join(f.paths(), " "), "."+format, "") }
			const all = "SELECT string_agg(id || coalesce(text, ''), ' ' ORDER BY id) FROM t"
			f.load("/a", "01NY\n02\n03CA\n04NY\n")
			f.load("/b", "05NY\n06_EMPTY_\n07CA\n")
			f.load("/c", "08NY\n")
			equal(t, names(), "customers=%5FEMPTY_ customers=CA customers=NY customers=_EMPTY_")
			equal(t, f.readable().query(all), "1NY 2 3CA 4NY 5NY 6_EMPTY_ 7CA 8NY")

			f.load("/b", "09NY\n10TX\n")
			f.load("/a", "")
			equal(t, names(), "customers=NY customers=TX")
			equal(t, f.readable().query(all), "8NY 9NY 10TX")
		})
	}
}

func TestFlatFilesThatOthersTouch(t *testing.T) {
	t.Parallel()
	f := open(t, idAndText, table.Options{PartitionBy: "text", PartitionLayout: "flat"})
	file := filepath.Join(f.options.Into, "out=NY.csv")
	f.load("/a", "01NY\n")
	must(t, os.Remove(file))
	f.load("/b", "02NY\n")
	equal(t, f.text(), "id,text\n2,NY\n")
	testtool.WriteFile(t, file, "edited")
	f.refuses("/c", "03NY\n", "changed by something else")
	testtool.WriteFile(t, filepath.Join(f.options.Into, "out=CA.csv"), "foreign")
	f.refuses("/c", "03CA\n", "changed by something else")
}

func TestPartitionsKeepOrderAcrossBatches(t *testing.T) {
	t.Parallel()
	var content strings.Builder
	for id := range 30_000 {
		fmt.Fprintf(&content, "%6d%d%20d%400s\n", id, id%3, id, "")
	}
	f := open(t, "columns: [{name: id, start: 0, width: 6, type: integer}, {name: p, start: 6, width: 1}, {name: wide, start: 7, width: 20, type: decimal}]",
		table.Options{Format: "parquet", PartitionBy: "p"})
	f.load("/a", content.String())
	equal(t, len(f.paths()), 3)
	equal(t, f.query("SELECT count(*) FROM read_parquet('*/*', file_row_number = true) WHERE id = 3 * file_row_number + p AND wide = id"), "30000")
}
