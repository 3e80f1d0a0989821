package deadline

import (
	"errors"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/text/daytime"
)

const day = daytime.Day

// calendar has a rule's times and days. Its dates are midnights in UTC, where each day has 24 hours.
type calendar struct {
	zone     *time.Location
	weekdays []time.Weekday // empty for all
	holidays map[string]bool
	// by and from count from midnight, as a clock on the wall shows them.
	by, from time.Duration
}

func newCalendar(r Rule) (calendar, error) {
	var c calendar
	var zoneErr, daysErr, holidaysErr, byErr, fromErr error
	c.zone, zoneErr = daytime.ParseZone(r.Zone)
	c.weekdays, daysErr = parseDays(r.Days)
	c.holidays, holidaysErr = parseHolidays(r.Holidays)
	c.by, byErr = parseTimeOfDay("by", r.By)
	c.from, fromErr = parseTimeOfDay("from", r.From)
	return c, errors.Join(option.Blame("zone", r.Zone, zoneErr), daysErr, holidaysErr, byErr, fromErr)
}

func parseDays(ranges []string) (all []time.Weekday, err error) {
	for _, text := range ranges {
		days, err := daytime.ParseDays(text)
		if err != nil {
			return nil, option.Blame("days", text, err)
		}
		all = append(all, days...)
	}
	return all, nil
}

func parseHolidays(dates []string) (map[string]bool, error) {
	holidays := map[string]bool{}
	for _, date := range dates {
		if _, err := time.Parse(time.DateOnly, date); err != nil {
			return nil, option.Errorf("holidays", date, "use dates such as 2026-12-25")
		}
		holidays[date] = true
	}
	return holidays, nil
}

func parseTimeOfDay(key, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	parsed, err := daytime.ParseTime(text)
	return parsed, option.Blame(key, text, err)
}

// dateOf returns the date that the zone has at a time.
func (c calendar) dateOf(t time.Time) time.Time {
	year, month, dayOfMonth := t.In(c.zone).Date()
	return time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
}

func (c calendar) isWorkday(date time.Time) bool {
	isWeekday := len(c.weekdays) == 0 || slices.Contains(c.weekdays, date.Weekday())
	return isWeekday && !c.holidays[date.Format(time.DateOnly)]
}

// at returns when the zone's clocks show a time of day on a date. Where daylight saving
// repeats or skips that time, it returns the later of the two readings. time.Date promises neither.
func (c calendar) at(date time.Time, timeOfDay time.Duration) time.Time {
	wall := date.Add(timeOfDay)
	withOffsetBefore := wall.Add(-c.offset(wall.Add(-day)))
	offsetAfter := c.offset(wall.Add(day))
	withOffsetAfter := wall.Add(-offsetAfter)
	if c.offset(withOffsetAfter) == offsetAfter {
		return withOffsetAfter
	}
	return withOffsetBefore
}

func (c calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstBy returns the first daily deadline that is not before a time, and its date.
func (c calendar) firstBy(t time.Time) (due, date time.Time) {
	// Daylight saving can push yesterday's deadline past midnight.
	for date = c.dateOf(t).Add(-day); ; date = date.Add(day) {
		due = c.at(date, c.by)
		if c.isWorkday(date) && !due.Before(t) {
			return due, date
		}
	}
}

// lastBy returns the last daily deadline before that of a date.
func (c calendar) lastBy(date time.Time) time.Time {
	for {
		date = date.Add(-day)
		if c.isWorkday(date) {
			return c.at(date, c.by)
		}
	}
}

// opening returns when the clocks last show from before the deadline of a date.
func (c calendar) opening(date time.Time) time.Time {
	if c.from >= c.by {
		date = date.Add(-day)
	}
	return c.at(date, c.from)
}

// addWorkTime adds a duration to a time, and does not count the days that are off.
func (c calendar) addWorkTime(t time.Time, left time.Duration) time.Time {
	for date := c.dateOf(t); ; date = date.Add(day) {
		midnight := c.at(date.Add(day), 0)
		if c.isWorkday(date) {
			if left <= midnight.Sub(t) {
				return t.Add(left)
			}
			left -= midnight.Sub(t)
		}
		t = midnight
	}
}
