package merge

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// The texts whose order is beyond doubt. PostgreSQL reads these patterns too.
var (
	numberText = regexp.MustCompile(`^ *[+-]?[0-9]{1,38}([.][0-9]{1,38})? *$`)
	timeText   = regexp.MustCompile(`^ *([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2})` +
		`(?:[T ]([0-9]{2}:[0-9]{2})(?::([0-9]{2})([.][0-9]{1,38})?)? ?(?:Z|([+-][0-9]{2})(?::?([0-9]{2}))?)?)? *$`)
)

// infersOrder reports whether the ordering column's values are text that stands for numbers or times.
func (s *sink) infersOrder() bool {
	kind := s.fields[s.order].Type.Kind
	isMeantAsText := kind == rows.String && s.orderAsText
	return s.database.holdsAsText(s.columns[s.order], kind) && !isMeantAsText && !slices.Contains(s.key, s.order)
}

// storedOrder is the ordering column of a row t.
func (s *sink) storedOrder() string { return "t." + quote(s.columns[s.order].name) }

// asText allows for a table made by others, whose column may have any type.
func asText(value string) string { return "CAST(" + value + " AS TEXT)" }

// rank returns what a value of the ordering column is compared by.
func (s *sink) rank(value string) string {
	if !s.infersOrder() {
		return value + s.database.ordering(s.columns[s.order], s.fields[s.order].Type)
	}
	_, rank := s.database.inferredOrder(asText(value))
	return rank
}

// checkOrder refuses to guess at the order of text, unless a file's values and those
// that they meet in the table are all numbers or all times.
func (s *sink) checkOrder() error {
	if !s.infersOrder() {
		return nil
	}
	change := fmt.Sprint("c.c", s.order)
	var first string
	if found, err := s.tx.Get(`SELECT `+asText(change)+` FROM `+s.changes+` AS c LIMIT 1`, nil, &first); !found {
		return err
	}
	refuse := func(format string, args ...any) error {
		return rows.Refusef("order-by: the column %q has no type, and %s; give it a type in the schema, or type: string to compare it as text",
			s.settings.OrderBy, fmt.Sprintf(format, args...))
	}
	if kindOf(first) == "" {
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
		kind, _ := s.database.inferredOrder(asText(p.value))
		query := fmt.Sprintf(`SELECT %s FROM %s AS c %s WHERE %s IS NOT NULL AND %s <> '%s' LIMIT 1`, asText(p.value), s.changes, p.join, p.value, kind, kindOf(first))
		if found, err := s.tx.Get(query, nil, &other); found {
			return refuse("%.60q cannot be compared with %.60q", other, first)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func kindOf(text string) string {
	if numberText.MatchString(text) {
		return "number"
	}
	if _, _, isTime := parseTime(text); isTime {
		return "time"
	}
	return ""
}

// parseTime takes a time without an offset for UTC.
func parseTime(text string) (seconds int64, fraction string, isTime bool) {
	part := timeText.FindStringSubmatch(text)
	if part == nil {
		return 0, "", false
	}
	instant, err := time.Parse("2006010215:0405-0700",
		part[1]+part[2]+part[3]+cmp.Or(part[4], "00:00")+cmp.Or(part[5], "00")+cmp.Or(part[7], "+00")+cmp.Or(part[8], "00"))
	return instant.Unix(), part[6], err == nil
}

// rankBias gives all numbers one sign and as many digits.
var rankBias, _ = new(big.Rat).SetString("2e38")

// rankOf returns a text that sorts as a number or a time does, or the lowest for a null.
func rankOf(text string) string {
	if seconds, fraction, isTime := parseTime(text); isTime {
		return fmt.Sprint(seconds+2e12) + strings.TrimRight(fraction, ".0")
	}
	number, isNumber := new(big.Rat).SetString(strings.TrimSpace(text))
	if !isNumber {
		return ""
	}
	return number.Add(number, rankBias).FloatString(38)
}
