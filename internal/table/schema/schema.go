// Package schema reads, checks and prints the file that describes a table's columns.
package schema

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// Limits, far above what extracts have.
const (
	MaxColumns = 10_000
	// MaxRecord is the longest row, in bytes.
	MaxRecord = 4 << 20
	// maxOuterRows bounds a header and a trailer, which are held in memory.
	maxOuterRows = 1000
)

// NoThreshold is the ErrorThreshold of a schema that gives none, so that any bad row is a shortfall.
const NoThreshold = -1

// The values of units, quote and escape that are words.
const (
	Bytes      = "bytes"
	Characters = "characters"
	NoQuote    = "none"
	Backslash  = "backslash"
)

// Schema describes a source. Empty text means that a key was left out.
type Schema struct {
	Encoding        string
	RecordSeparator string
	RecordLength    int
	DecimalMark     string
	ErrorThreshold  int
	Columns         []Column

	// Which records are rows.
	SkipRows, HeaderRows, TrailerRows int
	NoHeader, NoTrailer               bool // the schema itself says 0 rows
	TrailerCount, TrailerSum          *Total
	Where                             *Condition
	// AllowEmpty says that these keys may rightly leave a file no rows.
	AllowEmpty bool

	// Filler says that what lies past the last column is left out.
	Filler bool
	// Of a fixed-width file.
	Units, Pad string
	// Of a CSV file.
	Delimiter, Quote, Escape string

	Mainframe

	// Remarks are printed as comments, each beside its key.
	Remarks map[string]string

	// Sent says that the record length or separator is a sender's, and SentAsBytes that it is in bytes.
	Sent, SentAsBytes bool
}

// Column describes one column, from the source's rows or from its name.
type Column struct {
	Name         string
	Start, Width int    // Width is 0 for a column that is found by name
	FieldNumber  int    // its place in a CSV row, from 1; 0 if it has none
	FromHeader   string // its name in a CSV header, if that is not Name
	Type         string
	Scale        int
	Precision    int // 0 to have it follow from the width
	Format       string
	Pad          string
	NullIf       string // in hexadecimal for a packed decimal
	EmptyIsNull  bool   // null-if is the empty text
	IsOptional   bool   // a CSV header may lack it
	FromFilename *regexp.Regexp
	// Remark is printed as a comment.
	Remark string

	Cobol

	pattern *datepattern.Pattern
}

// The types whose values are decimals in a mainframe's notation.
const (
	Zoned  = "zoned"
	Packed = "packed"
)

var kinds = map[string]rows.Kind{
	"": rows.String, "string": rows.String, "integer": rows.Integer, "float": rows.Float, "boolean": rows.Boolean,
	"decimal": rows.Decimal, Zoned: rows.Decimal, Packed: rows.Decimal, "date": rows.Date, "timestamp": rows.Timestamp,
}

// New returns a schema with the defaults and no columns.
func New() *Schema { return &Schema{ErrorThreshold: NoThreshold} }

// Positioned reports whether the columns have starts and widths.
func (s *Schema) Positioned() bool {
	return s.HasPictures() || slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Width > 0 })
}

// HasPacked reports whether rows hold bytes that are no text.
func (s *Schema) HasPacked() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Type == Packed })
}

// StatesHeader reports whether the schema says how many rows the header has, be it none.
func (s *Schema) StatesHeader() bool { return s.HeaderRows > 0 || s.NoHeader }

// StatesRecords reports whether the schema itself, and not a sender, says how records end.
func (s *Schema) StatesRecords() bool {
	return !s.Sent && (s.RecordLength > 0 || s.RecordSeparator != "" || s.RecordFormat != "")
}

// InRows returns the columns whose values are in the source's rows.
func (s *Schema) InRows() []Column {
	if s.HasPictures() {
		return s.columnsOfAllTypes()
	}
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c Column) bool { return c.FromFilename != nil })
}

// Parser returns the parser for a column's text. Only a value in a fixed
// position has an implied point: in a CSV file or a name, 12 is twelve.
func (s *Schema) Parser(c Column, fixed bool) parse.Func {
	return parse.For(kinds[c.Type], s.notation(c, fixed))
}

// BulkParser is Parser for many values at once.
func (s *Schema) BulkParser(c Column, fixed bool) parse.Bulk {
	return parse.BulkFor(c.Field().Type, s.notation(c, fixed))
}

func (s *Schema) notation(c Column, fixed bool) parse.Notation {
	return parse.Notation{
		Pattern:      c.pattern,
		DecimalComma: s.DecimalMark == ",",
		ImpliedPoint: fixed || c.Type == Zoned,
		Zoned:        c.Type == Zoned,
		EBCDIC:       c.Type == Zoned && s.isEBCDIC(),
	}
}

func (s *Schema) isEBCDIC() bool {
	encoding, err := charset.Lookup(s.Encoding)
	return err == nil && encoding.EBCDIC
}

// End is the position after the column.
func (c Column) End() int { return c.Start + c.Width*max(c.Occurs, 1) }

// NullBytes returns the bytes that stand for null in a packed column, or nil.
// A null-if of one byte fills the column.
func (c Column) NullBytes() []byte {
	null, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(c.NullIf), "0x"))
	if len(null) == 1 {
		null = bytes.Repeat(null, c.Width)
	}
	if err != nil || len(null) != c.Width {
		return nil
	}
	return null
}

// Field returns the column as a table has it.
func (c Column) Field() rows.Field {
	if c.Occurs > 0 {
		return rows.Field{Name: c.Name, Type: rows.ListOf(c.ValueType())}
	}
	return rows.Field{Name: c.Name, Type: c.ValueType()}
}

// ValueType returns the type of the column's values, or of a list's entries.
func (c Column) ValueType() rows.Type {
	switch {
	case len(c.Entry) > 0:
		return rows.StructOf(FieldsOf(Flatten(c.Entry)))
	case c.Stored != nil && c.Type == "":
		return c.Stored.Type()
	case c.Type == RawBytes:
		return rows.Type{Kind: rows.Binary}
	}
	t := rows.Type{Kind: kinds[c.Type]}
	switch t.Kind {
	case rows.Decimal:
		t.Scale = c.Scale
		t.Precision = c.precision()
	case rows.Timestamp:
		t.UTC = c.pattern != nil && c.pattern.HasZone()
	}
	return t
}

// FieldsOf returns columns as a table has them.
func FieldsOf(columns []Column) (fields rows.Fields) {
	for _, column := range columns {
		fields = append(fields, column.Field())
	}
	return fields
}

// precision is the column's own, or else 18 if that holds every number of its width, or else 38.
func (c Column) precision() int {
	digits := max(c.Width, c.Width-1+c.Scale)
	if c.Type == Packed {
		digits = max(2*c.Width-1, c.Scale)
	}
	switch {
	case c.Precision > 0:
		return c.Precision
	case c.Width > 0 && digits <= rows.NarrowPrecision:
		return rows.NarrowPrecision
	}
	return rows.MaxPrecision
}

// label names the column at an index for a message.
func (c Column) label(index int) string {
	if c.Name == "" {
		return fmt.Sprintf("column %d", index+1)
	}
	return fmt.Sprintf("column %q", c.Name)
}
