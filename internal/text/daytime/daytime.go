// Package daytime reads times of day, days of the week and time zones as people write them.
package daytime

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // for hosts and containers that have no zones of their own
)

// Day is the length of a day on a wall clock.
const Day = 24 * time.Hour

// ParseZone returns the host's own zone for "".
func ParseZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errors.New("use a zone such as Europe/Oslo, America/New_York or UTC")
	}
	return zone, nil
}

// ParseDays reads one day, or a range such as mon-fri.
func ParseDays(text string) (days []time.Weekday, err error) {
	firstName, lastName, isRange := strings.Cut(text, "-")
	if !isRange {
		lastName = firstName
	}
	first, hasFirst := parseWeekday(firstName)
	last, hasLast := parseWeekday(lastName)
	if !hasFirst || !hasLast {
		return nil, errors.New("use days or ranges, such as mon-fri or mon,wed,sat-sun")
	}
	for weekday := first; weekday != last; weekday = (weekday + 1) % 7 {
		days = append(days, weekday)
	}
	return append(days, last), nil
}

func parseWeekday(name string) (time.Weekday, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	for weekday := range time.Weekday(7) {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(weekday.String()), name) {
			return weekday, true
		}
	}
	return 0, false
}

// ParseTime returns how far a wall clock is past midnight at a time such as 06:00.
func ParseTime(text string) (time.Duration, error) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return Of(parsed), nil
		}
	}
	return 0, errors.New("use a time of day from '00:00' to '23:59:59'")
}

// Of returns how far the wall clock of a time's zone is past midnight.
func Of(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration(hour*3600+minute*60+second) * time.Second
}
