package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// Check refuses a schema that cannot work, and prepares its formats.
// A draft may lack columns and names.
func (s *Schema) Check(draft bool) error {
	if s.HasPictures() {
		return s.checkPictured()
	}
	for _, check := range []func() error{s.checkSettings, s.checkWithoutPictures, s.checkDialect, s.Where.check, s.checkTotals} {
		if err := check(); err != nil {
			return err
		}
	}
	positioned := s.Positioned()
	names := map[string]bool{}
	var previous Column
	for i := range s.Columns {
		c := &s.Columns[i]
		err := s.checkColumn(c, draft, names)
		if err == nil && positioned && c.FromFilename == nil {
			err = s.checkPosition(c, previous)
			previous = *c
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.label(i), err)
		}
		names[c.Name] = true
	}
	return nil
}

// checkColumn checks all but a column's position. Taken has the names of the columns before it.
func (s *Schema) checkColumn(c *Column, draft bool, taken map[string]bool) error {
	for _, check := range []func(*Column) error{(*Column).checkType, (*Column).checkFormat, s.checkPad, s.checkPacked} {
		if err := check(c); err != nil {
			return err
		}
	}
	getsNameLater := c.Width > 0 && (s.HeaderRows > 0 || draft)
	switch {
	case c.Name == "" && !getsNameLater:
		return errors.New("it has no name; give one, or set header-rows to take it from the file")
	case c.Name != "" && taken[c.Name]:
		return errors.New("two columns have this name")
	case c.sources() > 1:
		return errors.New("it has both a position and another source; keep one of start, field, from-header and from-filename")
	case c.FromHeader != "" && s.NoHeader:
		return errors.New("from-header needs a header, but header-rows is 0")
	case c.FromFilename != nil:
		return c.checkPattern()
	}
	return nil
}

func (s *Schema) checkSettings() error {
	if _, err := charset.Lookup(s.Encoding); err != nil {
		return fmt.Errorf("encoding: %w", err)
	}
	if s.RecordSeparator != "" {
		if _, err := charset.ParseSeparator(s.RecordSeparator); err != nil {
			return fmt.Errorf("record-separator: %w", err)
		}
	}
	switch {
	case utf8.RuneCountInString(s.Pad) > 1:
		return fmt.Errorf("pad: %q is not one character", s.Pad)
	case s.Units != "" && s.Units != Bytes && s.Units != Characters:
		return fmt.Errorf("units: %q is neither bytes nor characters", s.Units)
	case s.DecimalMark != "" && s.DecimalMark != "." && s.DecimalMark != ",":
		return fmt.Errorf(`decimal-mark: %q is neither "." nor ","`, s.DecimalMark)
	}
	return s.CheckRecordFormat()
}

