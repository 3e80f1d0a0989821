package table_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// byType completes options for a table of each of the test extract's record types.
func byType(t *testing.T, options table.Options) table.Options {
	options.Copybook = filepath.Join(t.TempDir(), "extract.cpy")
	testtool.WriteFile(t, options.Copybook, testmainframe.Copybook())
	options.RecordFormat = "variable"
	options.TablePerType = true
	return options
}

func extract(customers int) string { return string(testmainframe.New(customers).Variable()) }

// countsByType counts the rows in the data files of the customers and of the sales.
func (f *fixture) countsByType() string {
	counts := map[string]int{}
	for _, path := range f.paths() {
		if filepath.Ext(path) == ".jsonl" {
			name, _, _ := strings.Cut(path, "/")
			counts[name] += strings.Count(testtool.ReadFile(f.t, filepath.Join(f.options.Into, path)), "\n")
		}
	}
	return fmt.Sprint(counts["customers"], counts["sales"])
}

func TestEachTypeGetsItsTableFromOneReading(t *testing.T) {
	keys := strings.Replace(testmainframe.Schema(), "where: IS-SALE", "where: IS-SALE, partition-by: REGION", 1)
	f := open(t, keys, byType(t, table.Options{Format: "parquet"}))
	e := testmainframe.New(9000)
	file := source("/a.dat", string(e.Variable()))
	readings := 0
	openFile := file.Open
	file.Open = func() (io.ReadCloser, error) {
		readings++
		return openFile()
	}
	equal(t, fmt.Sprint(f.loadSource(file).ByType, readings), "[{customers 9000} {sales 18000}] 1")
	equal(t, f.loadSource(file).Repeated, true)
	equal(t, tabletest.DuckDB(t, f.options.Into, `SELECT count(*), sum(AMOUNT), sum(len(ITEMS)), max(ITEMS[5].QUANTITY), max(FULL_NAME)
		FROM 'sales/*/*.parquet' JOIN 'customers/*.parquet' USING (CUSTOMER_ID, REGION)`), fmt.Sprintf("18000|%s|%d|5|Société 999", e.Amount(), e.Items))
}

func TestAFileThatIsRefusedAtItsEndReachesNoTable(t *testing.T) {
	f := open(t, testmainframe.Schema(), byType(t, table.Options{Format: "jsonl"}))
	e := testmainframe.New(2000)
	e.Records = slices.Delete(e.Records, 5000, 5001)
	_, err := f.Load(t.Context(), source("/a.dat", string(e.Variable())))
	mentions(t, err, "its trailer counts 6000, but it has 5999")
	equal(t, table.IsRefusal(err), true)
	equal(t, f.countsByType(), "0 0")
}

func TestAChangedFileIsReplacedInEveryTable(t *testing.T) {
	f := open(t, testmainframe.Schema(), byType(t, table.Options{Format: "jsonl"}))
	e := testmainframe.New(3)
	e.Records[2][len(e.Records[2])-1] = 0x99 // the sign of a quantity
	keys := strings.Replace(testmainframe.Schema(), "trailer-sum", "#", 1)
	testtool.WriteFile(t, f.options.Schema, keys)
	partial := f.reopen().load("/a.dat", string(e.Variable()))
	mentions(t, errors.New(partial.Shortfall), "1 of 6 rows is bad")
	mentions(t, errors.New(testtool.ReadFile(t, partial.Rejects)), `"line":3`, "ITEMS.QUANTITY")
	equal(t, f.countsByType(), "3 5")

	_, err := f.Load(t.Context(), source("/a.dat", extract(4)))
	mentions(t, err, "it has changed")
	equal(t, f.onChange(table.Changes{Action: "replace"}).load("/a.dat", extract(4)).Replaced, true)
	equal(t, f.countsByType(), "4 8")
}

func TestAFileThatHasLeftIsFollowedByANewOne(t *testing.T) {
	for _, transfer := range []string{"", "transfer"} {
		f := open(t, testmainframe.Schema(), byType(t, table.Options{Format: "jsonl"}))
		for day := range 3 { // the first has no rows
			file := source("/a.dat", extract(day))
			file.Leaving = true
			file.Stamp = fmt.Sprint(day)
			file.TransferID = strings.Repeat(transfer, day+1)
			f.loadSource(file)
			f.loadSource(file) // as after a crash
		}
		equal(t, f.countsByType(), "3 6")
	}
}

func TestTypesInPostgreSQLAreLoadedOnceThoughOneTableFails(t *testing.T) {
	server := tabletest.StartPostgres(t)
	keys := strings.Replace(testmainframe.Schema(), "use: CUSTOMER,", "use: CUSTOMER, key: CUSTOMER_ID,", 1)
	f := open(t, keys, byType(t, table.Options{Into: server.URL, Table: "shop", FilenameColumn: "FileName"}))
	f.load("/a.dat", extract(2))
	server.Query(`ALTER TABLE shop_sales ADD CONSTRAINT few CHECK ("SALE_ID" < 10)`)
	e := testmainframe.New(30)
	file := source("/b.dat", string(e.Variable()))
	file.TransferID = "b"
	_, err := f.Load(t.Context(), file)
	mentions(t, err, "shop_sales", "few", "its records of the type customers are loaded")

	server.Query("ALTER TABLE shop_sales DROP CONSTRAINT few")
	equal(t, f.loadSource(file).Good, 90)
	f.loadSource(file)
	equal(t, server.Query(`SELECT count(*), max("FULL_NAME") FROM shop_customers`), "30|Société 9")
	equal(t, server.Query(`SELECT count(*), sum("AMOUNT"), sum(jsonb_array_length("ITEMS"::jsonb)) FROM shop_sales WHERE "FileName" = '/b.dat'`),
		fmt.Sprintf("60|%s|%d", e.Amount(), e.Items))
}

func TestSettingsForTypesThatCannotWork(t *testing.T) {
	withKey := strings.Replace(testmainframe.Schema(), "use: SALE,", "use: SALE, key: SALE_ID,", 1)
	oneTable := byType(t, table.Options{Into: "a.db"})
	oneTable.TablePerType = false
	for _, c := range []struct {
		keys    string
		options table.Options
		want    string
	}{
		{withKey, oneTable, "need table-per-type"},
		{withKey, byType(t, table.Options{}), "record type sales: key: it needs a table in SQLite or PostgreSQL"},
		{testmainframe.Schema(), byType(t, table.Options{PartitionBy: "AMOUNT"}), "record type customers: "},
		{testmainframe.Schema(), byType(t, table.Options{SourceFormat: "csv"}), "does not describe CSV files"},
		{"", table.Options{TablePerType: true}, "it needs a schema with record-types"},
	} {
		options, dir := withFiles(t, c.keys, c.options)
		_, err := table.Check(options, dir, table.Changes{})
		mentions(t, err, c.want)
	}
}

func TestAFolderHoldsOneTableOrOneForEachType(t *testing.T) {
	for isPerType, want := range map[bool]string{true: "add table-per-type", false: "is one table already"} {
		options := byType(t, table.Options{Format: "jsonl"})
		options.TablePerType = isPerType
		f := open(t, testmainframe.Schema(), options)
		f.load("/a.dat", extract(2))
		f.options.TablePerType = !isPerType
		_, err := table.Check(f.options, t.TempDir(), table.Changes{})
		mentions(t, err, want)
	}
}
