package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// CheckRecordFormat refuses a record-format or a record-descriptor that is unknown or out of place.
func (s *Schema) CheckRecordFormat() error {
	if _, err := descriptor.ParseFormat(s.RecordFormat); err != nil && s.RecordFormat != Lines {
		return fmt.Errorf("record-format: %q is none of fixed, variable, blocked and lines", s.RecordFormat)
	}
	if _, err := descriptor.ParseKind(s.RecordDescriptor); err != nil {
		return fmt.Errorf("record-descriptor: %w", err)
	}
	switch {
	case s.RecordDescriptor != "" && !s.Framing().Format.HasWords():
		return errors.New("record-descriptor: it needs the record-format variable or blocked")
	case s.RecordSeparator != "" && s.RecordFormat != "":
		return errors.New("record-format and record-separator both say where records end; keep one")
	}
	return nil
}

// checkWithoutPictures refuses the keys that only a schema with pictures heeds.
func (s *Schema) checkWithoutPictures() error {
	hasOuterKeys := s.HeaderBytes+s.TrailerBytes > 0 || s.HeaderCount != nil
	hasNotation := s.Floats+s.ByteOrder+s.BinarySpaces+s.Compiler != "" || s.FullOccurs
	hasListKeys := slices.ContainsFunc(s.Columns, func(c Column) bool { return c.IsFiller || c.DependingOn != "" })
	hasPicture := func(t *Total) bool { return t != nil && t.Place.Clauses != picture.Clauses{} }
	hasPlaces := hasPicture(s.TrailerCount) || hasPicture(s.TrailerSum) || (s.Where != nil && s.Where.Place.Clauses != picture.Clauses{})
	isFixed := s.Framing().Format == descriptor.Fixed
	switch {
	case hasOuterKeys || hasNotation || hasListKeys || hasPlaces:
		return errors.New("it has keys for a mainframe file, which need a --copybook, or columns with pictures")
	case s.RecordFormat != "" && !s.Positioned():
		return errors.New("record-format: it needs a --copybook, or a --schema with starts and widths")
	case isFixed && s.RecordLength == 0:
		return errors.New("record-format: fixed needs a record-length")
	case s.RecordFormat == Lines && s.RecordLength > 0:
		return errors.New("record-format: lines have no record-length")
	}
	return nil
}

// checkPictured is Check for a schema with pictures.
func (s *Schema) checkPictured() error {
	for _, check := range []func() error{s.checkSettings, s.checkNotation, s.checkFromNames, s.checkTypes, s.checkLength, s.checkOuterPlaces} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Schema) checkNotation() error {
	for _, key := range []struct{ name, value, one, other string }{
		{"floats", s.Floats, HexFloats, IEEEFloats},
		{"byte-order", s.ByteOrder, BigEndian, LittleEndian},
		{"binary-spaces", s.BinarySpaces, picture.AsNull, picture.AsNumber},
	} {
		if key.value != "" && key.value != key.one && key.value != key.other {
			return fmt.Errorf("%s: %q is neither %s nor %s", key.name, key.value, key.one, key.other)
		}
	}
	switch {
	case s.Compiler != "":
		return errors.New("compiler: it is for a --copybook")
	case s.RecordSeparator != "":
		return errors.New("record-separator: for records with pictures, say record-format: lines")
	case s.Pad+s.Delimiter+s.Quote+s.Escape != "" || s.Units == Characters:
		return errors.New("pad, units, delimiter, quote and escape are not for records with pictures")
	}
	return nil
}

// checkFromNames checks the columns whose values are in a file's name.
func (s *Schema) checkFromNames() error {
	for i := range s.Columns {
		c := &s.Columns[i]
		if c.FromFilename == nil && len(s.RecordTypes) > 0 {
			return fmt.Errorf("%s: with record-types, each type has its own columns", c.label(i))
		}
		if c.FromFilename == nil {
			continue
		}
		if err := s.checkColumn(c, false, nil); err != nil {
			return fmt.Errorf("%s: %w", c.label(i), err)
		}
	}
	return nil
}

func (s *Schema) checkTypes() error {
	if len(s.RecordTypes) == 0 {
		return s.checkRecord(s.Columns)
	}
	if len(s.RecordTypes) > maxTypes {
		return fmt.Errorf("record-types: there are over %d", maxTypes)
	}
	types := map[string]rows.Type{}
	for i := range s.RecordTypes {
		t := &s.RecordTypes[i]
		if err := s.checkRecordType(t, s.RecordTypes[:i]); err != nil {
			return fmt.Errorf("record type %s: %w", cmp.Or(t.Name, fmt.Sprint(i+1)), err)
		}
		for _, field := range FieldsOf(Flatten(t.Columns)) {
			if other, found := types[field.Name]; found && !other.Equal(field.Type) {
				return fmt.Errorf("record type %s: its column %q is %v, but another type's is %v; rename one", t.Name, field.Name, field.Type, other)
			}
			types[field.Name] = field.Type
		}
	}
	if len(types) == 0 {
		return errors.New("record-types: all of them are skipped")
	}
	return nil
}

