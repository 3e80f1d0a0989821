package read

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// layout is how a text's records hold their values: in fixed positions, or between delimiters.
type layout interface {
	// inspect sees every chunk, in order and before it is parsed.
	inspect(*chunk) error
	// newParser returns a parser for one goroutine.
	newParser() parser
	// locates refuses a place in terms of the other layout.
	locates(schema.Column) error
	// finish judges the file as a whole, and counts its lines up to the end of the header.
	finish() (linesBefore int64, err error)
}

// parser reads the values of records.
type parser interface {
	// parse adds a value to each column for each record.
	parse(*chunk, *rows.Batch)
	// reader returns a function that adds the value at one place of a record.
	reader(schema.Column) valueReader
	// show returns a record for the rejects file.
	show(record []byte) Record
}

type valueReader func(into *rows.Vector, record []byte) error

// textSource is a fixed-width or CSV file past its header. It tells the rows from the
// trailer, from records of other types, and from a header that comes again.
type textSource struct {
	schema  *schema.Schema
	note    Notes
	records *recordReader
	layout  layout
	columns []schema.Column
	header  [][]byte
	// loadsHeaders says that a line like the header may well be a row, as with one column, or with names such as 0,1.
	loadsHeaders bool
	// guessesHeader says that neither the schema nor the rows show that the first line is a header.
	guessesHeader bool

	typePlace schema.Column // of the schema's where
	summed    int           // the column of the schema's trailer-sum
	last      []byte        // the last record so far

	mu    sync.Mutex
	tally tally
}

// tally counts what became of the records between header and trailer.
type tally struct {
	rows, otherTypes, headers int64
	likeHeader                int64 // among the rows
	sum                       big.Int
}

// start finds the places that the schema's where and trailer refer to.
func (t *textSource) start() (Source, error) {
	t.records.holdBack = t.schema.TrailerRows
	if len(t.columns) == 0 {
		return t, nil
	}
	if err := t.findTypePlace(); err != nil {
		return nil, rows.Refusef("where: %w", err)
	}
	return t, t.findTotals()
}

func (t *textSource) findTypePlace() error {
	if t.schema.Where == nil {
		return nil
	}
	place := t.schema.Where.Place
	if place.Name != "" {
		at, err := t.Fields().Find("column", place.Name)
		if err != nil {
			return err
		}
		place = t.columns[at]
	}
	t.typePlace = schema.Column{Start: place.Start, Width: place.Width, FieldNumber: place.FieldNumber, Pad: " "}
	return t.layout.locates(place)
}

func (t *textSource) Fields() (fields rows.Fields) {
	for _, column := range t.columns {
		fields = append(fields, column.Field())
	}
	return fields
}

func (t *textSource) NewDecoder(size rows.Size) Decoder {
	d := &textDecoder{source: t, size: size, parser: t.layout.newParser()}
	if t.schema.Where != nil {
		d.picks = t.condition(d.parser)
	}
	return d
}

// condition returns the schema's where as a function of a record. It fails if the record's type cannot be told.
func (t *textSource) condition(p parser) func(record []byte) (bool, error) {
	read := p.reader(t.typePlace)
	value := rows.NewVector(rows.Type{})
	return func(record []byte) (bool, error) {
		value.Reset()
		if err := read(value, record); err != nil {
			return false, err
		}
		return slices.Contains(t.schema.Where.Values, string(bytes.TrimSpace(value.Text(0)))), nil
	}
}

// GuessesHeader reports whether a source's first line was taken for the names without any sign that it has them.
func GuessesHeader(source Source) bool {
	text, isText := source.(*textSource)
	return isText && text.guessesHeader
}

func (t *textSource) isHeader(record []byte) bool {
	record = bytes.TrimPrefix(record, charset.UTF8.BOM) // of a file that was joined on
	return slices.ContainsFunc(t.header, func(line []byte) bool { return len(line) > 0 && bytes.Equal(line, record) })
}

// TotalLine matches the start of a line that seems to be a total and no row.
var TotalLine = regexp.MustCompile(`(?i)^\W*(grand )?(totals?|sum|trailer)\b`)

// totalValue matches such a line if the word is all of its first value.
var totalValue = regexp.MustCompile(`(?i)^\W*(grand )?(totals?|sum)( *[,;:|~"\t\d]|  | *$)`)

