package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// sample is the first rows of a CSV file, as one dialect splits them.
type sample struct {
	dialect *dialect
	rows    []sampledRow
	header  int // the row that seems to have the names

	hasBareCell, hasEmptyQuotes, hasLineEnd bool
}

type sampledRow struct {
	cells []string
	line  int // counted from 1, after the lines that the schema skips
}

// sniff decides what the schema leaves open from the start of a CSV file: the dialect,
// and the lines before the header. It refuses a file whose header is in doubt.
func sniff(head []byte, s *schema.Schema, note format.NoteFunc) (found sample, skip int, err error) {
	if err := checkLines(head, s, note); err != nil {
		return found, 0, err
	}
	endsInCR := endsLinesInCR(head)
	if endsInCR {
		head = bytes.ReplaceAll(bytes.ReplaceAll(head, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	for range min(s.SkipRows, len(head)) {
		_, head, _ = bytes.Cut(head, []byte("\n"))
	}
	skip = s.SkipRows
	delimiter := s.Delimiter
	if match := delimiterLine.FindSubmatch(head); match != nil {
		delimiter = string(match[1])
		head = head[len(match[0]):]
		skip++
	}
	if delimiter != "" {
		found = takeSample(head, newDialect(delimiter, s, endsInCR), s)
	} else {
		found = findDelimiter(head, s, endsInCR, note)
		found.dialect.isSpaced = found.isSpaced()
	}
	if found.hasEmptyQuotes && !found.hasBareCell && s.Quote == "" {
		note(format.Hintf(nil, `it quotes every field, so "" may stand for null, but in a column of text it was taken for the empty text; `+
			`for null, give such a column null-if: '', and to confirm the rest, give the schema quote: '"'`))
	}
	titleLines, err := found.checkHeader(s, skip, note)
	return found, skip + titleLines, err
}

// delimiterLine is Excel's way to name the delimiter.
var delimiterLine = regexp.MustCompile(`^sep=([^"\r\n])\r?\n`)

// endsLinesInCR reports whether a CR alone ends the lines, even if an editor has added a last LF.
func endsLinesInCR(head []byte) bool {
	line, _, hasLF := bytes.Cut(head, []byte("\n"))
	if !hasLF {
		return slices.Contains(head, '\r')
	}
	before, _, found := bytes.Cut(bytes.Trim(line, "\r"), []byte("\r"))
	return found && bytes.Count(before, []byte(`"`))%2 == 0
}

// checkLines refuses a file whose rows are not lines. All of it would pass for a header, and it would load as empty.
func checkLines(head []byte, s *schema.Schema, note format.NoteFunc) error {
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
	case len(line) == len(head) && !s.NoHeader:
		note(format.Hintf(nil, "it has no line end, so all of it was taken for the header"))
	}
	return nil
}

func takeSample(head []byte, d *dialect, s *schema.Schema) sample {
	const mostRows = 50
	result := sample{dialect: d, hasLineEnd: slices.Contains(head, '\n')}
	var split cells
	for line := 1; len(head) > 0 && len(result.rows) < mostRows; line++ {
		size := d.split(head, &split)
		row := sampledRow{line: line}
		for _, c := range split.list {
			row.cells = append(row.cells, strings.TrimRight(string(c.text), "\r\x1a"))
			switch {
			case len(split.list) == 1: // a title or a blank line shows nothing
			case !c.isQuoted:
				result.hasBareCell = true
			case len(c.text) == 0:
				result.hasEmptyQuotes = true
			}
		}
		if row.filled() > 0 {
			result.rows = append(result.rows, row)
		}
		line += bytes.Count(head[:size], []byte("\n"))
		head = head[min(size+1, len(head)):]
	}
	result.header = result.findHeader(s)
	return result
}

func (r sampledRow) filled() (count int) {
	for _, text := range r.cells {
		if strings.TrimSpace(text) != "" {
			count++
		}
	}
	return count
}

// width counts the header's fields.
func (s sample) width() int {
	if len(s.rows) == 0 {
		return 0
	}
	return len(s.rows[s.header].cells)
}

// fittingRows counts the rows that are as wide as the header, if that has a delimiter.
func (s sample) fittingRows() (count int) {
	for _, row := range s.rows[s.header:] {
		if len(row.cells) == s.width() && len(row.cells) > 1 {
			count++
		}
	}
	return count
}

// isSpaced reports whether the header has a blank after each delimiter.
func (s sample) isSpaced() bool {
	if s.width() < 2 || s.dialect.delimiter[0] == '\t' {
		return false
	}
	return !slices.ContainsFunc(s.rows[s.header].cells[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
}

// unusualDelimiter matches characters that no name holds, in runs such as ~ and ||.
var unusualDelimiter = regexp.MustCompile(`[~^|¦§\x01\x1f]+|::`)

// fitsBetter compares the rows that are as wide as the header, and then that width.
func (s sample) fitsBetter(other sample) bool {
	if s.fittingRows() != other.fittingRows() || s.fittingRows() == 0 {
		return s.fittingRows() > other.fittingRows()
	}
	if s.width() != other.width() {
		return s.width() > other.width()
	}
	return other.dialect.delimiter[0] == ',' && s.rows[s.header].hasValues() // as in 1;1250,50
}

// findDelimiter tries the usual four, and then the first unusual one that the text has.
func findDelimiter(head []byte, s *schema.Schema, endsInCR bool, note format.NoteFunc) sample {
	best := takeSample(head, newDialect(",", s, endsInCR), s)
	for _, delimiter := range []string{";", "\t", "|"} {
		other := takeSample(head, newDialect(delimiter, s, endsInCR), s)
		if other.fitsBetter(best) {
			best = other
		}
	}
	delimiter := string(unusualDelimiter.Find(head))
	if delimiter == "" || delimiter == "|" {
		return best
	}
	other := takeSample(head, newDialect(delimiter, s, endsInCR), s)
	isLonger := other.fittingRows() == best.fittingRows() && strings.Contains(delimiter, string(best.dialect.delimiter))
	fitsMostRows := 2*other.fittingRows() > len(other.rows)
	isBetter := other.fittingRows() > best.fittingRows() || isLonger
	if !fitsMostRows || !isBetter {
		return best
	}
	note(format.Hintf(func(s *schema.Schema) { s.Delimiter = delimiter }, "took %q for the delimiter; to say so, or otherwise, give a schema a delimiter", delimiter))
	return other
}
