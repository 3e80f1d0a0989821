package copybook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// fill is the last step of Apply.
func (b *book) fill(s *schema.Schema) error {
	amendments, err := takeAmendments(s)
	if err != nil {
		return err
	}
	selections, err := b.selectAll(s)
	if err != nil {
		return err
	}
	names := nameColumns(selections)
	for at, sel := range selections {
		columns, err := (&builder{names: names, amendments: amendments, built: map[*item]bool{}}).columns(sel.nodes, 0)
		if err != nil {
			return err
		}
		if len(s.RecordTypes) == 0 {
			s.Columns = append(columns, s.Columns...)
		} else {
			s.RecordTypes[at].Columns = columns
		}
	}
	for _, a := range amendments {
		if !a.isUsed {
			return fmt.Errorf("it gives no column %q; piecewise schema copybook lists those that it does", a.Name)
		}
	}
	if s.RecordLength == 0 {
		b.giveLengths(s, selections)
	}
	return b.findPlaces(s, selections)
}

// giveLengths gives a schema the length of the longest record, and each type of a shorter record its own.
func (b *book) giveLengths(s *schema.Schema, selections []*selection) {
	s.RecordLength = longestOf(b.records)
	for at := range s.RecordTypes {
		t := &s.RecordTypes[at]
		if length := selections[at].length; t.Length == 0 && length < s.RecordLength {
			t.Length = length
		}
	}
}

func longestOf(records []*item) (length int) {
	for _, record := range records {
		length = max(length, record.width*max(record.occurs, 1))
	}
	return length
}

// An amendment is a column of the schema that changes the copybook's column of its name.
type amendment struct {
	schema.Column
	isUsed bool
}

// takeAmendments leaves a schema only the columns that come from a file's name.
func takeAmendments(s *schema.Schema) (amendments []*amendment, err error) {
	var fromName []schema.Column
	for _, c := range s.Columns {
		isDescribed := c.Width+c.FieldNumber+c.Occurs+len(c.Entry)+len(c.Branches) > 0 || c.Picture+c.Usage+c.Sign+c.FromHeader != ""
		switch {
		case c.FromFilename != nil:
			fromName = append(fromName, c)
		case isDescribed:
			return nil, errors.New("it gives the columns their places, so the schema's columns can have only a name, with type, format, null-if or filler")
		default:
			amendments = append(amendments, &amendment{Column: c})
		}
	}
	s.Columns = fromName
	return amendments, nil
}

// A node is an item that becomes a column, or else some branches.
type node struct {
	item     *item
	isFiller bool   // a list that only takes room
	entry    []node // of a list of groups
	branches [][]node
}

// A selection is what one record type takes of a copybook.
type selection struct {
	// used has the items that its use names, and usedByOthers those of the other types.
	used, usedByOthers []*item
	nodes              []node
	length             int  // of its level 01
	slides             bool // fields move up behind a list that is not full
	err                error
}

// selectAll returns a selection for each record type, or one if the schema has no types.
func (b *book) selectAll(s *schema.Schema) (selections []*selection, err error) {
	var allUsed []*item
	types := s.Types()
	for at := range types {
		sel, err := b.findUsed(&types[at])
		if err != nil {
			return nil, err
		}
		selections = append(selections, sel)
		allUsed = append(allUsed, sel.used...)
	}
	for at, sel := range selections {
		if types[at].IsSkipped {
			continue
		}
		sel.usedByOthers = allUsed
		sel.slides = !s.FullOccurs
		records := sel.choose(b.records)
		if slices.ContainsFunc(records[1:], func(record *item) bool { return record.redefines == "" }) {
			return nil, errSeveralRecords(records)
		}
		sel.length = longestOf(records)
		sel.nodes = sel.selectArea(records, true)
		if len(sel.nodes) == 0 {
			return nil, errorAt(records[0].line, "the record has nothing but fillers")
		}
		if sel.err != nil {
			return nil, sel.err
		}
	}
	return selections, nil
}

func errSeveralRecords(records []*item) error {
	return errorAt(records[1].line, "there are %d records of level 01, such as %s and %s; say in a --schema which to load, as in record-types: [{use: %[3]s}], "+
		"or give each type a condition, as in {use: %[3]s, where: {column: FIELD, is: VALUE}}", len(records), records[0], records[1])
}

