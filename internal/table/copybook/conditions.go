package copybook

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// findPlaces puts positions in place of the names in a schema's conditions and totals.
func (b *book) findPlaces(s *schema.Schema, selections []*selection) error {
	if err := b.findCondition(s.Where, selections[0].used); err != nil {
		return fmt.Errorf("where: %w", err)
	}
	for at, t := range s.RecordTypes {
		if err := b.findCondition(t.Where, selections[at].used); err != nil {
			return fmt.Errorf("record type %s: where: %w", t.Name, err)
		}
	}
	for key, total := range map[string]*schema.Total{"header-count": s.HeaderCount, "trailer-count": s.TrailerCount, "trailer-sum": s.TrailerSum} {
		if total == nil {
			continue
		}
		if err := b.findPlace(&total.Place, nil); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	for _, c := range s.InRows() {
		if s.TrailerSum != nil && fold(c.Name) == fold(s.TrailerSum.Of) {
			s.TrailerSum.Of = c.Name
		}
	}
	return nil
}

var qualifier = regexp.MustCompile(`(?i)\s+(OF|IN)\s+`)

// find returns the items that a name in a schema may mean. It prefers those in the records of some others.
func (b *book) find(name string, near []*item) []*item {
	names := qualifier.Split(strings.TrimSpace(name), -1)
	for i := range names {
		names[i] = withoutTags(names[i])
	}
	found := b.lookUp(names)
	nearby := slices.DeleteFunc(slices.Clone(found), func(it *item) bool { return !slices.ContainsFunc(near, it.record().holds) })
	if len(nearby) > 0 {
		return nearby
	}
	return found
}

func notOne(name string, found []*item) error {
	if len(found) < 2 {
		return fmt.Errorf("it has no such item as %s", name)
	}
	return fmt.Errorf("lines %d and %d both have %s; add its group, as in %[3]s OF %s", found[0].line, found[1].line, name, found[1].parent)
}

// findPlace gives a place that names an item that item's position. Several items of the name must all have the same.
func (b *book) findPlace(place *schema.Column, near []*item) error {
	if place.Name == "" || place.Width > 0 {
		return nil
	}
	name := place.Name
	found := b.find(name, near)
	if len(found) == 0 || found[0].level == conditionLevel {
		return notOne(name, nil)
	}
	for at, it := range found {
		own, err := b.placeOf(it)
		if err != nil {
			return err
		}
		if at > 0 && (own.Start != place.Start || own.Width != place.Width || own.Clauses != place.Clauses) {
			return notOne(name, []*item{found[0], it})
		}
		*place = own
	}
	return nil
}

// placeOf returns where an item is. A group is text, and so is a level 66 of several fields.
func (b *book) placeOf(it *item) (place schema.Column, err error) {
	ends := []*item{it}
	if it.level == renamesLevel {
		ends = nil
		for _, renamed := range it.renames {
			found := slices.DeleteFunc(b.lookUp(renamed), func(other *item) bool { return other.record() != it.parent })
			if len(found) != 1 {
				return place, errorAt(it.line, "%w", notOne(renamed[0], found))
			}
			ends = append(ends, found[0])
		}
	}
	first := ends[0]
	last := ends[len(ends)-1]
	place = schema.Column{Start: first.start, Width: last.start + last.width - first.start}
	if place.Width <= 0 || last.occurs > 0 || last.list() != nil || !last.hasFixedStart() || last.varies() {
		return place, errorAt(it.line, "%s lies in or after an OCCURS, so it has no fixed position", it)
	}
	if first == last && first.field != nil {
		place.Clauses = first.Clauses
	}
	return place, nil
}

func (b *book) findCondition(c *schema.Condition, near []*item) (err error) {
	switch {
	case c == nil:
		return nil
	case c.Level88 == "":
		return b.findPlace(&c.Place, near)
	}
	found := b.find(c.Level88, near)
	if len(found) != 1 {
		return notOne(c.Level88, found)
	}
	condition := found[0]
	if condition.level != conditionLevel {
		return errorAt(condition.line, "%s is no level 88; write {column: %[1]s, is: VALUE}", condition)
	}
	if c.Place, err = b.placeOf(condition.parent); err != nil {
		return err
	}
	c.Level88 = ""
	for _, r := range condition.values {
		values := r.expand(c.Place)
		if values == nil {
			return errorAt(condition.line, "the values of %s cannot be listed; write {column: %s, is: [VALUES]}", condition, condition.parent)
		}
		c.Values = append(c.Values, values...)
	}
	return nil
}

// expand lists the values of a literal, or of a range of whole numbers or of the letters A to Z. It returns nil
// for another range, and if the field can hold values in between, such as 1.5 or AB.
func (r valueRange) expand(place schema.Column) (values []string) {
	const longestRange = 1000
	from := valueOf(r.from, place)
	if r.to == "" {
		return []string{from}
	}
	to := valueOf(r.to, place)
	fillsText := isText(place) && len(from) == place.Width && len(to) == place.Width
	if !fillsText && !isWholeNumber(place) {
		return nil
	}
	if isLetter(from) && isLetter(to) {
		for letter := from[0]; letter <= to[0]; letter++ {
			values = append(values, string(letter))
		}
		return values
	}
	first, errFirst := strconv.ParseInt(from, 10, 32)
	last, errLast := strconv.ParseInt(to, 10, 32)
	if errFirst != nil || errLast != nil || last-first > longestRange {
		return nil
	}
	for number := first; number <= last; number++ {
		values = append(values, fmt.Sprintf("%0*d", len(from), number))
	}
	return values
}

func isText(place schema.Column) bool {
	return place.Clauses == picture.Clauses{} || strings.ContainsAny(place.Picture, "XA")
}

func isWholeNumber(place schema.Column) bool {
	field, err := place.Compile("")
	return err == nil && field.IsExact() && field.Scale <= 0
}

func isLetter(value string) bool { return len(value) == 1 && 'A' <= value[0] && value[0] <= 'Z' }

// valueOf spells a literal as a schema does.
func valueOf(literal string, place schema.Column) string {
	literal, fills := strings.CutPrefix(literal, "ALL ")
	word := strings.ToUpper(literal)
	quote := strings.IndexAny(literal, `'"`)
	switch {
	case strings.HasPrefix(word, "SPACE"):
		return ""
	case strings.HasPrefix(word, "LOW-VALUE"):
		return "X'00'"
	case strings.HasPrefix(word, "HIGH-VALUE"):
		return "X'FF'"
	case strings.HasPrefix(word, "ZERO") && isText(place):
		return strings.Repeat("0", place.Width)
	case strings.HasPrefix(word, "ZERO"):
		return "0"
	case quote < 0:
		return literal
	}
	mark := literal[quote : quote+1]
	text := strings.ReplaceAll(strings.TrimSuffix(literal[quote+1:], mark), mark+mark, mark)
	switch {
	case word[0] == 'X':
		return "X'" + text + "'"
	case fills && text != "":
		return strings.Repeat(text, place.Width/len(text)+1)[:place.Width]
	}
	return text
}
