package expression

import (
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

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
