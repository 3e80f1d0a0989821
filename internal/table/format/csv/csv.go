// Package csv reads and writes text with delimiters between its values.
//
// To read a file, sniff finds its dialect and its header from its first rows, the cutter
// finds where rows end, and the parser splits them into values.
package csv

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Format reads any dialect, and writes that of RFC 4180 with LF for line ends.
var Format = &format.Format{
	Name:           "csv",
	Title:          "CSV",
	Open:           open,
	Extensions:     []string{".csv", ".tsv", ".psv"},
	Suits:          describesCSV,
	NewCodec:       newCodec,
	GuardsFormulas: true,
}

func describesCSV(s *schema.Schema) bool {
	return len(s.InRows()) > 0 || s.Delimiter != "" || s.Quote != "" || s.Escape != ""
}
