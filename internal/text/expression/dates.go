package expression

import (
	"fmt"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// literalZones holds the time zones that stand in settings. Loading one reads a file.
var literalZones sync.Map

func keepZone(name string) error {
	zone, err := time.LoadLocation(name)
	if err == nil {
		literalZones.Store(name, zone)
	}
	return err
}

func zoneFor(name string) (*time.Location, error) {
	if zone, kept := literalZones.Load(name); kept {
		return zone.(*time.Location), nil
	}
	return time.LoadLocation(name)
}

func compileDatePattern(source string) (*datepattern.Pattern, error) {
	pattern, err := datepattern.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("the date pattern %w", err)
	}
	return pattern, nil
}

func formatDate(t time.Time, source string) (string, error) {
	pattern, err := compileDatePattern(source)
	if err != nil {
		return "", err
	}
	return pattern.Format(t), nil
}

func parseDate(text, source string) (time.Time, error) {
	pattern, err := compileDatePattern(source)
	if err != nil {
		return time.Time{}, err
	}
	t, err := pattern.Time(text, time.Local)
	if err != nil {
		return t, fmt.Errorf("%q is not a date of the form %s: it %w", text, source, err)
	}
	return t, nil
}
