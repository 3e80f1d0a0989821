package copybook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// An item is an entry in its place in a record: a group, or a field.
type item struct {
	entry
	parent *item // of a level 88, the item that it tests; of a level 66, its record
	// areas has a group's items. Those that redefine each other share an area.
	areas [][]*item
	field *picture.Field // nil for a group
	// start counts from that of the record, and width is of one entry. Both are as if all lists were full.
	start, width int
	counter      *item // the field that it is DEPENDING ON
}

// A book is a copybook whose items have their places.
type book struct {
	records     []*item
	byName      map[string][]*item
	decimalMark string
	isGnuCOBOL  bool
}

func newBook(entries []entry, s *schema.Schema) (*book, error) {
	const mostEntries = 5 * schema.MaxColumns
	if len(entries) > mostEntries {
		return nil, fmt.Errorf("it has over %d entries", mostEntries)
	}
	b := &book{byName: map[string][]*item{}, decimalMark: s.DecimalMark, isGnuCOBOL: s.Compiler == schema.GnuCOBOL}
	var last *item
	for _, e := range entries {
		next, err := b.add(&item{entry: e}, last)
		if err != nil {
			return nil, err
		}
		last = next
	}
	if len(b.records) == 0 {
		return nil, errors.New("it describes no record")
	}
	for _, record := range b.records {
		if err := b.describe(record); err != nil {
			return nil, err
		}
		if _, err := b.place(record, 0); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// add puts an item in the tree, given the last group or field before it. It returns the last one now.
func (b *book) add(it, last *item) (*item, error) {
	switch {
	case it.level == constantLevel:
		return last, nil
	case it.level == standaloneLevel: // it is in no record
		return it, nil
	case (it.level == renamesLevel) != (len(it.renames) > 0):
		return nil, errorAt(it.line, "level 66 and RENAMES go together")
	case it.level > deepestLevel && last == nil:
		return nil, errorAt(it.line, "level %d needs a field before it", it.level)
	case it.level > deepestLevel && last.level == standaloneLevel:
		return last, nil
	}
	if it.name != "" {
		b.byName[fold(it.name)] = append(b.byName[fold(it.name)], it)
	}
	switch it.level {
	case conditionLevel:
		it.parent = last
		return last, nil
	case renamesLevel:
		it.parent = last.record()
		return it, nil
	case 1:
		b.records = append(b.records, it)
		return it, nil
	}
	if last == nil { // the program that copies these fields has their level 01
		last = &item{entry: entry{line: it.line, level: 1}}
		b.records = append(b.records, last)
	}
	if last.level > deepestLevel {
		return nil, errorAt(it.line, "a record cannot go on after a level %d", last.level)
	}
	it.parent = last
	for it.parent.level >= it.level {
		it.parent = it.parent.parent
	}
	return it, it.parent.adopt(it)
}

func (it *item) adopt(child *item) error {
	last := len(it.areas) - 1
	startsCopybook := last < 0 && it.parent == nil && it.name == "" // what it redefines is in the program
	isRedefined := func(other *item) bool { return fold(other.name) == fold(child.redefines) }
	switch {
	case it.Picture != "":
		return errorAt(child.line, "%s lies within %s, which has a picture and so is no group", child, it)
	case child.redefines == "" || startsCopybook:
		it.areas = append(it.areas, []*item{child})
	case last >= 0 && slices.ContainsFunc(it.areas[last], isRedefined):
		it.areas[last] = append(it.areas[last], child)
	default:
		return errorAt(child.line, "%s redefines %s, which is not the item before it at its level", child, child.redefines)
	}
	return nil
}

func (it *item) String() string { return cmp.Or(it.name, "FILLER") }

func (it *item) record() *item {
	for it.parent != nil {
		it = it.parent
	}
	return it
}

func (it *item) children() []*item { return slices.Concat(it.areas...) }

// holds reports whether another item is this one, or lies within it.
func (it *item) holds(other *item) bool {
	for other != nil && other != it {
		other = other.parent
	}
	return other == it
}

// list returns the nearest group around an item that has an OCCURS, or nil.
func (it *item) list() *item {
	outer := it.parent
	for outer != nil && outer.occurs == 0 {
		outer = outer.parent
	}
	return outer
}

// varies reports whether an item takes more bytes in some records than in others.
func (it *item) varies() bool {
	return it.dependingOn != nil || slices.ContainsFunc(it.children(), (*item).varies)
}

// describe hands a group's clauses down, and finds out what each field holds.
func (b *book) describe(it *item) (err error) {
	if len(it.areas) == 0 {
		err = b.describeField(it)
	}
	if err == nil && it.dependingOn != nil {
		it.counter, err = b.findCounter(it)
	}
	if err != nil {
		return errorAt(it.line, "%s: %w", it, err)
	}
	for _, child := range it.children() {
		child.Usage = cmp.Or(child.Usage, it.Usage)
		child.isSynchronized = child.isSynchronized || it.isSynchronized
		isSignedZoned := strings.HasPrefix(child.Picture, "S") && cmp.Or(child.Usage, picture.Display) == picture.Display
		if len(child.areas) > 0 || isSignedZoned {
			child.Sign = cmp.Or(child.Sign, it.Sign)
		}
		if err := b.describe(child); err != nil {
			return err
		}
	}
	return nil
}

func (b *book) describeField(it *item) (err error) {
	if it.Usage == picture.Display {
		it.Usage = ""
	}
	if it.field, err = it.Compile(b.decimalMark); err != nil {
		return err
	}
	isTiny := it.field.IsBinary() && 0 < it.field.Digits && it.field.Digits <= 2
	if b.isGnuCOBOL && isTiny {
		it.size = 1
	}
	return it.field.Resize(cmp.Or(it.size, it.field.Size))
}

func (b *book) findCounter(list *item) (*item, error) {
	var counter *item
	for _, found := range b.lookUp(list.dependingOn) { // of several, the nearest
		isInScope := found.list() == nil || found.list().holds(list)
		if found.field != nil && found.record() == list.record() && found != list && isInScope {
			counter = found
		}
	}
	if counter == nil || !counter.field.IsExact() || counter.field.Scale != 0 || counter.occurs > 0 {
		return nil, fmt.Errorf("it is DEPENDING ON %s, which must be a whole number that comes before it in the record", list.dependingOn[0])
	}
	return counter, nil
}

// lookUp returns all items that a reference may mean.
func (b *book) lookUp(names reference) (found []*item) {
	for _, it := range b.byName[fold(names[0])] {
		groups := names[1:]
		for outer := it.parent; outer != nil && len(groups) > 0; outer = outer.parent {
			if fold(outer.name) == fold(groups[0]) {
				groups = groups[1:]
			}
		}
		if len(groups) == 0 {
			found = append(found, it)
		}
	}
	return found
}
