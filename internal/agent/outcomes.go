package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
)

func (s *session) report(outcome aggregator.Outcome) {
	head := outcome.Properties
	if outcome.Kind != aggregator.Gaps {
		s.Bars.Remove(head.TransferID)
	}
	switch {
	case outcome.Repeat || outcome.Kind == aggregator.Gaps:
		return
	case outcome.Kind == aggregator.Landed:
		s.metrics.AddFile()
		s.reportLanding(outcome)
	case outcome.Kind == aggregator.Stalled:
		s.warn("%s (TransferId %s) has stalled: %s", head.TargetName, head.TransferID, outcome.Reason)
	case outcome.IsDropped:
		s.Log.Info(fmt.Sprintf("dropped a part of %s (TransferId %s): %s", head.TargetName, head.TransferID, outcome.Reason))
	case outcome.Kind == aggregator.Skipped:
		s.result("skipped %s: it exists", s.landing.show(outcome))
	case head.TargetName == "":
		s.fail("refused a piece: %s (set aside in %s)", outcome.Reason, s.landing.rejected())
	default:
		s.fail("refused %.300s (TransferId %.100s): %s (set aside in %s)", head.TargetName, head.TransferID, outcome.Reason, s.landing.rejected())
	}
	// A long row of uploads must not hold back the receipts of the first.
	if s.landing.destination != nil && time.Since(s.lastPump) > 100*time.Millisecond {
		s.lastPump = time.Now()
		_ = s.outbox.dispatch(s.aggregator) // the next pump meets the same error
	}
}

func (s *session) reportLanding(outcome aggregator.Outcome) {
	shown := s.landing.show(outcome)
	s.result("landed %s (%s)", shown, describeLanded(outcome))
	isNewNumber := outcome.Wanted != "" && outcome.Replaced == "" && !outcome.IsIdentical
	if isNewNumber && s.landing.policy == aggregator.Update {
		from := cmp.Or(outcome.Properties.SourceHost, "an unnamed host")
		s.warn("%s from %s has landed as %s: its name is taken by a file that is no earlier version of it", outcome.Wanted, from, shown)
	}
	if outcome.Shortfall != "" {
		s.fail("only a part of %s landed: %s", outcome.Properties.TargetName, outcome.Shortfall)
	}
	if why := outcome.Details[detailNotConverted]; why != "" {
		s.warn("%s was not converted: %s", shown, why)
	}
}

func describeLanded(outcome aggregator.Outcome) string {
	if outcome.Properties.IsFolder() {
		return "an empty folder"
	}
	description := size(outcome.Size)
	switch {
	case outcome.IsIdentical:
		description += ", the same content was there already"
	case outcome.IsNewEnd:
		description += ", only what its source has grown by"
	case outcome.Replaced != "":
		description += ", replaced " + outcome.Replaced
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.Details)) {
		if name == detailNotConverted {
			description += ", not converted"
		} else if !isLandingDetail(name) {
			description += fmt.Sprintf(", %s %s", name, outcome.Details[name])
		}
	}
	return description
}
