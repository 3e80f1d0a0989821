package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Condition picks the records to load by the text in one place.
type Condition struct {
	// Place has a position, a field's number, or the Name of a column.
	Place  Column
	Values []string
	// Level88 names a condition of a copybook, which then gives the Place and the Values.
	Level88 string
}

// Total is a number in the trailer that the rows must agree with.
type Total struct {
	// Place has a position or a field's number, and may have a type.
	Place Column
	Row   int    // of the trailer, from 1
	Of    string // a sum's column, or what a count counts
}

// What a trailer's count may count.
const (
	CountRows = "rows" // those that are loaded, good or bad
	CountBody = "body" // also the records of other types
	CountFile = "file" // also the lines before them, and the trailer
)

func condition(target **Condition) setter {
	return func(node *yaml.Node) error {
		c := &Condition{}
		*target = c
		if node.Kind == yaml.ScalarNode {
			return text(&c.Level88)(node)
		}
		return decodePlace(node, &c.Place, map[string]setter{"column": text(&c.Place.Name), "is": texts(&c.Values)})
	}
}

func total(target **Total) setter {
	return func(node *yaml.Node) error {
		t := &Total{Row: 1}
		*target = t
		return decodePlace(node, &t.Place, map[string]setter{
			"of": text(&t.Of), "row": number(&t.Row, 1, maxOuterRows), "type": word(&t.Place.Type), "column": text(&t.Place.Name),
		})
	}
}

func (c *Condition) check() error {
	switch {
	case c == nil:
		return nil
	case len(c.Values) == 0:
		return errors.New("where: it needs the text to look for, as in {start: 0, width: 1, is: D}")
	case c.Place.places() != 1:
		return errors.New("where: give it one of these: a start and a width, a field, or a column")
	}
	return nil
}

func (s *Schema) checkTotals() error {
	if count := s.TrailerCount; count != nil {
		err := s.checkTotal(count)
		if err == nil && !slices.Contains([]string{"", CountRows, CountBody, CountFile}, count.Of) {
			err = fmt.Errorf("of: %q is none of rows, body and file", count.Of)
		}
		if err != nil {
			return fmt.Errorf("trailer-count: %w", err)
		}
	}
	if sum := s.TrailerSum; sum != nil {
		err := s.checkTotal(sum)
		if err == nil && sum.Of == "" {
			err = errors.New("it needs the column to add up, as in of: amount")
		}
		if err != nil {
			return fmt.Errorf("trailer-sum: %w", err)
		}
	}
	return nil
}

func (s *Schema) checkTotal(t *Total) error {
	switch {
	case t.Row > s.TrailerRows:
		return fmt.Errorf("it needs trailer-rows of %d or more", t.Row)
	case t.Place.places() != 1 || t.Place.Name != "":
		return errors.New("give it a start and a width, or in a CSV file a field")
	case t.Place.Type != "" && !t.Place.IsExactNumber():
		return fmt.Errorf("the type %q is none of integer, decimal, zoned and packed", t.Place.Type)
	}
	return s.checkPacked(&t.Place)
}

// places counts the ways in which a Condition or a Total says where its value is.
func (c Column) places() int { return countTrue(c.Width > 0, c.FieldNumber > 0, c.Name != "") }

// IsExactNumber reports whether the column's values add up without rounding.
func (c Column) IsExactNumber() bool {
	kind := c.Field().Type.Kind
	return kind == rows.Integer || kind == rows.Decimal
}

// Like returns the column that reads the total: one in the total's place, with the model's notation.
func (t *Total) Like(model Column) Column {
	column := t.Place
	column.Type = cmp.Or(column.Type, model.Type)
	if kinds[column.Type] == rows.Integer {
		column.Type = "decimal" // a sum may pass 64 bits
	}
	column.Scale = model.Scale
	column.Precision = rows.MaxPrecision
	column.Pad = model.Pad
	return column
}
