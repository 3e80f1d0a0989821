package registry_test

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

// FuzzText checks that any text gives rows or a refusal, and never a panic or another error.
func FuzzText(f *testing.F) {
	const columns = "columns: [{name: a, start: 1, width: 2}, {name: n, start: 3, width: 3, type: zoned}, {name: d, start: 6, width: 10, type: date}]\n"
	schemas := []string{
		"",
		"header-rows: 0\nescape: backslash\nwhere: {field: 2, is: D}\n",
		"delimiter: '||'\ntrailer-rows: 2\ntrailer-count: {field: 3}\nskip-rows: 1\n",
		columns + "header-rows: 2\nfiller: true\n",
		columns + "encoding: Shift_JIS\nunits: bytes\ntrailer-rows: 1\ntrailer-sum: {of: n, start: 0, width: 4}\n",
		columns + "encoding: IBM037\nrecord-length: 16\nwhere: {column: a, is: D}\n",
		columns + "record-length: 17\n",
	}
	for i := range schemas {
		f.Add(uint8(i), "a,b\r\n\"x\n\"\"\",D\\,\r\n1||2\n")
		f.Add(uint8(i), "\fé1123 15 Mar 24\n\n 東12}2024-03-15\n0001")
	}
	f.Fuzz(func(t *testing.T, choice uint8, content string) {
		formattest.Outcome(t, "a", schemas[int(choice)%len(schemas)], content)
		formattest.Outcome(t, "a.csv", schemas[int(choice)%3], content)
	})
}