func (t *textSource) Finish() error {
	if len(t.columns) == 0 { // no decoder has run
		if err := t.records.fill(new(chunk), rows.Size{Rows: 1}); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	linesBefore, err := t.layout.finish()
	if err != nil {
		return err
	}
	p := t.layout.newParser()
	if err := t.checkTrailer(p, linesBefore); err != nil {
		return err
	}
	if t.tally.otherTypes > 0 {
		t.note(doubtf(nil, "passed over %s that the schema's where does not pick", counted(t.tally.otherTypes, "record")))
	}
	if t.tally.likeHeader > 0 {
		t.note(doubtf(nil, "took %s like the header for rows, since that has only one name, or no letter", counted(t.tally.likeHeader, "line")))
	}
	if t.tally.headers > 0 {
		t.note(doubtf(nil, "passed over %s on which the header comes again", counted(t.tally.headers, "line")))
	}
	return t.checkLastRow(p)
}

// checkLastRow refuses a file whose last row is named a total, and would load. It notes one that only starts like that.
func (t *textSource) checkLastRow(p parser) error {
	mayBeTrailer := t.schema.TrailerRows == 0 && !t.schema.NoTrailer && t.schema.Where == nil
	last := p.show(t.last).Text
	if !mayBeTrailer || !TotalLine.MatchString(last) {
		return nil
	}
	const cure = "if it is a total, give a schema trailer-rows: 1, and if not, trailer-rows: 0"
	if totalValue.MatchString(last) && t.isGood(p, t.last) {
		return rows.Refusef("its last line, %.40q, may be no row; %s", last, cure)
	}
	t.note(doubtf(nil, "its last line, %.40q, was taken for a row; %s", last, cure))
	return nil
}

func (t *textSource) isGood(p parser, record []byte) bool {
	one := chunk{data: record}
	one.add(0, len(record), 1)
	batch := rows.NewBatch(t.Fields(), nil)
	batch.Lines = one.lines
	p.parse(&one, batch)
	return len(batch.Faults) == 0
}

func counted(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

type textDecoder struct {
	source *textSource
	size   rows.Size
	parser parser
	picks  func(record []byte) (bool, error) // nil for all
	chunk  chunk
}

func (d *textDecoder) Take(*rows.Batch) error {
	t := d.source
	if err := t.records.fill(&d.chunk, d.size); err != nil {
		return err
	}
	t.last = append(t.last[:0], d.chunk.record(d.chunk.len()-1)...)
	return t.layout.inspect(&d.chunk)
}

func (d *textDecoder) Decode(batch *rows.Batch) {
	t := d.source
	var seen tally
	if len(t.header) > 0 || d.picks != nil {
		d.keepRows(&seen)
	}
	batch.Lines = append(batch.Lines, d.chunk.lines...)
	d.parser.parse(&d.chunk, batch)
	if t.schema.TrailerSum != nil {
		addUp(&seen.sum, batch.Varying[t.summed])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.rows += int64(batch.Len())
	t.tally.otherTypes += seen.otherTypes
	t.tally.headers += seen.headers
	t.tally.likeHeader += seen.likeHeader
	t.tally.sum.Add(&t.tally.sum, &seen.sum)
}

// keepRows drops the chunk's other records, and counts them.
func (d *textDecoder) keepRows(seen *tally) {
	c := &d.chunk
	kept := 0
	for row := range c.len() {
		record := c.record(row)
		isHeader := d.source.isHeader(record)
		if isHeader && d.source.loadsHeaders {
			seen.likeHeader++
		}
		switch {
		case isHeader && !d.source.loadsHeaders:
			seen.headers++
		case d.picks != nil && d.isOfOtherType(row):
			seen.otherTypes++
		default:
			c.spans[kept] = c.spans[row]
			c.lines[kept] = c.lines[row]
			kept++
		}
	}
	c.truncate(kept)
}

// isOfOtherType is false for a record that has lost its type or a part of its length, so that it is seen as a bad row.
func (d *textDecoder) isOfOtherType(row int) bool {
	c := &d.chunk
	record := c.record(row)
	isCutOff := c.isCutOff && c.lines[row] == c.openLine
	if isCutOff && (d.source.schema.RecordLength > 0 || len(record) < d.source.typePlace.End()) {
		return false
	}
	isPicked, err := d.picks(record)
	return !isPicked && err == nil
}

func (d *textDecoder) Record(row int) Record { return d.parser.show(d.chunk.record(row)) }
