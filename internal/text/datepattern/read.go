package datepattern

import (
	"bytes"
	"errors"
	"strings"
	"time"
)

// Both errors read well after the text.
var (
	ErrMismatch   = errors.New("does not fit the pattern")
	ErrNoSuchTime = errors.New("is not in the calendar")
)

// Moment is a date and a time of day as a text gave them.
type Moment struct {
	Year, Month, Day     int
	Hour, Minute, Second int
	Nanosecond           int
	Offset               int    // minutes east of UTC
	ZoneName             string // set for a name such as CET, whose offset the text does not tell
}

// Read fills a moment from a text. It does not check the calendar: Days does.
func (p *Pattern) Read(m *Moment, text []byte) error {
	s := scanner{rest: text}
	values := [partCount]int{month: 1, day: 1}
	zone := ""
	for i := range p.steps {
		step := &p.steps[i]
		switch step.part {
		case literal:
			isMoreBlank := step.text == ' ' && i > 0 && p.steps[i-1].text == ' '
			if !isMoreBlank {
				s.literal(step.text)
			}
		case zoneName:
			zone = s.letters()
		default:
			value := s.field(step)
			s.expect(!step.isRepeat || value == values[step.part])
			values[step.part] = value
		}
	}
	if s.failed || len(s.rest) > 0 {
		return ErrMismatch
	}
	*m = Moment{
		Year: values[year], Month: values[month], Day: values[day], Offset: values[offset],
		Hour: values[hour], Minute: values[minute], Second: values[second], Nanosecond: values[fraction],
	}
	if zone != "" && !p.has[offset] && !isUTC(zone) {
		m.ZoneName = zone
	}
	return p.resolveParts(m, &values)
}

func isUTC(zone string) bool { return strings.EqualFold(zone, "UTC") || strings.EqualFold(zone, "GMT") }

// literal reads one byte. A blank stands for any number of them.
func (s *scanner) literal(b byte) {
	if len(s.rest) == 0 || s.rest[0] != b {
		s.failed = true
		return
	}
	s.rest = s.rest[1:]
	if b == ' ' {
		s.rest = bytes.TrimLeft(s.rest, " ")
	}
}

func (s *scanner) field(step *step) int {
	most := step.most
	if step.reserved > 0 && step.least < most {
		most = min(most, s.digitsAhead()-step.reserved)
	}
	switch step.part {
	case monthName:
		return s.monthName()
	case weekday:
		return s.weekday()
	case meridiem:
		hours, found := s.meridiem()
		s.expect(found)
		return hours
	case fraction:
		return s.nanoseconds(most)
	case offset:
		return s.offset()
	}
	return s.number(step.least, most)
}

// resolveParts turns a short year, a month's name, a day of the year and AM or PM into the moment's own fields.
func (p *Pattern) resolveParts(m *Moment, values *[partCount]int) error {
	if p.has[shortYear] && !p.has[year] { // as POSIX has it: 1969 to 2068
		m.Year = 1969 + (values[shortYear]+31)%100
	}
	if p.has[monthName] {
		m.Month = values[monthName]
	}
	if p.has[dayOfYear] {
		date := time.Date(m.Year, time.January, values[dayOfYear], 0, 0, 0, 0, time.UTC)
		if date.Year() != m.Year {
			return ErrNoSuchTime
		}
		m.Month = int(date.Month())
		m.Day = date.Day()
	}
	if p.has[meridiem] {
		return m.addMeridiem(values[meridiem])
	}
	return nil
}

func (m *Moment) addMeridiem(hours int) error {
	if m.Hour > 12 {
		return ErrNoSuchTime
	}
	m.Hour = m.Hour%12 + hours
	return nil
}

var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// Days counts from 1970, and reports whether the calendar and the clock have the moment.
// It is several times as fast as time.Date.
func (m *Moment) Days() (days int64, exists bool) {
	isMonth := m.Year >= 1 && m.Month >= 1 && m.Month <= 12
	isTimeOfDay := m.Hour <= 23 && m.Minute <= 59 && m.Second <= 59
	if !isMonth || !isTimeOfDay {
		return 0, false
	}
	y := uint(m.Year)
	start := daysBefore[m.Month-1]
	end := daysBefore[m.Month]
	isLeap := y%4 == 0 && (y%100 != 0 || y%400 == 0)
	if isLeap && m.Month >= 2 {
		end++
	}
	if isLeap && m.Month > 2 {
		start++
	}
	const epoch = 719162 // the days from year 1 to 1970
	y--
	days = int64(y*365+y/4-y/100+y/400) + int64(start+m.Day-1) - epoch
	return days, m.Day >= 1 && m.Day <= end-start
}
