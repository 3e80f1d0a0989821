// Package export writes a history's entries for spreadsheets.
package export

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/text/formula"
)

type entry = history.Entry

// columns are named as the fields of an event are.
var columns = []struct {
	name  string
	value func(entry) string
}{
	{"time", func(e entry) string { return spell(e.Time) }},
	{"outcome", func(e entry) string { return string(e.Outcome()) }},
	{"event", func(e entry) string { return string(e.Kind) }},
	{"targetName", func(e entry) string { return e.TargetName }},
	{"size", size},
	{"sourceHost", func(e entry) string { return e.SourceHost }},
	{"partner", func(e entry) string { return e.Partner }},
	{"keyId", func(e entry) string { return e.KeyID }},
	{"source", entry.Source},
	{"target", entry.Target},
	{"checksumAlgorithm", func(e entry) string { return e.ChecksumAlgorithm }},
	{"checksum", func(e entry) string { return e.Checksum }},
	{"reasonCode", func(e entry) string { return string(e.ReasonCode) }},
	{"reason", func(e entry) string { return e.Reason }},
	{"missing", func(e entry) string { return e.Missing }},
	{"details", details},
	{"transferId", func(e entry) string { return e.TransferID }},
	{"startTime", func(e entry) string { return spell(e.StartTime) }},
	{"queue", func(e entry) string { return e.Queue }},
	{"role", func(e entry) string { return e.Role }},
	{"label", func(e entry) string { return e.Label }},
	{"agentHost", func(e entry) string { return e.AgentHost }},
	{"sequence", func(e entry) string { return strconv.FormatInt(e.Sequence, 10) }},
	{"id", func(e entry) string { return e.ID }},
	{"receipt", func(e entry) string { return e.Receipt }},
}

func spell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func size(e entry) string {
	if bytes, isKnown := e.Size(); isKnown {
		return strconv.FormatInt(bytes, 10)
	}
	return ""
}

func details(e entry) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.Details)) {
		pairs = append(pairs, name+"="+string(e.Details[name]))
	}
	return strings.Join(pairs, ", ")
}

// CSV writes a row for each entry. No value in it is one that a spreadsheet would run.
type CSV struct {
	// Clean, if it is set, is applied to each value.
	Clean  func(string) string
	writer *csv.Writer
}

// NewCSV begins with the header. Flush ends the export, and reports any failure.
func NewCSV(w io.Writer) *CSV {
	c := &CSV{writer: csv.NewWriter(w)}
	var names []string
	for _, column := range columns {
		names = append(names, column.name)
	}
	_ = c.writer.Write(names) // the writer keeps its error
	return c
}

// Write adds an entry's row.
func (c *CSV) Write(e history.Entry) error {
	row := make([]string, len(columns))
	for i, column := range columns {
		value := column.value(e)
		if c.Clean != nil {
			value = c.Clean(value)
		}
		if formula.Is([]byte(value)) {
			value = formula.Guard + value
		}
		row[i] = value
	}
	return c.writer.Write(row)
}

// Flush writes what is buffered.
func (c *CSV) Flush() error {
	c.writer.Flush()
	return c.writer.Error()
}
