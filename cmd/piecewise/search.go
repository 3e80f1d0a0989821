package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/text/moment"
)

// searchKeys are the flags that pick entries of a history.
var searchKeys = []string{"name", "host", "partner", "label", "outcome", "since", "until"}

// search holds those flags as they were typed.
type search struct {
	flags        *pflag.FlagSet
	query        history.Query
	outcomes     []string
	since, until string
}

func addSearchFlags(flags *pflag.FlagSet) *search {
	s := &search{flags: flags}
	flags.StringVar(&s.query.Name, "name", "", "only files whose name matches this `GLOB`, such as 'pay*.dat'")
	flags.StringVar(&s.query.Host, "host", "", "only files from the host with this `NAME`")
	flags.StringVar(&s.query.Partner, "partner", "", "only files signed by the partner with this `NAME`")
	flags.StringVar(&s.query.Label, "label", "", "only what the agent with this `NAME` did")
	flags.StringSliceVar(&s.outcomes, "outcome", nil, "only this `OUTCOME`: "+outcomeNames()+" (repeatable)")
	flags.StringVar(&s.since, "since", "", "only from this `TIME` on: 12h, 7d, yesterday, 18:00, 2026-01-31 or '2026-01-31 18:00'")
	flags.StringVar(&s.until, "until", "", "only up to this `TIME`, or to the end of this day")
	return s
}

func outcomeNames() string {
	var names []string
	for _, outcome := range history.Outcomes {
		names = append(names, string(outcome))
	}
	return strings.Join(names, ", ")
}

// isTyped reports whether any of the flags was given.
func (s *search) isTyped() bool { return slices.ContainsFunc(searchKeys, s.flags.Changed) }

// parse joins the errors of all the flags.
func (s *search) parse() (history.Query, error) {
	q := s.query
	var failures []error
	check := func(key, value string, err error) {
		if err != nil {
			failures = append(failures, option.Blame(key, value, err))
		}
	}
	for _, key := range searchKeys {
		value := s.flags.Lookup(key).Value.String()
		// With an empty $BRANCH, "--partner $BRANCH" would show other partners' files, or swallow the next flag.
		if s.flags.Changed(key) && (value == "" || value == "[]" || strings.HasPrefix(value, "--")) {
			check(key, "", errors.New("its value is missing"))
		}
	}
	check("name", q.Name, history.CheckPattern(q.Name))
	for _, typed := range s.outcomes {
		outcome := history.Outcome(strings.ToLower(strings.TrimSpace(typed)))
		if !slices.Contains(history.Outcomes, outcome) {
			check("outcome", typed, fmt.Errorf("use one of %s", outcomeNames()))
		}
		q.Outcomes = append(q.Outcomes, outcome)
	}
	now := time.Now()
	spanOf := func(key, text string) (span moment.Span) {
		if text != "" {
			var err error
			span, err = moment.Parse(text, now)
			check(key, text, err)
		}
		return span
	}
	q.Since = spanOf("since", s.since).Start
	q.Until = spanOf("until", s.until).End
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		check("until", s.until, fmt.Errorf("that is %s, which is before --since", q.Until.Format(time.DateTime)))
	}
	return q, errors.Join(failures...)
}