// typeName is safe as the name of a folder.
var typeName = regexp.MustCompile(`^[\pL\d][\pL\d_-]*$`)

func (s *Schema) checkRecordType(t *RecordType, earlier []RecordType) error {
	switch {
	case !typeName.MatchString(t.Name):
		return errors.New("it needs a name of letters, digits, _ and -")
	case slices.ContainsFunc(earlier, func(other RecordType) bool { return strings.EqualFold(other.Name, t.Name) }):
		return errors.New("two types have this name")
	case len(earlier) > 0 && earlier[len(earlier)-1].Where == nil:
		return errors.New("the type before it has no where, and so takes every record")
	case len(t.Use) > 0:
		return errors.New("use: it is for a --copybook")
	case t.IsSkipped && (len(t.Columns) > 0 || t.Where == nil):
		return errors.New("a type that is skipped needs a where, and has no columns")
	}
	if !t.IsSkipped {
		if err := s.checkRecord(t.Columns); err != nil {
			return err
		}
	}
	return s.checkCondition(t.Where, t.Columns)
}

func (s *Schema) checkRecord(columns []Column) error {
	if _, err := s.checkFields(columns, 0, map[string]bool{}); err != nil {
		return err
	}
	return checkNames(columns)
}

func checkNames(columns []Column) error {
	flat := Flatten(columns)
	if len(flat) == 0 || len(flat) > MaxColumns {
		return fmt.Errorf("it needs from 1 to %d columns", MaxColumns)
	}
	taken := map[string]bool{}
	for _, c := range flat {
		if taken[c.Name] {
			return fmt.Errorf("two columns are named %q", c.Name)
		}
		taken[c.Name] = true
	}
	return nil
}

// checkFields checks columns that start at a position or later, and returns where they end.
// Counters has the names of the columns before them, with true for those that can count a list.
func (s *Schema) checkFields(columns []Column, from int, counters map[string]bool) (end int, err error) {
	end = from
	for i := range columns {
		c := &columns[i]
		switch {
		case c.FromFilename != nil && len(columns) == len(s.Columns) && c == &s.Columns[i]:
			continue
		case len(c.Branches) > 0:
			end, err = s.checkBranches(c, end, counters, i == len(columns)-1)
		case c.Start < end:
			err = fmt.Errorf("it starts at %d, but the column before it ends at %d; starts count from 0 and must rise, without overlap", c.Start, end)
		default:
			err = s.checkField(c, counters)
			end = c.End()
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", c.label(i), err)
		}
	}
	return end, nil
}

func (s *Schema) checkBranches(c *Column, from int, counters map[string]bool, isLast bool) (end int, err error) {
	switch {
	case len(c.entries()) > 0 || len(c.Entry) > 0:
		return 0, errors.New("branches must be its only key")
	case c.Varies() && !isLast && !s.FullOccurs:
		return 0, errors.New("a list in one of its branches has depending-on, so no column can follow them")
	}
	for _, branch := range c.Branches {
		branchEnd, err := s.checkFields(branch, from, counters)
		if err != nil {
			return 0, err
		}
		if len(Flatten(branch)) == 0 {
			return 0, errors.New("a branch has no columns")
		}
		end = max(end, branchEnd)
	}
	return end, nil
}

func (s *Schema) checkField(c *Column, counters map[string]bool) error {
	switch {
	case c.Width == 0 || c.sources() > 1:
		return errors.New("it needs a start and a width, and no other source")
	case c.Width > (MaxRecord-c.Start)/max(c.Occurs, 1):
		return errors.New("it ends past the limit of 4 MiB")
	case c.Name == "" && !c.IsFiller:
		return errors.New("it has no name")
	case c.Occurs == 0 && (c.DependingOn != "" || len(c.Entry) > 0):
		return errors.New("only a list has depending-on or columns; give it occurs")
	case c.DependingOn != "" && !counters[c.DependingOn]:
		return fmt.Errorf("depending-on: no column before it is an integer with the name %q", c.DependingOn)
	case c.IsFiller && len(c.Entry) > 0:
		return errors.New("a filler has no columns")
	case c.IsFiller:
		return nil
	case len(c.Entry) > 0:
		counters[c.Name] = false
		return s.checkEntry(c, maps.Clone(counters))
	}
	if err := s.checkValue(c); err != nil {
		return err
	}
	t := c.Field().Type
	counters[c.Name] = t.Kind == rows.Integer || (t.Kind == rows.Decimal && t.Scale == 0)
	return nil
}

