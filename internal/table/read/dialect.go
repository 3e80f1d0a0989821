package read

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/charset"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// dialect is how a CSV file was saved.
type dialect struct {
	delimiter rune
	lineEnd   byte
	skipRows  int
	spaced    bool   // a blank follows each delimiter, and is no part of the value
	title     string // the first line that is skipped on a guess
}

// sampled is a record near a file's start.
type sampled struct {
	cells []string
	line  int
}

// sniff settles what the schema leaves open from the start of a file.
func sniff(head []byte, s *schema.Schema) dialect {
	d := dialect{delimiter: ',', lineEnd: '\n', skipRows: s.SkipRows}
	if endsLinesInCR(head) {
		d.lineEnd, head = '\r', bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	for range min(s.SkipRows, len(head)) {
		_, head, _ = bytes.Cut(head, []byte("\n"))
	}
	if s.Delimiter != "" {
		d.delimiter, _ = utf8.DecodeRuneInString(s.Delimiter)
		return d
	}
	if first, _, _ := bytes.Cut(head, []byte("\n")); bytes.HasPrefix(first, []byte("sep=")) && len(bytes.TrimSuffix(first, []byte("\r"))) == 5 {
		d.delimiter, d.skipRows = rune(first[4]), d.skipRows+1 // Excel's way to say it
		return d
	}
	var best []sampled
	bestScore, header := 0, 0
	for _, delimiter := range ",;\t|" {
		records := sample(head, delimiter)
		at := headerIndex(records)
		if score := agreement(records[at:]); score > bestScore {
			d.delimiter, best, bestScore, header = delimiter, records, score, at
		}
	}
	if best != nil && d.delimiter != '\t' {
		d.spaced = !slices.ContainsFunc(best[header].cells[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
	}
	if header > 0 {
		d.skipRows, d.title = d.skipRows+best[header].line-1, best[0].cells[0]
	}
	return d
}

// endsLinesInCR also knows a file to which an editor has added a last LF.
func endsLinesInCR(head []byte) bool {
	line, _, hasLF := bytes.Cut(head, []byte("\n"))
	if !hasLF {
		return slices.Contains(head, '\r')
	}
	before, _, found := bytes.Cut(bytes.Trim(line, "\r"), []byte("\r"))
	return found && bytes.Count(before, []byte(`"`))%2 == 0
}

// checkLines refuses a file whose rows are not lines. All of it would pass for a header, and it would load as empty.
func checkLines(head []byte, s *schema.Schema, note func(string)) error {
	line := strings.Trim(string(head), "\r\n\x1a")
	if line == "" || strings.ContainsAny(line, "\r\n") {
		return nil
	}
	separator, err := charset.ParseSeparator(s.RecordSeparator)
	switch {
	case err == nil && strings.Contains(line, separator.Text),
		s.RecordLength > 0 && utf8.RuneCountInString(line) > s.RecordLength,
		strings.ContainsAny(line, "\f\x1e\u0085\u2028"):
		return rows.Refusef("its rows do not end in line ends, as those of a CSV file must; a receiver with --target-newline makes lines of records")
	case len(line) == len(head):
		note("it has no line end, so all of it was taken for the header")
	}
	return nil
}

func sample(head []byte, delimiter rune) (records []sampled) {
	reader := newCSVReader(bytes.NewReader(head), delimiter)
	reader.LazyQuotes = true
	for len(records) < 50 {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		if line, _ := reader.FieldPos(0); filled(cells) > 0 {
			records = append(records, sampled{cells, line})
		}
	}
	return records
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

// headerIndex passes over titles: lines of one cell above a line of names.
func headerIndex(records []sampled) int {
	const mostTitles = 5
	at := slices.IndexFunc(records, func(r sampled) bool { return filled(r.cells) > 1 })
	if at <= 0 || at > mostTitles || at == len(records)-1 {
		return 0
	}
	// A single column whose values hold commas looks much the same, but has a blank after each.
	isName := func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsLetter) && cell[0] != ' ' }
	for _, cell := range records[at].cells {
		if !isName(cell) {
			return 0
		}
	}
	return at
}

// agreement rises with the records that are as wide as the first, and then with that width.
func agreement(records []sampled) (score int) {
	if len(records) == 0 || len(records[0].cells) < 2 {
		return 0
	}
	width := len(records[0].cells)
	for _, record := range records {
		if len(record.cells) == width {
			score += schema.MaxColumns
		}
	}
	return score + width
}
