package csv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// cutter finds the rows of a CSV file, which a quote may carry over several lines.
type cutter struct {
	dialect *dialect
	// checksQuotes is set unless the schema says what the quote is.
	checksQuotes bool
	note         format.NoteFunc
	width        int    // of the header, once it is known
	header       []byte // its line of names, once that is known
	skipped      records.Skipped

	cells     cells
	line      int64
	emptyRows int64 // those of nothing but delimiters
	// innerBlanks counts the blank lines before the latest row, and blanks all of them.
	innerBlanks, blanks int64
	hasNoted            bool
}

func (c *cutter) TooLong() error {
	return rows.Refusef("the row on line %d is over 4 MiB long; is a quote left open?", c.line+1)
}

func (c *cutter) Cut(into *records.Chunk, at, most int, atEOF bool) (int, error) {
	for {
		at = c.cutPlain(into, at, most)
		if into.Len() >= most || at == len(into.Data) {
			return at, nil
		}
		size, err := c.cutAny(into, at, atEOF)
		if size == 0 {
			return at, err
		}
		at += size
	}
}

// cutAny takes one row of any kind, and returns its size with its end. That is 0 if more text is needed.
func (c *cutter) cutAny(into *records.Chunk, at int, atEOF bool) (int, error) {
	rest := into.Data[at:]
	if bytes.HasPrefix(rest, charset.UTF8.BOM) { // of a file that was joined on
		return len(charset.UTF8.BOM), nil
	}
	lineSize := c.dialect.lineSize(rest)
	size := lineSize
	if c.skipped.Left == 0 && c.dialect.mayContinue(rest[:size]) {
		size = c.dialect.split(rest, &c.cells)
	}
	if size+1 >= len(rest) && !atEOF { // the end may be one half of a CRLF
		return 0, nil
	}
	c.line++
	record := bytes.TrimRight(rest[:size], "\r")
	if size == len(rest) {
		record = bytes.TrimRight(record, "\r\n\x1a")
	}
	if c.skipped.Left > 0 {
		c.skipped.Pass(len(bytes.TrimSpace(record)) == 0)
	} else if !c.isEmpty(record) {
		into.Add(at, at+len(record), c.line)
		c.innerBlanks = c.blanks
	}
	if len(record) > lineSize {
		if err := c.checkMultiline(record); err != nil {
			return 0, err
		}
	}
	if c.isShuffledHeader(record) {
		return 0, rows.Refusef("line %d has the header's names in another order, so the rows below it would fill the wrong columns; split the file there", c.line)
	}
	if bytes.HasPrefix(rest[size:], []byte("\r\n")) {
		size++
	}
	return min(size+1, len(rest)), nil
}

// cutPlain is the fast way, for rows of one line that need none of the checks in cutAny. It stops at the first other line.
func (c *cutter) cutPlain(into *records.Chunk, at, most int) int {
	d := c.dialect
	if c.skipped.Left > 0 || d.endsInCR || d.escapes {
		return at
	}
	data := into.Data
	quote := -1 // the next one, once it has been looked for
	for into.Len() < most {
		size := bytes.IndexByte(data[at:], '\n')
		if size < 1 || at+size+1 == len(data) {
			break
		}
		next := at + size + 1
		if size > 1 && data[at+size-1] == '\r' {
			size--
		}
		record := data[at : at+size]
		if quote < at {
			quote = d.nextQuote(data[:min(len(data), next+quoteLookahead)], at)
		}
		mayBeEmpty := record[0] <= ' ' || record[0] == d.delimiter[0]
		if record[0] == charset.UTF8.BOM[0] || record[size-1] == '\r' || (mayBeEmpty && c.dialect.isBlank(record)) {
			break
		}
		if (quote < next && d.mayContinue(record)) || (size == len(c.header) && c.isShuffledHeader(record)) {
			break
		}
		c.line++
		c.innerBlanks = c.blanks
		into.Add(at, at+size, c.line)
		at = next
	}
	return at
}

// quoteLookahead bounds a search that would be repeated after each line that is not plain.
const quoteLookahead = 2048

