package schema

import (
	"fmt"
	"slices"
)

// OuterRecords counts the parts of the header and of the trailer, in which a Total's Row counts.
// Bytes that are no record count as one part.
func (s *Schema) OuterRecords() (header, trailer int) {
	return min(s.HeaderBytes, 1) + s.HeaderRows, s.TrailerRows + min(s.TrailerBytes, 1)
}

func (s *Schema) checkOuterPlaces() error {
	columns := s.InRows()
	if err := s.checkCondition(s.Where, columns); err != nil {
		return err
	}
	header, trailer := s.OuterRecords()
	if err := s.checkCount(s.HeaderCount, "header", header); err != nil {
		return fmt.Errorf("header-count: %w", err)
	}
	if err := s.checkCount(s.TrailerCount, "trailer", trailer); err != nil {
		return fmt.Errorf("trailer-count: %w", err)
	}
	sum := s.TrailerSum
	if sum == nil {
		return nil
	}
	if !slices.ContainsFunc(columns, func(c Column) bool { return c.Name == sum.Of && c.IsExactNumber() }) {
		return fmt.Errorf("trailer-sum: of: no column of integers or decimals has the name %q", sum.Of)
	}
	if err := s.checkOuterPlace(sum, "trailer", trailer); err != nil {
		return fmt.Errorf("trailer-sum: %w", err)
	}
	return nil
}

func (s *Schema) checkCount(t *Total, part string, records int) error {
	if t == nil {
		return nil
	}
	isType := slices.ContainsFunc(s.RecordTypes, func(other RecordType) bool { return other.Name == t.Of })
	if !isType && !slices.Contains([]string{"", CountRows, CountBody, CountFile}, t.Of) {
		return fmt.Errorf("of: %q is none of rows, body, file and the names of the record types", t.Of)
	}
	return s.checkOuterPlace(t, part, records)
}

func (s *Schema) checkOuterPlace(t *Total, part string, records int) error {
	if t.Row > records {
		return fmt.Errorf("it needs %s-rows of %d or more", part, t.Row)
	}
	return s.checkPlace(&t.Place)
}
