package mainframe

import (
	"bytes"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// A field is a column of a schema, ready to be read by one goroutine.
type field struct {
	start, width int
	read         picture.Reader // nil for a filler, a list of groups, and branches
	// vector gets the values. It is the one at slot, in a batch or in the entries of the list around it.
	vector *rows.Vector
	slot   int

	occurs   int
	counter  *field
	entry    []*field
	branches [][]*field

	name     string // with those of the lists around it
	isFiller bool
	isText   bool // its bytes are characters
	mayBeCut bool // it is the text that ends a record of variable length
}

// A layout has the fields of one record type.
type layout struct {
	fields []*field
	// absent has the slots of the columns that only other types have.
	absent []int
	// hasMoving says that some field follows a list that varies.
	hasMoving bool
}

// A scope is a record, or an entry of a list, whose fields are being prepared.
type scope struct {
	slots  map[string]int
	byName map[string]*field
	outer  *scope
	prefix string
}

func (s *scope) find(name string) *field {
	if found := s.byName[name]; found != nil || s.outer == nil {
		return found
	}
	return s.outer.find(name)
}

// newLayout prepares a type's fields.
func (t *source) newLayout(columns []schema.Column, doubt picture.Doubt) *layout {
	record := &scope{slots: t.fields.Places(), byName: map[string]*field{}}
	l := &layout{fields: t.newFields(columns, record, doubt), hasMoving: hasMoving(columns) && !t.schema.FullOccurs}
	for slot, column := range t.fields {
		if record.byName[column.Name] == nil {
			l.absent = append(l.absent, slot)
		}
	}
	if last := len(columns) - 1; last >= 0 && columns[last].Occurs == 0 && columns[last].Stored != nil {
		l.fields[last].mayBeCut = columns[last].Stored.Class == picture.Text
	}
	return l
}

func hasMoving(columns []schema.Column) bool {
	for at, c := range columns {
		if slices.ContainsFunc(c.Entry, schema.Column.Varies) || (c.Varies() && at < len(columns)-1) {
			return true
		}
	}
	return false
}

func (t *source) newFields(columns []schema.Column, in *scope, doubt picture.Doubt) (fields []*field) {
	for _, c := range columns {
		f := &field{start: c.Start, width: c.Width, slot: in.slots[c.Name], occurs: c.Occurs, name: in.prefix + c.Name, isFiller: c.IsFiller}
		if c.DependingOn != "" {
			f.counter = in.find(c.DependingOn)
		}
		switch {
		case c.IsFiller:
		case len(c.Branches) > 0:
			for _, branch := range c.Branches {
				f.branches = append(f.branches, t.newFields(branch, in, picture.DoubtSizes))
			}
		case len(c.Entry) > 0:
			in.byName[c.Name] = f
			entry := &scope{slots: c.ValueType().Fields.Places(), byName: map[string]*field{}, outer: in, prefix: f.name + "."}
			f.entry = t.newFields(c.Entry, entry, doubt)
		default:
			in.byName[c.Name] = f
			f.read = t.withNull(c, t.newReader(c, doubt))
			f.isText = c.Stored.Usage == picture.Display && c.Type != schema.RawBytes
		}
		fields = append(fields, f)
	}
	return fields
}

// bind gives fields the vectors that they are to fill.
func bind(fields []*field, vectors []*rows.Vector) {
	for _, f := range fields {
		for _, branch := range f.branches {
			bind(branch, vectors)
		}
		if f.isFiller || f.branches != nil {
			continue
		}
		f.vector = vectors[f.slot]
		if f.entry != nil {
			bind(f.entry, f.vector.Elements().Children)
		}
	}
}

// newReader heeds a type that the column has beside its picture.
func (t *source) newReader(c schema.Column, doubt picture.Doubt) picture.Reader {
	switch {
	case c.Type == "":
		return t.machine.NewReader(c.Stored, doubt)
	case c.Type == rows.String.String() && c.Stored.Class == picture.Text:
		return t.machine.NewReader(c.Stored, picture.NoDoubt)
	case c.Type == schema.RawBytes:
		return func(column *rows.Vector, raw []byte) error {
			column.AppendBytes(raw)
			return nil
		}
	}
	return t.converting(c, t.schema.Parser(c, true))
}

// converting returns a reader that parses the text of a field's value.
func (t *source) converting(c schema.Column, convert parse.Func) picture.Reader {
	stored := t.newPlace(c)
	digits := c.Stored.Digits // a number gets its leading zeros back
	if c.Type != rows.String.String() {
		digits = min(digits, len(c.Format))
	}
	var text []byte
	return func(column *rows.Vector, raw []byte) error {
		value, err := stored.spell(raw)
		if err != nil {
			return err
		}
		if len(value) == 0 {
			column.AppendNull()
			return nil
		}
		text = text[:0]
		for !bytes.HasPrefix(value, []byte("-")) && len(text)+len(value) < digits {
			text = append(text, '0')
		}
		text = append(text, value...)
		return convert(column, text)
	}
}

func (t *source) withNull(c schema.Column, read picture.Reader) picture.Reader {
	if c.NullIf == "" {
		return read
	}
	null := t.newMatcher(c, []string{c.NullIf})
	return func(column *rows.Vector, raw []byte) error {
		if isNull, _ := null.matches(raw); isNull {
			column.AppendNull()
			return nil
		}
		return read(column, raw)
	}
}

// mostValues counts those of a record whose lists are full.
func mostValues(columns []schema.Column) (count int) {
	for _, c := range schema.Flatten(columns) {
		count += max(c.Occurs, 1) * (1 + mostValues(c.Entry))
	}
	return count
}