func (b *book) findUsed(t *schema.RecordType) (*selection, error) {
	if len(t.Columns) > 0 {
		return nil, fmt.Errorf("it gives the columns, so the record type %s can have none in the schema", t.Name)
	}
	sel := &selection{}
	for _, name := range t.Use {
		found := b.find(name, sel.used)
		if len(found) != 1 || found[0].level > deepestLevel {
			return nil, fmt.Errorf("use: %w", notOne(name, found))
		}
		sel.used = append(sel.used, found[0])
		t.Name = cmp.Or(t.Name, columnName(found[0].name))
	}
	t.Use = nil
	return sel, nil
}

// choose returns those items of an area that the type uses. If it names none, they are those that no other type does.
func (sel *selection) choose(area []*item) []*item {
	own := slices.DeleteFunc(slices.Clone(area), func(it *item) bool { return !slices.ContainsFunc(sel.used, it.holds) })
	spare := slices.DeleteFunc(slices.Clone(area), func(it *item) bool { return slices.ContainsFunc(sel.usedByOthers, it.holds) })
	switch {
	case len(own) > 0:
		return own
	case len(spare) > 0:
		return spare
	}
	return area
}

// selectArea is told whether nothing follows the area in its record.
func (sel *selection) selectArea(area []*item, isLast bool) []node {
	var branches [][]node
	for _, it := range sel.choose(area) {
		if len(area) > 1 && !isLast && sel.slides && it.varies() {
			sel.err = errorAt(it.line, "%s has an OCCURS DEPENDING ON and shares its bytes by REDEFINES, so the fields after it have no clear place; "+
				"if they never move, give the schema full-occurs: true", it)
		}
		nodes := sel.selectItem(it, isLast)
		if len(area) == 1 || slices.ContainsFunc(nodes, isColumn) {
			branches = append(branches, nodes)
		}
	}
	switch len(branches) {
	case 0:
		return nil
	case 1:
		return branches[0]
	}
	return []node{{branches: branches}}
}

func isColumn(n node) bool { return !n.isFiller }

func (sel *selection) selectItem(it *item, isLast bool) []node {
	var inner []node
	for at, area := range it.areas {
		inner = append(inner, sel.selectArea(area, isLast && it.occurs == 0 && at == len(it.areas)-1)...)
	}
	isNamedField := it.field != nil && it.name != ""
	switch {
	case isNamedField:
		return []node{{item: it}}
	case it.occurs == 0:
		return inner
	case slices.ContainsFunc(inner, isColumn):
		return []node{{item: it, entry: inner}}
	case it.counter != nil:
		return []node{{item: it, isFiller: true}}
	}
	return nil
}

// builder makes the columns of one record type.
type builder struct {
	names      map[*item]string
	amendments []*amendment
	built      map[*item]bool
}

// columns returns some nodes' columns, whose starts count from a position.
func (b *builder) columns(nodes []node, origin int) (columns []schema.Column, err error) {
	for _, n := range nodes {
		var c schema.Column
		if n.item != nil {
			c, err = b.column(n, origin)
		}
		for _, branch := range n.branches {
			inBranch, err := b.columns(branch, origin)
			if err != nil {
				return nil, err
			}
			c.Branches = append(c.Branches, inBranch)
		}
		if err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
}

func (b *builder) column(n node, origin int) (c schema.Column, err error) {
	it := n.item
	c = schema.Column{Name: b.names[it], Start: it.start - origin, Width: it.width}
	c.Occurs = it.occurs
	c.IsFiller = n.isFiller
	if it.counter != nil {
		if !b.built[it.counter] {
			return c, errorAt(it.line, "%s is DEPENDING ON %s, which lies in a branch that its record type does not use", it, it.counter)
		}
		c.DependingOn = b.names[it.counter]
	}
	if it.field != nil && !n.isFiller {
		c.Clauses = it.Clauses
	}
	b.built[it] = true
	c.Entry, err = b.columns(n.entry, it.start)
	b.amend(&c)
	return c, err
}

func (b *builder) amend(c *schema.Column) {
	for _, a := range b.amendments {
		if fold(a.Name) != fold(c.Name) {
			continue
		}
		a.isUsed = true
		c.Type = a.Type
		c.Scale = a.Scale
		c.Precision = a.Precision
		c.Format = a.Format
		c.NullIf = a.NullIf
		c.Pad = a.Pad
		c.IsFiller = c.IsFiller || a.IsFiller
		if a.IsFiller && !slices.ContainsFunc(c.Entry, schema.Column.Varies) {
			c.Entry = nil
		}
	}
}

func columnName(name string) string { return strings.ReplaceAll(name, "-", "_") }
