package orc

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a file names its writer's zone, which this host may not know

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	secondsPerDay = 86_400
	startOf1900   = -2_208_988_800
	// firstGregorianDay is 15 October 1582, in seconds.
	firstGregorianDay = -141_427 * secondsPerDay
)

// clock knows what a file's writer called a moment: its time zone and its calendar.
type clock struct {
	isHybrid, isFromJava bool
	needsZone            bool
	note                 format.NoteFunc

	zone           *time.Location
	zoneName       string
	offsetIn2015   int64
	standardOffset int64
	// The offset that was looked up last, and the seconds in which it holds.
	offset, from, until int64
}

func newClock(tail *orcfile.Tail, note format.NoteFunc) *clock {
	isLocal := func(t orcfile.Type) bool { return t.Kind == orcfile.Timestamp }
	return &clock{isHybrid: tail.IsHybrid, isFromJava: tail.IsFromJava, needsZone: slices.ContainsFunc(tail.Types, isLocal), note: note}
}

// setZone takes the name in a stripe's footer.
func (c *clock) setZone(name string) error {
	if !c.needsZone || (c.zone != nil && name == c.zoneName) {
		return nil
	}
	zone, err := findZone(name)
	if err != nil {
		return rows.Refusef("its timestamps were written in the time zone %.80q, which is unknown; have it written in UTC", name)
	}
	if name == "" && c.zone == nil {
		c.note(format.Hintf(nil, "it does not say in which time zone its timestamps were written, so this host's was assumed; "+
			"if it was another, set the variable TZ to that and load the file again"))
	}
	c.zone = zone
	c.zoneName = name
	_, offset := time.Date(2015, 1, 1, 0, 0, 0, 0, zone).Zone()
	c.offsetIn2015 = int64(offset)
	c.standardOffset = standardOffset(zone)
	c.until = c.from
	return nil
}

// findZone reads the names that Java has. Before Hive 1.2 files had none, and readers take their own.
func findZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if fixed, err := time.Parse("-07:00", strings.TrimPrefix(name, "GMT")); err == nil {
		_, offset := fixed.Zone()
		return time.FixedZone(name, offset), nil
	}
	return time.LoadLocation(cmp.Or(shortZoneNames[name], name))
}

// shortZoneNames are those that only Java knows.
//
//nolint:misspell // ECT is European Central Time
var shortZoneNames = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh",
}

// standardOffset returns that of a zone's latest rules, outside summer time.
func standardOffset(zone *time.Location) int64 {
	_, january := time.Date(2100, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(2100, time.July, 1, 0, 0, 0, 0, zone).Zone()
	return int64(min(january, july))
}

// offsetAt returns how far the writer's clock was ahead of UTC. Java knows no history before 1900.
func (c *clock) offsetAt(seconds int64) int64 {
	if c.isFromJava && seconds < startOf1900 {
		return c.standardOffset
	}
	if seconds < c.from || seconds >= c.until {
		c.lookUp(time.Unix(seconds, 0).In(c.zone))
	}
	return c.offset
}

func (c *clock) lookUp(moment time.Time) {
	_, offset := moment.Zone()
	c.offset = int64(offset)
	from, until := moment.ZoneBounds()
	c.from = math.MinInt64
	if !from.IsZero() {
		c.from = from.Unix()
	}
	c.until = math.MaxInt64
	if !until.IsZero() {
		c.until = until.Unix()
	}
}

// calendarShift returns the seconds to add to a moment so that it keeps the year, month and day
// that its writer gave it. Tables count all days by the Gregorian calendar.
func (c *clock) calendarShift(seconds int64) (int64, error) {
	if seconds >= firstGregorianDay || !c.isHybrid {
		return 0, nil
	}
	return julianShift(floorDivide(seconds, secondsPerDay))
}

// julianShift counts in years that start in March, so that a leap day is the last of its year.
func julianShift(days int64) (int64, error) {
	const (
		marchOfYear0 = -719_470 // in the Julian calendar, as days from 1970
		fourYears    = 4*365 + 1
	)
	year := floorDivide(4*(days-marchOfYear0)+3, fourYears)
	dayOfYear := days - marchOfYear0 - floorDivide(year*fourYears, 4)
	gregorian := time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC)
	if dayOfYear == 365 && gregorian.Month() == time.March {
		return 0, fmt.Errorf("is 29 February %d of the Julian calendar, and the Gregorian has no such day", year+1)
	}
	return gregorian.Unix() - days*secondsPerDay, nil
}

// floorDivide rounds down. The divisor is positive.
func floorDivide(number, divisor int64) int64 {
	if number%divisor < 0 {
		return number/divisor - 1
	}
	return number / divisor
}
