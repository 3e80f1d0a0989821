package read

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

type csvSource struct {
	reader  *csv.Reader
	window  *window
	lossy   bool
	fields  rows.Fields
	parsers []parse.Func
	nullIf  []string
	scratch []byte
}

func openCSV(content io.Reader, s *schema.Schema, note func(string)) (Source, error) {
	text, err := openText(content, s.Encoding)
	if err != nil {
		return nil, err
	}
	text = text.asUTF8()
	buffered := bufio.NewReaderSize(text, readSize)
	head, _ := buffered.Peek(readSize) // the next read meets the error again
	if err := checkLines(head, s, note); err != nil {
		return nil, err
	}
	dialect := sniff(head, s)
	if dialect.title != "" {
		note(fmt.Sprintf("took %q for a title above the header; to say otherwise, set delimiter and skip-rows in a schema", dialect.title))
	}
	c := &csvSource{window: &window{source: buffered, lineEnd: dialect.lineEnd, skip: dialect.skipRows}, lossy: text.lossy}
	c.reader = newCSVReader(c.window, dialect.delimiter)
	c.reader.ReuseRecord, c.reader.TrimLeadingSpace = true, dialect.spaced
	return c, c.readHeader(s)
}

func newCSVReader(content io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(content)
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	return reader
}

func (c *csvSource) readHeader(s *schema.Schema) error {
	header, err := c.next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	names := header.cells
	for len(names) > 0 && strings.TrimSpace(names[len(names)-1]) == "" {
		names = names[:len(names)-1]
	}
	switch {
	case header.fault != nil:
		return rows.Refusef("its header: %w", header.fault)
	case len(names) > schema.MaxColumns:
		return rows.Refusef("its header has over %d columns", schema.MaxColumns)
	case !utf8.Valid(header.text) || bytes.IndexByte(header.text, 0) >= 0:
		return rows.Refusef("its header %w", parse.ErrEncoding)
	}
	if err := c.nameColumns(names, s); err != nil {
		return err
	}
	for row := 1; row < s.HeaderRows && err == nil; row++ {
		_, err = c.next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// nameColumns gives each column the type that the schema has for its name. The others are text.
func (c *csvSource) nameColumns(names []string, s *schema.Schema) error {
	columns := make([]schema.Column, len(names))
	for i, name := range names {
		if columns[i].Name = strings.TrimSpace(name); columns[i].Name == "" {
			columns[i].Name = fmt.Sprintf("column%d", i+1)
		}
	}
	for _, typed := range s.InRows() {
		at := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == typed.Name })
		if at < 0 {
			at = slices.IndexFunc(columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, typed.Name) })
		}
		if at < 0 || typed.Type == schema.Packed {
			return rows.Refusef("its header %q lacks the schema's column %q; if the names are on a later line, set skip-rows, and if the file is not CSV, add --source-format fixed", names[:min(len(names), 20)], typed.Name)
		}
		columns[at] = typed
	}
	for _, column := range columns {
		c.fields = append(c.fields, column.Field())
		c.parsers, c.nullIf = append(c.parsers, s.Parser(column, false)), append(c.nullIf, column.NullIf)
	}
	return nil
}

type csvRecord struct {
	cells []string
	text  []byte
	line  int
	fault error
}

// next returns the next record that is not blank.
func (c *csvSource) next() (csvRecord, error) {
	for {
		cells, err := c.reader.Read()
		text := c.window.takeTo(c.reader.InputOffset())
		if last := len(cells) - 1; err == nil && bytes.HasSuffix(text, []byte{endOfFile}) { // only the last row lacks a line end
			cells[last] = strings.TrimRight(cells[last], "\x1a")
		}
		record := csvRecord{cells: cells, text: bytes.Trim(text, "\r\n")}
		malformed, isMalformed := errors.AsType[*csv.ParseError](err)
		switch {
		case isMalformed:
			return c.mend(record, malformed)
		case err != nil:
			return record, err
		case slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(cell, " \t\x1a") != "" }):
			record.line, _ = c.reader.FieldPos(0)
			return record, nil
		}
	}
}

