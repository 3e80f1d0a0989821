package config

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Expect is an entry under a receiver's expect: files that must come, and by when.
type Expect deadline.Rule

// Settings implements Group.
func (e *Expect) Settings() []Setting {
	return onlyInFile(
		single("name", &e.Name, filled, "", "the files' name as it was sent, or a `GLOB`"),
		single("host", &e.Host, filled, "", "count only files from the host of this `NAME`"),
		single("partner", &e.Partner, filled, "", "count only files that the partner of this `NAME` has signed"),
		single("count", &e.Count, positiveNumber, "", "the `NUMBER` of different files that must come (default 1)"),
		single("min-size", &e.MinSize, expression.ParseSize, "", "count only files of at least this `SIZE`"),
		single("by", &e.By, filled, "", "the deadline, as a `TIME` of day"),
		single("from", &e.From, filled, "", "count only files that land from this `TIME` of day on"),
		single("every", &e.Every, positiveDuration, "", "in place of by, the longest `TIME` between files"),
		single("warn", &e.Warn, positiveDuration, "", "warn this `TIME` before the deadline"),
		single("zone", &e.Zone, filled, "", "the time `ZONE` (default: this host's)"),
		commaList("days", &e.Days, filled, "the `DAYS` of the week, such as mon-fri (default: all)"),
		commaList("holidays", &e.Holidays, filled, "the `DATES` on which nothing is due"),
	)
}

// Validate implements Group.
func (e *Expect) Validate() error { return deadline.Rule(*e).Validate() }

// expectSection is a receiver's key for the files that must come.
func expectSection(field *[]*Expect) Setting {
	return Setting{Key: "expect", Form: Section, Help: "the files that must come", section: func(d document, node *yaml.Node) error {
		if err := entries("expect", field)(d, node); err != nil {
			return err
		}
		seen := map[string]bool{}
		for i, expect := range *field {
			rule := deadline.Rule(*expect)
			if seen[rule.Key()] {
				return d.at(items(node)[i], option.Errorf("expect", "", "an earlier rule has the same name, sender, time and days: keep one"))
			}
			seen[rule.Key()] = true
		}
		return nil
	}}
}

// onlyInFile keeps PIECEWISE_ variables away from the keys of a section. PIECEWISE_FROM is a
// receiver's queue and PIECEWISE_HOST its own name, whatever from and host mean in the section.
func onlyInFile(settings ...Setting) []Setting {
	for i, setting := range settings {
		settings[i].Form = Section
		settings[i].section = func(d document, node *yaml.Node) error {
			values, err := d.values(setting, node)
			if err != nil {
				return err
			}
			return d.at(node, setting.setAll(values))
		}
	}
	return settings
}

func (s Setting) setAll(values []string) error {
	if len(values) > 1 && s.Form != List {
		return option.Errorf(s.Key, "", "it takes one value")
	}
	for _, value := range values {
		if err := s.set(value); err != nil {
			return &Error{Key: s.Key, Value: value, Err: err}
		}
	}
	return nil
}

func filled(value string) (string, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return "", errors.New("it is empty: give a value, or remove the key")
	}
	return value, nil
}

func positiveNumber(value string) (int, error) {
	parsed, err := number[int](value)
	if err != nil || parsed == 0 {
		return 0, errors.New("use a whole number, 1 or more")
	}
	return parsed, nil
}
