package merge

import (
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// infersOrder reports whether the ordering column's values are text that stands for numbers or times.
func (s *sink) infersOrder() bool {
	kind := s.Fields[s.Order].Type.Kind
	isMeantAsText := kind == rows.String && s.orderAsText
	return s.database.HoldsAsText(s.Columns[s.Order], kind) && !isMeantAsText && !slices.Contains(s.Key, s.Order)
}

// storedOrder is the ordering column of a row t.
func (s *sink) storedOrder() string { return "t." + database.Quote(s.Columns[s.Order].Name) }

// rank returns what a value of the ordering column is compared by.
func (s *sink) rank(value string) string {
	if !s.infersOrder() {
		return value + s.database.Ordering(s.Columns[s.Order], s.Fields[s.Order].Type)
	}
	_, rank := s.database.InferredOrder(database.AsText(value))
	return rank
}

// checkOrder refuses to guess at the order of text, unless a file's values and those
// that they meet in the table are all numbers or all times.
func (s *sink) checkOrder() error {
	if !s.infersOrder() {
		return nil
	}
	change := fmt.Sprint("c.c", s.Order)
	var first string
	if found, err := s.tx.Get(`SELECT `+database.AsText(change)+` FROM `+s.Changes+` AS c LIMIT 1`, nil, &first); !found {
		return err
	}
	refuse := func(format string, args ...any) error {
		return rows.Refusef("order-by: the column %q has no type, and %s; give it a type in the schema, or type: string to compare it as text",
			s.settings.OrderBy, fmt.Sprintf(format, args...))
	}
	if database.OrderKind(first) == "" {
		return refuse("%.60q is neither a number nor a time such as 2004-09-28 10:00:00", first)
	}
	type place struct{ value, join string }
	stored := func(table string) place { return place{s.storedOrder(), "JOIN " + table + " AS t ON " + s.sameKey()} }
	places := []place{{change, ""}, stored(s.table())}
	if s.hasDeleted {
		places = append(places, stored(s.deleted()))
	}
	for _, p := range places {
		var other string
		kind, _ := s.database.InferredOrder(database.AsText(p.value))
		query := fmt.Sprintf(`SELECT %s FROM %s AS c %s WHERE %s IS NOT NULL AND %s <> '%s' LIMIT 1`, database.AsText(p.value), s.Changes, p.join, p.value, kind, database.OrderKind(first))
		if found, err := s.tx.Get(query, nil, &other); found {
			return refuse("%.60q cannot be compared with %.60q", other, first)
		} else if err != nil {
			return err
		}
	}
	return nil
}
