package deadline

import (
	"fmt"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// TimeLayout shows a deadline with its zone.
const TimeLayout = "Mon 2006-01-02 15:04:05 MST"

func (t *tracker) dueSoonEvent(w window, now time.Time) report.Event {
	e := t.event(report.FileDueSoon, w, now)
	e.Reason = fmt.Sprintf("%s is due by %s, and %s", t.Rule, t.spell(w.Due), t.shortfall(w))
	return e
}

func (t *tracker) lateEvent(w window, now time.Time) report.Event {
	e := t.event(report.FileLate, w, now)
	e.Reason = t.lateText(w)
	return e
}

func (t *tracker) lateText(w window) string {
	return fmt.Sprintf("%s is late: it was due by %s, and %s", t.Rule, t.spell(w.Due), t.shortfall(w))
}

// arrivedEvent describes the file that has ended a miss.
func (t *tracker) arrivedEvent(w window, landing report.Event) report.Event {
	e := t.event(report.LateFileArrived, w, landing.Time)
	e.TransferID = landing.TransferID
	e.TargetName = landing.TargetName
	e.SourceHost = landing.SourceHost
	e.Partner = landing.Partner
	e.SourceFileInfo = landing.SourceFileInfo
	e.TargetFileInfo = landing.TargetFileInfo
	e.Checksum = landing.Checksum
	e.ChecksumAlgorithm = landing.ChecksumAlgorithm
	e.Reason = fmt.Sprintf("%s has come at %s: it was due by %s", t.Rule, t.spell(landing.Time), t.spell(w.Due))
	return e
}

func (t *tracker) event(kind report.Kind, w window, now time.Time) report.Event {
	return report.Event{
		Kind: kind, ID: w.ID + "-" + string(kind), Time: now.UTC(),
		TargetName: t.Rule.Name, SourceHost: t.Rule.Host, Partner: t.Rule.Partner,
		Details: map[string]report.Detail{
			"expected":   report.Detail(t.Rule.Name),
			"deadline":   report.Detail(w.Due.In(t.calendar.zone).Format(time.RFC3339)),
			"deadlineId": report.Detail(w.ID),
			"wanted":     report.Detail(strconv.Itoa(t.Rule.wanted())),
			"landed":     report.Detail(strconv.Itoa(len(w.Files))),
		},
	}
}

func (t *tracker) spell(moment time.Time) string {
	return moment.In(t.calendar.zone).Format(TimeLayout)
}

func (t *tracker) shortfall(w window) string {
	text := "has not come"
	if t.Rule.wanted() > 1 {
		text = fmt.Sprintf("has come with %d of %d files", len(w.Files), t.Rule.wanted())
	}
	if t.Rule.MinSize > 0 {
		text += " (a file counts from " + report.Size(t.Rule.MinSize) + ")"
	}
	return text
}
