//go:build linux

package model_test

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"
)

func (s setup) landsRows() bool { return s.receiver["table"].Kind != 0 }

// asRows makes a row of the example's schema of each line. It has its version as id, and
// the last line's is of the state "ZZ".
func asRows(content string) string {
	var rows strings.Builder
	fmt.Fprintf(&rows, "%-*s\n", lineLength, "ID")
	for line := range strings.Lines(content) {
		words := strings.Fields(line)
		state := "NY"
		if words[2] == "end" {
			state = "ZZ"
		}
		fmt.Fprintf(&rows, "%-*s\n", lineLength, fmt.Sprintf("%6s%-16s%s 0000100 20260131", words[1], "customer", state))
	}
	return rows.String()
}

// loaded counts each version's last rows in the table.
func (w *world) loaded() map[int]int {
	counts := map[int]int{}
	for _, path := range filesUnder(w.path("target", "inbox", "state=ZZ"), false) {
		rows, err := parquet.ReadFile[struct {
			ID int64 `parquet:"id,optional"`
		}](path)
		w.must(err)
		for _, row := range rows {
			counts[int(row.ID)]++
		}
	}
	return counts
}