// checkDialect also resolves the escapes of a delimiter, such as \t.
func (s *Schema) checkDialect() error {
	if separator, err := charset.ParseSeparator(s.Delimiter); err == nil && strings.HasPrefix(s.Delimiter, `\`) {
		s.Delimiter = separator.Text
	}
	if s.Escape == `\` {
		s.Escape = Backslash
	}
	quote := cmp.Or(s.Quote, `"`)
	isCharacter := len(quote) == 1 && quote[0] > ' ' && quote != `\`
	switch {
	case quote != NoQuote && !isCharacter:
		return fmt.Errorf(`quote: %q is neither none nor one ASCII character, such as '"'`, s.Quote)
	case s.Escape != "" && s.Escape != Backslash && s.Escape != "none":
		return fmt.Errorf("escape: %q is neither backslash nor none", s.Escape)
	case strings.ContainsAny(s.Delimiter, "\r\n"):
		return fmt.Errorf("delimiter: %q holds a line end, which ends a row", s.Delimiter)
	case quote != NoQuote && strings.Contains(s.Delimiter, quote):
		return fmt.Errorf("delimiter: %q holds the quote; set quote: none", s.Delimiter)
	case s.Escape == Backslash && strings.Contains(s.Delimiter, `\`):
		return fmt.Errorf("delimiter: %q holds the escape", s.Delimiter)
	}
	return nil
}

// sources counts the places that the column's values are said to come from.
func (c *Column) sources() int {
	return countTrue(c.Width > 0, c.FieldNumber > 0, c.FromHeader != "", c.FromFilename != nil)
}

func countTrue(conditions ...bool) (count int) {
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}

func (c *Column) checkType() error {
	kind, known := kinds[c.Type]
	isRaw := c.Type == RawBytes && c.Stored != nil
	switch {
	case !known && !isRaw:
		return fmt.Errorf("the type %q is unknown; the types are string, integer, decimal, zoned, packed, float, boolean, date and timestamp", c.Type)
	case kind != rows.Decimal && c.Scale+c.Precision > 0:
		return errors.New("only the types decimal, zoned and packed have a scale or a precision")
	case c.Precision > 0 && c.Scale > c.Precision:
		return fmt.Errorf("the scale of %d is over the precision of %d", c.Scale, c.Precision)
	}
	return nil
}

func (c *Column) checkFormat() error {
	c.pattern = nil
	if c.Format == "" {
		return nil
	}
	kind := kinds[c.Type]
	if kind != rows.Date && kind != rows.Timestamp {
		return errors.New("only the types date and timestamp have a format")
	}
	pattern, err := datepattern.Compile(c.Format)
	switch {
	case err != nil:
		return fmt.Errorf("format %w", err)
	case !pattern.HasDate():
		return fmt.Errorf("format %q needs a year and a month, as in yyyy-MM-dd", c.Format)
	case kind == rows.Date && pattern.HasTime():
		return fmt.Errorf("format %q has a time of day; use the type timestamp", c.Format)
	}
	c.pattern = pattern
	return nil
}

func (s *Schema) checkPad(c *Column) error {
	pad := cmp.Or(c.Pad, s.Pad)
	kind := kinds[c.Type]
	isNumber := kind == rows.Integer || kind == rows.Decimal || kind == rows.Float
	switch {
	case utf8.RuneCountInString(pad) > 1:
		return fmt.Errorf("the pad %q is not one character", pad)
	case isNumber && c.Width > 0 && strings.ContainsAny(pad, "-123456789"+cmp.Or(s.DecimalMark, ".")):
		return fmt.Errorf("the pad %q cannot be told from a part of a number; give this column a pad of its own", pad)
	}
	return nil
}

func (s *Schema) checkPacked(c *Column) error {
	if c.Type != Packed {
		return nil
	}
	encoding, err := charset.Lookup(s.Encoding)
	isSingleByte := err == nil && s.Encoding != "" && encoding.IsSingleByte()
	switch {
	case c.Width == 0 || 2*c.Width-1 > rows.MaxPrecision+1:
		return errors.New("a packed decimal needs a start, and a width of 1 to 20 bytes")
	case c.NullIf != "" && c.NullBytes() == nil:
		return fmt.Errorf("a packed decimal's null-if gives its bytes in hexadecimal, such as %s", strings.Repeat("FF", c.Width))
	case s.Units != Bytes && !isSingleByte:
		return errors.New("a packed decimal needs an encoding of one byte a character, such as IBM037 or ISO-8859-1, or units: bytes")
	case s.RecordLength == 0 && !s.Framing().Format.HasWords():
		return errors.New("a packed decimal needs a record-length, since its bytes can look like a line end")
	}
	return nil
}

func (c *Column) checkPattern() error {
	if c.FromFilename.NumSubexp() > 1 {
		return errors.New("from-filename has several groups; keep one for the value, and write the others (?:like this)")
	}
	return nil
}

func (s *Schema) checkPosition(c *Column, previous Column) error {
	switch {
	case c.Width == 0:
		return errors.New("it needs a start and a width, or from-filename")
	case c.Start < previous.End():
		return fmt.Errorf("it starts at %d, but the column before it takes %d to %d; starts count from 0 and must rise, without overlap",
			c.Start, previous.Start, previous.End()-1)
	case s.RecordLength > 0 && c.End() > s.RecordLength:
		return fmt.Errorf("it needs %d characters, but the record-length is %d; starts count from 0", c.End(), s.RecordLength)
	}
	return nil
}
