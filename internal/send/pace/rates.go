package pace

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/daytime"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Rates are in bytes a second, and 0 is no limit.
type Rates struct {
	// Usual holds outside the periods.
	Usual int64
	// Periods are tried in order.
	Periods []Period
}

// Period is a part of the day with a rate of its own.
type Period struct {
	rate int64
	// A period that ends before it starts goes past midnight, and belongs to the day on which it starts.
	from, to time.Duration
	days     []time.Weekday // empty for all
	zone     *time.Location
}

var periodForm = regexp.MustCompile(`^(?:([A-Za-z, -]+?)\s+)?([\d:]+)\s*-\s*([\d:]+)(?:\s+(\S+))?\s*=(.*)$`)

// ParsePeriod reads "[DAYS] FROM-TO [ZONE]=RATE".
func ParsePeriod(text string) (Period, error) {
	parts := periodForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Period{}, errors.New("write it as '08:00-18:00=2MB', or with days and a zone as 'mon-fri 08:00-18:00 Europe/Oslo=2MB'")
	}
	var p Period
	var fromErr, toErr, zoneErr, rateErr error
	p.from, fromErr = daytime.ParseTime(parts[2])
	p.to, toErr = daytime.ParseTime(strings.Replace(parts[3], "24:00", "00:00", 1))
	p.zone, zoneErr = daytime.ParseZone(parts[4])
	if rate := strings.TrimSpace(parts[5]); !strings.EqualFold(rate, "unlimited") {
		p.rate, rateErr = expression.ParseRate(rate)
	}
	if rateErr == nil && p.rate == 0 && !strings.EqualFold(strings.TrimSpace(parts[5]), "unlimited") {
		rateErr = errors.New("give a rate above 0, or unlimited")
	}
	for text := range strings.FieldsFuncSeq(parts[1], func(r rune) bool { return r == ',' }) {
		days, err := daytime.ParseDays(text)
		if err != nil {
			return p, err
		}
		p.days = append(p.days, days...)
	}
	return p, cmp.Or(fromErr, toErr, zoneErr, rateErr)
}

func (p Period) has(t time.Time) bool {
	t = t.In(p.zone)
	now := daytime.Of(t)
	isOn := func(day time.Weekday) bool { return len(p.days) == 0 || slices.Contains(p.days, day) }
	if p.from < p.to {
		return isOn(t.Weekday()) && p.from <= now && now < p.to
	}
	yesterday := (t.Weekday() + 6) % 7
	return (isOn(t.Weekday()) && p.from <= now) || (isOn(yesterday) && now < p.to)
}

// At returns the rate at a time.
func (r Rates) At(t time.Time) int64 {
	for _, p := range r.Periods {
		if p.has(t) {
			return p.rate
		}
	}
	return r.Usual
}

// Lowest returns 0 if there is never a limit.
func (r Rates) Lowest() int64 {
	lowest := r.Usual
	for _, p := range r.Periods {
		if lowest == 0 || (p.rate > 0 && p.rate < lowest) {
			lowest = p.rate
		}
	}
	return lowest
}
