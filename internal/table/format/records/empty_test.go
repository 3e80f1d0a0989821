package records_test

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

func TestFileThatGivesNoRows(t *testing.T) {
	const (
		columns  = "columns: [{name: a, start: 0, width: 4}]\n"
		where    = "where: {start: 0, width: 1, is: D}\n" + columns
		allowed  = "allow-empty: true\n"
		trailer  = "trailer-rows: 1\n"
		early    = "refused: it ends before its skip-rows and its header do…allow-empty: true"
		unpicked = "refused: the schema's where picks none of its records…allow-empty: true"
		passed   = "note: passed over 1 record that the schema's where does not pick"
	)
	formattest.Check(t, "a.txt", map[string]formattest.Example{
		"empty":               {"skip-rows: 5\n" + columns, "", ""},
		"blank":               {"skip-rows: 5\n" + columns, "\n \n", ""},
		"only names":          {"header-rows: 1\n" + columns, "a\n", ""},
		"too many skipped":    {"skip-rows: 5\n" + columns, "x\ny\n", early},
		"too long a header":   {"header-rows: 5\n" + columns, "a\nx\n", early},
		"short, as allowed":   {allowed + "skip-rows: 5\n" + columns, "x\n", ""},
		"all skipped":         {"skip-rows: 2\n" + columns, "x\ny\n", "note: it gave no rows, … the 2 lines that it has…"},
		"all header":          {"header-rows: 2\n" + columns, "a\nx\n", "note: it gave no rows…"},
		"all trailer":         {trailer + columns, "x\n", "note: it gave no rows…"},
		"none picked":         {where, "d1\n", unpicked},
		"none, as allowed":    {allowed + where, "d1\n", passed},
		"none, as counted":    {trailer + "trailer-count: {start: 1, width: 1}\n" + where, "N1\nT0\n", passed},
		"counted with others": {trailer + "trailer-count: {of: body, start: 1, width: 1}\n" + where, "d1\nT1\n", unpicked},
	})
	formattest.Check(t, "a.csv", map[string]formattest.Example{
		"empty":             {"skip-rows: 1", "", ""},
		"only names":        {"", "a,b\n", ""},
		"no header is left": {"skip-rows: 2", "a,b\n1,2\n", early},
		"too long a header": {"header-rows: 3", "a,b\n1,2\n", early},
		"all header":        {"header-rows: 2", "a,b\n1,2\n", "note: it gave no rows…"},
		"all trailer":       {trailer, "a,b\n1,2\n", "note: it gave no rows…"},
		"none picked":       {"where: {column: a, is: D}", "a,b\nd,2\n", unpicked},
	})
}
