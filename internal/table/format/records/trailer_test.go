package records_test

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
)

func TestFixedWidthTrailersAndRecordTypes(t *testing.T) {
	const (
		columns = "columns: [{name: amount, start: 1, width: 4, type: decimal, scale: 2}]\n"
		trailer = "skip-rows: 1\ntrailer-rows: 1\n" + columns
		count   = "trailer-count: {start: 1, width: 2}\n"
		sum     = "trailer-sum: {of: amount, start: 3, width: 6}\n"
		details = "where: {start: 0, width: 1, is: D}\n"
		body    = "H20260131\nD1250\nD075-\nD\n"
		loaded  = `{"amount":12.50} {"amount":-0.75} {"amount":null}`
	)
	formattest.Check(t, "a.txt", map[string]formattest.Example{
		"agrees":             {trailer + count + sum, body + "T03001175\n\n\x1a", loaded},
		"without a line end": {trailer + count, body + "T03", loaded},
		"no rows":            {trailer + count + sum, "H\nT00000000\n", ""},
		"a row is missing":   {trailer + count, body + "T04\n", "refused: its trailer counts 4, but it has 3;…"},
		"a sum is off":       {trailer + sum, body + "T03001176\n", `refused: its trailer gives 11.76 as the sum of "amount", but the rows add up to 11.75`},
		"a bad row counts":   {trailer + count, "H\nDxxxx\nT01\n", `bad 2: "xxxx" is not a decimal number`},
		"cut off":            {trailer + count, body, "refused: its trailer-count on line 4: there is no number"},
		"empty":              {trailer, "", "refused: it ends before its trailer…"},
		"a row comes last":   {trailer + details, body, "refused: line 4 should start the trailer…"},
		"other types":        {trailer + details + count, body + "Note to us all\nT03\n", loaded + " note: passed over 1 record that …"},
		"counted with them":  {trailer + details + "trailer-count: {of: body, start: 1, width: 2}", body + "N\nT04\n", loaded + " note: …"},
		"counted with all":   {trailer + details + "trailer-count: {of: file, start: 1, width: 2}", body + "N\nT06\n", loaded + " note: …"},
		"several rows":       {"skip-rows: 1\ntrailer-rows: 3\ntrailer-count: {row: 2, start: 0, width: 1}\n" + columns, body + "--\n3\nEND\n", loaded},
		"by a column":        {"where: {column: k, is: [A, B]}\ncolumns: [{name: k, start: 0, width: 2}]", "A\nC\nC\nC\n B\n", `{"k":"A"} {"k":"B"} note: passed over 3 records …`},
		"a field":            {"where: {field: 1, is: D}\n" + columns, body, "refused: where: a fixed-width file has no fields…"},
		"a blank last":       {"record-length: 5\ntrailer-rows: 1\n" + columns, "D1250T0001     ", "refused: its last record is blank…"},
		"past many reads":    {trailer + details + count, body + strings.Repeat(strings.Repeat("N", records.ReadSize/10)+"\n", 30) + "T03\n", loaded + " note: passed over 30 records …"},
		"packed": {
			"encoding: 037\nrecord-length: 3\ntrailer-rows: 1\ntrailer-sum: {of: n, start: 0, width: 3}\ncolumns: [{name: n, start: 0, width: 2, type: packed, scale: 1, null-if: FF}]",
			"\x99\x9c\x40" + "\xff\xff\x40" + "\x00\x2c\x40" + "\x01\x00\x1c", `{"n":99.9} {"n":null} {"n":0.2}`,
		},
	})
}

func TestCSVTrailersAndRecordTypes(t *testing.T) {
	const schema = "trailer-rows: 1\ntrailer-count: {field: 2}\ntrailer-sum: {of: n, field: 3}\ncolumns: [{name: kind}, {name: n, type: integer}]\n"
	const large = "D,9223372036854775807\n"
	formattest.Check(t, "a.csv", map[string]formattest.Example{
		"past 64 bits": {schema, "kind,n\n" + large + large + "T,2,18446744073709551614\n", `{"kind":"D","n":9223372036854775807} {"kind":"D","n":9223372036854775807}`},
		"off":          {schema, "kind,n\nD,1\nT,1,2\n", "refused: its trailer gives 2 …"},
		"picked":       {schema + "header-rows: 0\nwhere: {column: kind, is: D}", "H,a,b,c\nD,5\nT,1,5\n", `{"kind":"D","n":5} note: passed over 1 record …`},
		"a first row":  {"header-rows: 0\ntrailer-rows: 1", "1,2\nT\n", `{"column1":"1","column2":"2"}`},
		"text to add":  {"trailer-rows: 1\ntrailer-sum: {of: n, field: 2}", "n\n1\nT\n", `refused: trailer-sum: the column "n" needs the type …`},
		"a position":   {"trailer-rows: 1\ntrailer-count: {start: 0, width: 1}", "n\n1\n1\n", "refused: trailer-count: a CSV file has no fixed positions…"},
	})
}

func TestRecordThatLostItsTypeIsBad(t *testing.T) {
	const columns = "columns: [{name: id, start: 0, width: 2}, {name: kind, start: 2, width: 1}]\n"
	const where = "where: {column: kind, is: D}\n"
	formattest.Check(t, "a.txt", map[string]formattest.Example{
		"cut off":            {where + columns, "01D\n0", `{"id":"01","kind":"D"} bad 2: the file ends within…`},
		"of a fixed length":  {where + columns + "record-length: 5", "01D  02X", `{"id":"01","kind":"D"} bad 2: the file ends within…`},
		"short but finished": {"where: {start: 0, width: 1, is: '0'}\n" + columns, "01D\nT", `{"id":"01","kind":"D"} note: passed over 1 record…`},
	})
	formattest.Check(t, "a.csv", map[string]formattest.Example{
		"a field short":   {where, "id,kind\n1,D\n2\n", `{"id":"1","kind":"D"} bad 3: the header has 2 fields…`},
		"a short trailer": {where + "trailer-rows: 1", "id,kind\n1,D\nT\n", `{"id":"1","kind":"D"}`},
	})
}
