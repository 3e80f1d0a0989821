// Package records has what the formats of text share. A Reader cuts a text into chunks of
// records, by a format's Cutter. A Body tells the rows among them from the trailer and from
// records of other types, and has the format's Layout parse them.
package records

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"regexp"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// Body is a text file past its header.
type Body struct {
	Schema  *schema.Schema
	Note    format.NoteFunc
	Reader  *Reader
	Layout  Layout
	Columns []schema.Column // none if the file is empty
	Skipped *Skipped
	// Header has the header's lines. They are fewer than HeaderRows if the file has ended.
	Header     [][]byte
	HeaderRows int
	// LoadsHeaders says that a line like the header may well be a row, as with one column, or with names such as 0,1.
	LoadsHeaders bool
	// IsHeaderGuessed says that neither the schema nor the rows show that the first line is a header.
	IsHeaderGuessed bool
}

// source is a Body that is being read.
type source struct {
	Body

	typePlace schema.Column // of the schema's where
	summed    int           // the column of the schema's trailer-sum
	last      []byte        // the last record so far

	mu     sync.Mutex
	counts counts
}

// counts says what became of the records between header and trailer.
type counts struct {
	rows, otherTypes, headers int64
	likeHeader                int64 // among the rows
	sum                       big.Int
}

// Open finds the places that the schema's where and trailer refer to, and returns the body's rows.
func (b Body) Open() (format.Source, error) {
	t := &source{Body: b}
	t.Reader.HoldBack = t.Schema.TrailerRows
	if len(t.Columns) == 0 {
		return t, nil
	}
	if err := t.findTypePlace(); err != nil {
		return nil, rows.Refusef("where: %w", err)
	}
	return t, t.findTotals()
}

func (t *source) findTypePlace() error {
	if t.Schema.Where == nil {
		return nil
	}
	place := t.Schema.Where.Place
	if place.Name != "" {
		at, err := t.Fields().Find("column", place.Name)
		if err != nil {
			return err
		}
		place = t.Columns[at]
	}
	t.typePlace = schema.Column{Start: place.Start, Width: place.Width, FieldNumber: place.FieldNumber, Pad: " "}
	return t.Layout.CheckPlace(place)
}

func (t *source) Fields() rows.Fields { return schema.FieldsOf(t.Columns) }

func (t *source) NewDecoder(size rows.Size) format.Decoder {
	d := &decoder{source: t, size: size, parser: t.Layout.NewParser()}
	if t.Schema.Where != nil {
		d.picks = t.condition(d.parser)
	}
	return d
}

// condition returns the schema's where as a function of a record. It fails if the record's type cannot be told.
func (t *source) condition(p Parser) func(record []byte) (bool, error) {
	read := p.NewValueReader(t.typePlace)
	value := rows.NewVector(rows.Type{})
	return func(record []byte) (bool, error) {
		value.Reset()
		if err := read(value, record); err != nil {
			return false, err
		}
		return slices.Contains(t.Schema.Where.Values, string(bytes.TrimSpace(value.Text(0)))), nil
	}
}

func (t *source) GuessesHeader() bool { return t.IsHeaderGuessed }

func (t *source) isHeader(record []byte) bool {
	record = charset.TrimBOM(record)
	for _, line := range t.Header {
		if len(line) > 0 && bytes.Equal(line, record) {
			return true
		}
	}
	return false
}

// TotalLine matches the start of a line that seems to be a total and no row.
var TotalLine = regexp.MustCompile(`(?i)^\W*(grand )?(totals?|sum|trailer)\b`)

// totalValue matches such a line if the word is all of its first value.
var totalValue = regexp.MustCompile(`(?i)^\W*(grand )?(totals?|sum)( *[,;:|~"\t\d]|  | *$)`)

func (t *source) Finish() error {
	if len(t.Columns) == 0 { // no decoder has run
		if err := t.Reader.Fill(new(Chunk), rows.Size{Rows: 1}); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	linesBefore, err := t.Layout.Finish()
	if err != nil {
		return err
	}
	p := t.Layout.NewParser()
	if err := t.checkTrailer(p, linesBefore); err != nil {
		return err
	}
	if t.counts.rows == 0 {
		if err := t.checkEmpty(); err != nil {
			return err
		}
	}
	if t.counts.otherTypes > 0 {
		t.Note(format.Hintf(nil, "passed over %s that the schema's where does not pick", Counted(t.counts.otherTypes, "record")))
	}
	if t.counts.likeHeader > 0 {
		t.Note(format.Hintf(nil, "took %s like the header for rows, since that has only one name, or no letter", Counted(t.counts.likeHeader, "line")))
	}
	if t.counts.headers > 0 {
		t.Note(format.Hintf(nil, "passed over %s on which the header comes again", Counted(t.counts.headers, "line")))
	}
	return t.checkLastRow(p)
}

// checkLastRow refuses a file whose last row is named a total, and would load. It notes one that only starts like that.
func (t *source) checkLastRow(p Parser) error {
	mayBeTrailer := t.Schema.TrailerRows == 0 && !t.Schema.NoTrailer && t.Schema.Where == nil
	last := p.Show(t.last).Text
	if !mayBeTrailer || !TotalLine.MatchString(last) {
		return nil
	}
	const cure = "if it is a total, give a schema trailer-rows: 1, and if not, trailer-rows: 0"
	if totalValue.MatchString(last) && t.isGood(p, t.last) {
		return rows.Refusef("its last line, %.40q, may be no row; %s", last, cure)
	}
	t.Note(format.Hintf(nil, "its last line, %.40q, was taken for a row; %s", last, cure))
	return nil
}

func (t *source) isGood(p Parser, record []byte) bool {
	one := Chunk{Data: record}
	one.Add(0, len(record), 1)
	batch := rows.NewBatch(t.Fields(), nil)
	batch.Lines = one.Lines
	p.Parse(&one, batch)
	return len(batch.Faults) == 0
}