func (s *Schema) checkEntry(c *Column, counters map[string]bool) error {
	end, err := s.checkFields(c.Entry, 0, counters)
	switch {
	case err != nil:
		return err
	case end > c.Width:
		return fmt.Errorf("its columns take %d bytes, but its width is %d; their starts count from that of an entry", end, c.Width)
	case c.Clauses != picture.Clauses{} || c.Type+c.NullIf != "":
		return errors.New("a list with columns has no picture, type or null-if of its own")
	}
	return checkNames(c.Entry)
}

// checkValue checks how a column's bytes are to be read.
func (s *Schema) checkValue(c *Column) (err error) {
	if c.Stored, err = c.Compile(s.DecimalMark); err != nil {
		return err
	}
	if err := c.Stored.Resize(c.Width); err != nil {
		return err
	}
	if err := c.checkType(); err != nil {
		return err
	}
	if err := c.checkFormat(); err != nil {
		return err
	}
	isWholeNumber := c.Stored.IsExact() && c.Stored.Scale == 0
	isSpelledOut := c.Type == "string" || c.Type == "date" || c.Type == "timestamp"
	mayHaveType := c.Stored.Class == picture.Text || c.Type == RawBytes || (isWholeNumber && isSpelledOut)
	isText := c.Stored.Usage == picture.Display || c.Stored.Usage == picture.National
	switch {
	case c.Type == Zoned || c.Type == Packed || c.Pad != "":
		return errors.New("its picture and usage take the place of pad, and of the types zoned and packed")
	case c.Type != "" && !mayHaveType:
		return errors.New("its picture gives it its type; a whole number may have the type string, date or timestamp, and any field binary")
	case s.RecordFormat == Lines && !isText:
		return fmt.Errorf("a %s field cannot be in lines, since its bytes can look like a line end; transfer the file in binary, and give it another record-format", c.Usage)
	case c.NullIf != "":
		return c.checkConstant("null-if", c.NullIf)
	}
	return nil
}

// checkConstant refuses a value that a column can never have.
func (c *Column) checkConstant(key, value string) error {
	raw := c.BytesOf(value)
	switch {
	case raw != nil && len(raw) != c.Width:
		return fmt.Errorf("%s: %s does not have the field's %d bytes", key, value, c.Width)
	case raw == nil && value != "" && c.Stored.Class != picture.Text && !PlainNumber.MatchString(value):
		return fmt.Errorf("%s: %q is neither a number nor bytes such as X'FF'", key, value)
	}
	return nil
}

// checkCondition also gives the position of the column that a condition names.
func (s *Schema) checkCondition(c *Condition, columns []Column) error {
	if err := c.check(); err != nil || c == nil {
		return err
	}
	if name := c.Place.Name; name != "" {
		flat := Flatten(columns)
		at := slices.IndexFunc(flat, func(column Column) bool { return column.Name == name })
		if at < 0 || flat[at].Occurs > 0 || slices.ContainsFunc(flat[:at], Column.Varies) {
			return fmt.Errorf("where: no column with a fixed position has the name %q", name)
		}
		c.Place = Column{Start: flat[at].Start, Width: flat[at].Width, Cobol: Cobol{Clauses: flat[at].Clauses}}
	}
	if err := s.checkPlace(&c.Place); err != nil {
		return fmt.Errorf("where: %w", err)
	}
	for _, value := range c.Values {
		if err := c.Place.checkConstant("where", value); err != nil {
			return err
		}
	}
	return nil
}

// checkPlace checks where a condition or a total is. Without a picture, it is text.
func (s *Schema) checkPlace(place *Column) error {
	if place.Width == 0 || place.Name+place.Type != "" {
		return errors.New("give it a start, a width and a picture, or with a --copybook a column")
	}
	if place.Clauses == (picture.Clauses{}) {
		place.Picture = fmt.Sprintf("X(%d)", place.Width)
	}
	return s.checkValue(place)
}

// checkLength also gives a schema without a record-length that of its columns.
func (s *Schema) checkLength() error {
	longest := 0
	for _, t := range s.Types() {
		longest = max(longest, t.Length, EndOf(t.Columns))
		fixed := t.Columns
		if at := slices.IndexFunc(fixed, Column.Varies); at >= 0 {
			fixed = fixed[:at]
		}
		if length := cmp.Or(t.Length, s.RecordLength); length > 0 && EndOf(fixed) > length {
			return fmt.Errorf("record-length: it is %d, but the columns take %d bytes", length, EndOf(fixed))
		}
		if s.RecordLength > 0 && t.Length > s.RecordLength {
			return fmt.Errorf("record-length: that of the type %s is over the schema's %d", t.Name, s.RecordLength)
		}
	}
	s.RecordLength = cmp.Or(s.RecordLength, longest)
	return nil
}
