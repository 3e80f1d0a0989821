package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// layout has its values between delimiters.
type layout struct {
	schema  *schema.Schema
	dialect *dialect
	cutter  *cutter
	note    format.NoteFunc
	isLossy bool

	fields      []field
	width       int // the fields that a row must have
	linesBefore int64
}

// field is a column's place in a row, and how to read what is there.
type field struct {
	column schema.Column
	parse  parse.Func
	bulk   parse.Bulk
}

func open(in format.Input, s *schema.Schema, note format.NoteFunc) (format.Source, error) {
	text, err := charset.OpenText(in, s.Encoding)
	if err != nil {
		return nil, err
	}
	text = text.AsUTF8()
	reader, err := records.NewReader(text)
	if err != nil {
		return nil, err
	}
	head, skip, err := sniff(reader.Uncut, s, note)
	if err != nil {
		return nil, err
	}
	d := head.dialect
	l := &layout{schema: s, dialect: d, note: note, isLossy: text.IsLossy, linesBefore: int64(skip)}
	l.cutter = &cutter{dialect: d, checksQuotes: s.Quote == "", note: note, skipped: records.Skipped{Left: skip}}
	reader.Cutter = l.cutter
	body := records.Body{Schema: s, Note: note, Reader: reader, Layout: l, Skipped: &l.cutter.skipped, IsHeaderGuessed: head.guessesHeader(s)}
	if s.NoHeader {
		body.Columns, err = l.columnsByOrder(reader)
	} else {
		body.HeaderRows = max(s.HeaderRows, 1)
		body.Columns, body.Header, err = l.columnsByHeader(reader, body.HeaderRows)
	}
	if err != nil {
		return nil, err
	}
	for _, column := range body.Columns {
		if column.Type == schema.Packed {
			return nil, rows.Refusef("column %q is packed, which no CSV file holds; if the file is not CSV, add --source-format fixed", column.Name)
		}
		l.fields = append(l.fields, l.newField(column))
		l.width = max(l.width, column.FieldNumber)
	}
	l.cutter.width = l.width
	body.LoadsHeaders = l.width == 1 || (len(body.Header) > 0 && !bytes.ContainsFunc(body.Header[0], unicode.IsLetter))
	if len(body.Header) > 0 && !body.LoadsHeaders {
		l.cutter.header = body.Header[0]
	}
	return body.Open()
}

func (l *layout) newField(column schema.Column) field {
	f := field{column: column, parse: l.schema.Parser(column, false), bulk: l.schema.BulkParser(column, false)}
	if column.Type == schema.Zoned {
		f.parse = withSignedZeros(f.parse, l.schema.Encoding)
	}
	return f
}

// columnsByOrder takes the schema's columns as they stand, or makes as many as the first row has.
func (l *layout) columnsByOrder(reader *records.Reader) ([]schema.Column, error) {
	columns := l.schema.InRows()
	if len(columns) == 0 {
		first, err := reader.Peek()
		if first == nil {
			return nil, err
		}
		var row cells
		l.dialect.split(first, &row)
		return textColumns(make([]string, len(row.list)))
	}
	previous := 0
	for i := range columns {
		columns[i].FieldNumber = cmp.Or(columns[i].FieldNumber, previous+1)
		previous = columns[i].FieldNumber
	}
	return columns, nil
}

// columnsByHeader gives each column what the schema has for its name. The others are text.
func (l *layout) columnsByHeader(reader *records.Reader, lines int) (columns []schema.Column, header [][]byte, err error) {
	for range lines {
		line, err := reader.Next()
		if err != nil {
			return nil, nil, err
		}
		if line != nil {
			header = append(header, line)
		}
	}
	if header == nil {
		return nil, nil, nil
	}
	l.linesBefore += int64(len(header))
	names, err := l.namesIn(header[0])
	if err != nil {
		return nil, nil, err
	}
	if columns, err = textColumns(names); err != nil {
		return nil, nil, err
	}
	columns, err = withSchema(columns, l.schema)
	return columns, header, err
}

