package datepattern

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Format writes a time. It goes field by field, since a Go layout cannot quote text.
func (p *Pattern) Format(t time.Time) string {
	var text strings.Builder
	for _, s := range p.steps {
		switch {
		case s.part == literal:
			text.WriteByte(s.text)
		case s.layout == shortHour:
			text.WriteString(strconv.Itoa(t.Hour()))
		default:
			text.WriteString(strings.TrimPrefix(t.Format(s.layout), "."))
		}
	}
	return text.String()
}

// Time reads a text. One without an offset is a time in the given zone.
func (p *Pattern) Time(text string, zone *time.Location) (time.Time, error) {
	var m Moment
	if err := p.Read(&m, []byte(text)); err != nil {
		return time.Time{}, err
	}
	const anyLeapYear = 2000 // for a pattern without a year
	checked := m
	checked.Year = cmp.Or(m.Year, anyLeapYear)
	if _, exists := checked.Days(); !exists {
		return time.Time{}, ErrNoSuchTime
	}
	switch {
	case m.ZoneName != "":
		return m.inNamedZone(zone)
	case p.HasZone() && m.Offset == 0:
		return m.in(time.UTC), nil
	case p.HasZone():
		return m.in(time.FixedZone("", m.Offset*60)), nil
	}
	return m.in(zone), nil
}

func (m *Moment) in(zone *time.Location) time.Time {
	return time.Date(m.Year, time.Month(m.Month), m.Day, m.Hour, m.Minute, m.Second, m.Nanosecond, zone)
}

// inNamedZone knows only the names of the given zone, since a name such as CST stands for several offsets.
func (m *Moment) inNamedZone(zone *time.Location) (time.Time, error) {
	const clock = "2006-01-02 15:04:05.999999999 "
	t, err := time.ParseInLocation(clock+"MST", m.in(time.UTC).Format(clock)+m.ZoneName, zone)
	if err != nil || t.Location() != zone {
		return time.Time{}, UnknownZone(m.ZoneName)
	}
	return t, nil
}

// UnknownZone is the error for a zone's name that does not tell its offset.
func UnknownZone(name string) error {
	return fmt.Errorf("has the zone %s, whose offset from UTC is not known", name)
}