// mend reads a quote inside a plain cell, as in 5" pipe, as itself.
func (c *csvSource) mend(record csvRecord, malformed *csv.ParseError) (csvRecord, error) {
	record.line, record.fault = malformed.StartLine, malformed.Err
	if malformed.Line > malformed.StartLine {
		// Counting this as one bad row would hide all the rows that the quote took in.
		return record, rows.Refusef("the quote that opens on line %d is not closed as it should be", malformed.StartLine)
	}
	if errors.Is(malformed.Err, csv.ErrBareQuote) {
		lenient := newCSVReader(bytes.NewReader(record.text), c.reader.Comma)
		lenient.LazyQuotes, lenient.TrimLeadingSpace = true, c.reader.TrimLeadingSpace
		record.cells, record.fault = lenient.Read()
	}
	return record, nil
}

func (c *csvSource) Fields() rows.Fields { return c.fields }

func (c *csvSource) NewDecoder(size rows.Size) Decoder { return newRowDecoder(c, size) }

func (c *csvSource) appendRow(batch *rows.Batch) (int, []byte, error) {
	record, err := c.next()
	if err != nil {
		return 0, nil, err
	}
	row, cells := batch.Len(), record.cells
	batch.Lines = append(batch.Lines, int64(record.line))
	for len(cells) > len(c.fields) && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	if record.fault == nil && len(cells) != len(c.fields) {
		record.fault = fmt.Errorf("the header has %d fields, but this row has %d", len(c.fields), len(cells))
	}
	if record.fault != nil {
		batch.Fail(row, "", record.fault)
		cells = make([]string, len(c.fields))
	}
	for i, cell := range cells {
		if err := c.appendCell(batch.Varying[i], i, cell); err != nil {
			batch.Varying[i].AppendNull()
			batch.Fail(row, c.fields[i].Name, err)
		}
	}
	return len(record.text), record.text, nil
}

func (c *csvSource) appendCell(column *rows.Vector, i int, cell string) error {
	if column.Kind != rows.String {
		cell = strings.TrimSpace(cell)
	}
	if cell == "" || cell == c.nullIf[i] {
		column.AppendNull()
		return nil
	}
	c.scratch = append(c.scratch[:0], cell...)
	if c.lossy {
		c.scratch = markLost(c.scratch)
	}
	if err := c.parsers[i](column, c.scratch); err != nil {
		return parse.Explain(c.scratch, err)
	}
	return nil
}

// window keeps the text of the record that the CSV reader is at, and bounds its size.
type window struct {
	source  io.Reader
	lineEnd byte
	skip    int // lines to blank out, so that the others keep their numbers
	kept    []byte
	taken   int   // bytes of kept that belong to earlier records
	offset  int64 // of kept[taken] in the text
}

func (w *window) Read(p []byte) (int, error) {
	if len(w.kept)-w.taken > schema.MaxRecord {
		return 0, rows.Refusef("the row at byte %d is over 4 MiB long; is a quote left open?", w.offset)
	}
	if w.taken > 0 {
		w.kept, w.taken = append(w.kept[:0], w.kept[w.taken:]...), 0
	}
	count, err := w.source.Read(p)
	for i := 0; i < count && (w.skip > 0 || w.lineEnd != '\n'); i++ {
		if p[i] == w.lineEnd {
			p[i], w.skip = '\n', w.skip-1
		} else if w.skip > 0 {
			p[i] = ' '
		}
	}
	w.kept = append(w.kept, p[:count]...)
	return count, err
}

// takeTo returns the text up to an offset. It is valid until the next Read.
func (w *window) takeTo(offset int64) []byte {
	text := w.kept[w.taken:][:offset-w.offset]
	w.taken, w.offset = w.taken+len(text), offset
	return text
}
