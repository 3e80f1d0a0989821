// Package moment reads a point in time as people type it: a date, a time of day, or how long ago.
package moment

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errUnreadable = errors.New("use a date (2026-01-31), a time (18:00), both ('2026-01-31 18:00', 'yesterday 18:00'), or how long ago (90m, 12h, 7d)")

const day = 24 * time.Hour

// Span is what a text stands for. For a whole day or month, End is the start of the next.
// Otherwise it is Start.
type Span struct{ Start, End time.Time }

// Parse takes a text without a zone to be in that of now. A time of day alone is the last time that the clock showed it.
func Parse(text string, now time.Time) (Span, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if age, isAge := parseAge(text); isAge {
		return at(now.Add(-age)), nil
	}
	if span, isDate := parseDate(text, now); isDate {
		return span, nil
	}
	span, isTime := parseDate("TODAY "+text, now)
	if !isTime {
		return Span{}, errUnreadable
	}
	if span.Start.After(now) {
		return at(span.Start.AddDate(0, 0, -1)), nil
	}
	return span, nil
}

func at(t time.Time) Span { return Span{t, t} }

var (
	utcName  = regexp.MustCompile(` ?(UTC|GMT)$`)
	dateEnd  = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)T`)
	zoneGap  = regexp.MustCompile(` ([+-]\d|Z$)`)
	clocks   = []string{"15:04", "15:04:05", "3PM", "3:04PM", "3 PM", "3:04 PM"}
	zones    = []string{"", "Z07:00", "Z0700", "Z07"}
	dateOnly = "2006-1-2"
)

func parseDate(text string, now time.Time) (Span, bool) {
	text = strings.NewReplacer("TODAY", now.Format(time.DateOnly), "YESTERDAY", now.AddDate(0, 0, -1).Format(time.DateOnly)).Replace(text)
	if start, err := time.ParseInLocation(dateOnly, text, now.Location()); err == nil {
		return Span{start, start.AddDate(0, 0, 1)}, true
	}
	if start, err := time.ParseInLocation("2006-01", text, now.Location()); err == nil {
		return Span{start, start.AddDate(0, 1, 0)}, true
	}
	text = utcName.ReplaceAllString(text, "Z")
	text = dateEnd.ReplaceAllString(text, "$1 ")
	text = zoneGap.ReplaceAllString(text, "$1")
	for _, clock := range clocks {
		for _, zone := range zones {
			if t, err := time.ParseInLocation(dateOnly+" "+clock+zone, text, now.Location()); err == nil {
				return at(t), true
			}
		}
	}
	return Span{}, false
}

var units = map[string]time.Duration{
	"S": time.Second, "SEC": time.Second, "SECOND": time.Second,
	"M": time.Minute, "MIN": time.Minute, "MINUTE": time.Minute,
	"H": time.Hour, "HOUR": time.Hour,
	"D": day, "DAY": day, "W": 7 * day, "WEEK": 7 * day, "Y": 365 * day, "YEAR": 365 * day,
}

var amount = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([A-Z]+) ?`)

// No history reaches further back than this, and a time.Duration can hold it.
const longestAge = 200 * 365 * day

// parseAge reads such texts as 12H, 1D12H and 2 DAYS AGO.
func parseAge(text string) (time.Duration, bool) {
	if text == "NOW" {
		return 0, true
	}
	rest := strings.TrimPrefix(strings.TrimSuffix(text, " AGO"), "-")
	var age float64
	for {
		match := amount.FindStringSubmatch(rest)
		if match == nil {
			return 0, false
		}
		name := match[2]
		if len(name) > len("MS") {
			name = strings.TrimSuffix(name, "S")
		}
		count, err := strconv.ParseFloat(match[1], 64)
		if err != nil || units[name] == 0 {
			return 0, false
		}
		age += count * float64(units[name])
		rest = rest[len(match[0]):]
		if rest == "" {
			return time.Duration(min(age, float64(longestAge))), true
		}
	}
}