// isEmpty reports whether a line is blank, or has only the delimiters that spreadsheets leave. It counts both kinds.
func (c *cutter) isEmpty(record []byte) bool {
	if !c.dialect.isBlank(record) {
		return false
	}
	hasDelimiter := bytes.Contains(record, c.dialect.delimiter)
	if hasDelimiter && c.width > 0 {
		c.emptyRows++
	} else if c.width > 0 {
		c.blanks++
	}
	return true
}

// isShuffledHeader reports whether a record has the header's names in another order,
// as where a second file was joined on.
func (c *cutter) isShuffledHeader(record []byte) bool {
	if len(record) != len(c.header) || len(record) == 0 {
		return false
	}
	first, _, _ := bytes.Cut(record, c.dialect.delimiter)
	if !bytes.Contains(c.header, first) || bytes.Equal(record, c.header) {
		return false
	}
	sorted := func(line []byte) [][]byte {
		return slices.SortedFunc(bytes.SplitSeq(line, c.dialect.delimiter), bytes.Compare)
	}
	return slices.EqualFunc(sorted(record), sorted(c.header), bytes.Equal)
}

func withoutQuotes(s *schema.Schema) { s.Quote = schema.NoQuote }

func withEscapes(s *schema.Schema) { s.Escape = schema.Backslash }

// explainQuotes adds to a fault in a record's quotes the key that is likeliest to cure it.
func (d *dialect) explainQuotes(record []byte, fault string) *format.Hint {
	if !d.escapes && bytes.Contains(record, []byte{'\\', d.quote}) {
		return format.Hintf(withEscapes, "%s; if a backslash escapes a quote in this file, give a schema escape: backslash", fault)
	}
	if string(d.delimiter) == "," { // such a file is likelier to be damaged
		return format.Hintf(nil, "%s; if quotes are plain text in this file, give a schema quote: none", fault)
	}
	return format.Hintf(withoutQuotes, "%s; if quotes are plain text in this file, give a schema quote: none", fault)
}

// checkMultiline counts the further lines of the record that was just split, and makes sure that they are no rows of their own.
func (c *cutter) checkMultiline(record []byte) error {
	first := c.line
	lineEnd := []byte("\n")
	if c.dialect.endsInCR {
		lineEnd = []byte("\r")
	}
	c.line += int64(bytes.Count(record, lineEnd))
	if c.cells.fault != nil { // as one bad row, it would hide all the rows that the quote took in
		return c.dialect.explainQuotes(record, fmt.Sprintf("the quote that opens on line %d is not closed as it should be", first)).Refusal()
	}
	takesInRows := func(value cell) bool {
		return value.isQuoted && bytes.Contains(value.text, lineEnd) && bytes.Contains(value.text, c.dialect.delimiter)
	}
	if !c.checksQuotes || !slices.ContainsFunc(c.cells.list, takesInRows) {
		return nil
	}
	const hint = `a quote joins lines %d to %d into one row, though they may be rows of their own; ` +
		`if quotes are plain text in this file, give a schema quote: none, and if not, quote: '"'`
	// Files with commas or semicolons nearly always quote. Many with tabs or bars never do.
	if delimiter := string(c.dialect.delimiter); delimiter != "," && delimiter != ";" {
		if c.holdsOnlyRows(record, lineEnd) {
			return format.Hintf(withoutQuotes, hint, first, c.line).Refusal()
		}
		return format.Hintf(withQuotes, hint, first, c.line).Refusal()
	}
	if !c.hasNoted && c.holdsOnlyRows(record, lineEnd) {
		c.hasNoted = true
		c.note(format.Hintf(withQuotes, hint, first, c.line))
	}
	return nil
}

func withQuotes(s *schema.Schema) { s.Quote = `"` }

// holdsOnlyRows reports whether each line of a record would be as wide as the header, if quotes were plain text.
func (c *cutter) holdsOnlyRows(record, lineEnd []byte) bool {
	width := c.width
	if width == 0 {
		width = len(c.cells.list)
	}
	for line := range bytes.SplitSeq(record, lineEnd) {
		if bytes.Count(line, c.dialect.delimiter)+1 != width {
			return false
		}
	}
	return true
}
