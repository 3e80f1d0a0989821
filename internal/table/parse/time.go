package parse

import (
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

var (
	errNoSuchTime = errors.New("is not in the calendar; check the column's format, or if it stands for none, give the column null-if")
	errStandard   = errors.New("is not written like 2004-09-28, 28.09.2004 or 28 Sep 2004; give the column a format, such as dd/MM/yyyy or MM/dd/yyyy")
	errTimeOfDay  = errors.New("has a time of day; use the type timestamp")
	// ErrTooFine says that a timestamp would lose digits.
	ErrTooFine = errors.New("is finer than a microsecond")
)

func timeByPattern(pattern *datepattern.Pattern) Func {
	mismatch := fmt.Errorf("does not fit the format %s", pattern)
	return func(column *rows.Vector, value []byte) error {
		var m datepattern.Moment
		if err := pattern.Read(&m, value); err != nil {
			return explainTime(err, mismatch)
		}
		if m.ZoneName != "" {
			return datepattern.UnknownZone(m.ZoneName)
		}
		return appendMoment(column, &m)
	}
}

func standardTime(column *rows.Vector, value []byte) error {
	var m datepattern.Moment
	if err := datepattern.ReadStandard(&m, value); err != nil {
		return explainTime(err, errStandard)
	}
	return appendMoment(column, &m)
}

func explainTime(err, mismatch error) error {
	if errors.Is(err, datepattern.ErrMismatch) {
		return mismatch
	}
	return errNoSuchTime
}

func appendMoment(column *rows.Vector, m *datepattern.Moment) error {
	days, exists := m.Days()
	switch {
	case !exists:
		return errNoSuchTime
	case column.Kind == rows.Date && m.Hour|m.Minute|m.Second|m.Nanosecond != 0:
		return errTimeOfDay
	case column.Kind == rows.Date:
		column.AppendWord(days)
	case m.Nanosecond%1000 != 0:
		return ErrTooFine
	default:
		seconds := int64(m.Hour*3600 + (m.Minute-m.Offset)*60 + m.Second)
		column.AppendWord(days*rows.MicrosPerDay + seconds*rows.MicrosPerSecond + int64(m.Nanosecond/1000))
	}
	return nil
}