func (l *layout) namesIn(header []byte) (names []string, err error) {
	var row cells
	l.dialect.split(header, &row)
	if row.fault != nil {
		return nil, l.dialect.explainQuotes(header, "in its header, "+row.fault.Error()).Refusal()
	}
	if !utf8.Valid(header) || bytes.IndexByte(header, 0) >= 0 {
		return nil, rows.Refusef("its header %w", parse.ErrEncoding)
	}
	for _, c := range withoutEmptyTail(row.list, 1) {
		names = append(names, strings.TrimSpace(string(c.text)))
	}
	return names, nil
}

// withoutEmptyTail drops the blank cells at the end of a row, but keeps at least some.
func withoutEmptyTail(row []cell, least int) []cell {
	for len(row) > least && len(bytes.TrimSpace(row[len(row)-1].text)) == 0 {
		row = row[:len(row)-1]
	}
	return row
}

// textColumns numbers a name that is blank or comes again: column3, amount_2.
func textColumns(names []string) ([]schema.Column, error) {
	if len(names) > schema.MaxColumns {
		return nil, rows.Refusef("it has over %d columns", schema.MaxColumns)
	}
	firstAt := map[string]int{}
	for i, name := range slices.Backward(names) {
		firstAt[name] = i
	}
	numbers := map[string]int{}
	columns := make([]schema.Column, len(names))
	for i, name := range names {
		stem := cmp.Or(name, fmt.Sprintf("column%d", i+1))
		name = stem
		for at, isTaken := firstAt[name]; isTaken && at != i; at, isTaken = firstAt[name] {
			numbers[stem] = max(numbers[stem], 1) + 1
			name = fmt.Sprintf("%s_%d", stem, numbers[stem])
		}
		firstAt[name] = i
		columns[i] = schema.Column{Name: name, FieldNumber: i + 1}
	}
	return columns, nil
}

// withSchema puts each of the schema's columns in the place of the header's.
func withSchema(inHeader []schema.Column, s *schema.Schema) ([]schema.Column, error) {
	var names []string
	for _, column := range inHeader {
		names = append(names, column.Name)
	}
	columns := slices.Clone(inHeader)
	owners := map[int]string{}
	for _, column := range s.InRows() {
		at := findInHeader(names, column)
		if at < 0 && column.IsOptional {
			continue
		}
		if at < 0 {
			return nil, rows.Refusef("its header %q lacks the schema's column %q; if the names are on a later line, set skip-rows; if there are none, header-rows: 0; "+
				"if the column has another name there, from-header; and if the file is not CSV, add --source-format fixed", names[:min(len(names), 20)], cmp.Or(column.FromHeader, column.Name))
		}
		if owner, isTaken := owners[at]; isTaken {
			return nil, rows.Refusef("the schema's columns %q and %q are both its field %d", owner, column.Name, at+1)
		}
		owners[at] = column.Name
		column.FieldNumber = at + 1
		columns[at] = column
	}
	return columns, nil
}

// findInHeader returns a column's index among the names, or -1. Letter case counts only if it has to.
func findInHeader(names []string, column schema.Column) int {
	if column.FieldNumber > len(names) {
		return -1
	}
	if column.FieldNumber > 0 {
		return column.FieldNumber - 1
	}
	wanted := cmp.Or(column.FromHeader, column.Name)
	if at := slices.Index(names, wanted); at >= 0 {
		return at
	}
	return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
}

func (l *layout) Inspect(*records.Chunk) error { return nil }

func (l *layout) CheckPlace(place schema.Column) error {
	if place.FieldNumber == 0 {
		return errors.New("a CSV file has no fixed positions; give a field, counted from 1")
	}
	return nil
}

func (l *layout) Finish() (linesBefore int64, err error) {
	if l.cutter.emptyRows > 0 {
		l.note(format.Hintf(nil, "passed over %s of nothing but delimiters", records.Counted(l.cutter.emptyRows, "line")))
	}
	if l.cutter.innerBlanks > 0 && l.width == 1 {
		l.note(format.Hintf(nil, "passed over %s between its rows, which in a file of one column may stand for null", records.Counted(l.cutter.innerBlanks, "blank line")))
	}
	return l.linesBefore, nil
}

type parser struct {
	layout *layout
	cells  cells
	block  block
}

func (l *layout) NewParser() records.Parser { return &parser{layout: l} }

// parseRow is the plain way, which takes any row.
func (p *parser) parseRow(batch *rows.Batch, row int, record []byte) {
	fault := p.split(record)
	if fault != nil {
		batch.Fail(row, "", fault)
	}
	for i := range p.layout.fields {
		if fault != nil {
			batch.Varying[i].AppendNull()
		} else {
			p.addCell(batch, row, i, p.cells.list[p.layout.fields[i].column.FieldNumber-1])
		}
	}
}

// addCell adds a value to a column, or else a null, and makes its row bad.
func (p *parser) addCell(batch *rows.Batch, row, column int, value cell) {
	field := &p.layout.fields[column]
	if err := p.appendValue(batch.Varying[column], field, value); err != nil {
		batch.Varying[column].AppendNull()
		batch.Fail(row, field.column.Name, err)
	}
}

// split says what is wrong with a row as a whole.
func (p *parser) split(record []byte) error {
	l := p.layout
	l.dialect.split(record, &p.cells)
	if p.cells.fault != nil {
		return l.dialect.explainQuotes(record, p.cells.fault.Error())
	}
	count := len(withoutEmptyTail(p.cells.list, l.width))
	if count == l.width || (count > l.width && l.schema.Filler) {
		return nil
	}
	fault := fmt.Sprintf("the header has %d fields, but this row has %d", l.width, count)
	if l.schema.NoHeader {
		fault = fmt.Sprintf("the columns take %d fields, but this row has %d", l.width, count)
	}
	switch {
	case count < l.width:
		return errors.New(fault)
	case !l.dialect.escapes && bytes.Contains(record, append([]byte{'\\'}, l.dialect.delimiter...)):
		return format.Hintf(withEscapes, "%s; if a backslash escapes a delimiter in this file, give a schema escape: backslash", fault)
	case l.schema.NoHeader:
		return fmt.Errorf("%s; add columns, or set filler: true to leave the rest out", fault)
	}
	return fmt.Errorf("%s; if the names are on a later line, give a schema skip-rows, and if a value holds the delimiter, quote it", fault)
}

// appendValue takes an empty value for null, unless it is text in quotes.
func (p *parser) appendValue(into *rows.Vector, field *field, value cell) error {
	text := value.text
	if into.Kind != rows.String {
		text = bytes.TrimSpace(text)
	}
	isEmptyText := len(text) == 0 && value.isQuoted && into.Kind == rows.String && !field.column.EmptyIsNull
	if !isEmptyText && (len(text) == 0 || string(text) == field.column.NullIf) {
		into.AppendNull()
		return nil
	}
	if p.layout.isLossy {
		text = charset.MarkLost(text)
	}
	if err := field.parse(into, text); err != nil {
		return parse.Explain(text, err)
	}
	return nil
}

func (p *parser) NewValueReader(column schema.Column) records.ValueReader {
	field := p.layout.newField(column)
	return func(into *rows.Vector, record []byte) error {
		p.layout.dialect.split(record, &p.cells)
		if column.FieldNumber <= len(p.cells.list) {
			return p.appendValue(into, &field, p.cells.list[column.FieldNumber-1])
		}
		if column.FieldNumber <= p.layout.width { // no good row lacks it
			return fmt.Errorf("there is no field %d", column.FieldNumber)
		}
		into.AppendNull()
		return nil
	}
}

func (p *parser) Show(record []byte) format.Record { return records.Show(record) }
