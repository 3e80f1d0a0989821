package ingest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Outcome is what became of one file.
type Outcome struct {
	Info expression.FileInfo
	table.Result
	// Loaded says that its rows are in the table, be it from an earlier run. With an Err, it stayed in its place.
	Loaded bool
	Err    error
}

// IsPassedOver reports whether the file is of a kind that is never taken.
func (o Outcome) IsPassedOver() bool {
	_, skipped := errors.AsType[*store.SkippedError](o.Err)
	return skipped
}

// IsWaiting reports whether the file is left for a later run.
func (o Outcome) IsWaiting() bool {
	return !o.Loaded && isWait(o.Err)
}

var errAwaitsOlder = errors.New("it waits for an older file of changes")

func isWait(err error) bool {
	return errors.Is(err, source.ErrAwaitsControl) || errors.Is(err, source.ErrBeingWritten) || errors.Is(err, errAwaitsOlder)
}

// IsRefused reports whether the file should have been loaded, and was not.
func (o Outcome) IsRefused() bool {
	return o.Err != nil && !o.Loaded && !o.IsPassedOver() && !o.IsWaiting()
}

// Reason is Err without the file's name in front.
func (o Outcome) Reason() string { return report.WithoutPath(o.Err, o.Info.File) }

const shortfallCure = "; the file stays: mend it, or allow bad rows with error-threshold in the schema"

// totals are what a run has loaded.
type totals struct{ files, repeats, goodRows, badRows int64 }

// report tells of one file.
func (t *taking) report() {
	o := t.outcome
	name := o.Info.File
	e := t.rowsRecord(report.FileIngested, t.file, o.Info, o.Result).event()
	if t.loading != nil {
		e = t.loading.event()
	}
	if o.Loaded {
		t.reportRows(e)
	}
	if o.Err == nil {
		return
	}
	e.Reason = o.Reason()
	e.ReasonCode = source.CodeOf(o.Err)
	switch {
	case o.IsPassedOver():
		e.Kind = report.FileSkipped
		t.Warn(e, "skipped %s: %v", name, o.Err)
	case o.IsWaiting():
		t.Defer(e, "%s is not loaded yet: %v", name, o.Err)
	case o.IsRefused():
		e.Kind = report.FileRefused
		t.Fail(e, "%s was not loaded: %s", name, e.Reason)
	default:
		e.Kind = report.FileKept
		e.ReasonCode = fault.DisposalFailed
		t.Fail(e, "%s: %v", name, o.Err)
	}
}

func (t *taking) reportRows(e report.Event) {
	result := t.outcome.Result
	name := t.outcome.Info.File
	switch {
	case !result.Repeated:
		t.totals.files++
		t.totals.goodRows += result.Good
		t.totals.badRows += result.Bad
		t.Done(e, "%s", describeLoad(name, result))
		for _, warning := range result.Warnings(name) {
			t.Remark(e, "%s", warning)
		}
	case result.IsSameFile:
		t.totals.repeats++
	default:
		t.totals.repeats++
		t.Done(e, "skipped %s: it was loaded before, in load %d", name, result.Load)
	}
	if result.Shortfall != "" {
		e.Kind = report.RowsRefused
		t.Fail(e, "only a part of %s is loaded: %s%s", name, result.Shortfall, shortfallCure)
	}
}

func describeLoad(name string, result table.Result) string {
	verb := "loaded"
	if result.Replaced {
		verb = "replaced"
	}
	line := fmt.Sprintf("%s %s: %s, %d bad", verb, name, report.Count(result.Good, "good row"), result.Bad)
	var byType []string
	for _, count := range result.ByType {
		byType = append(byType, fmt.Sprintf("%d %s", count.Good, count.Name))
	}
	if len(byType) > 0 {
		line += " (" + strings.Join(byType, ", ") + ")"
	}
	if result.Guarded > 0 {
		line += fmt.Sprintf("; %s guarded with an apostrophe", report.Count(result.Guarded, "formula"))
	}
	return line
}

func (j *Job) reportTotals() {
	summary := fmt.Sprintf("%s into %s: %s, %d bad", report.Count(j.totals.files, "file"), j.Table(), report.Count(j.totals.goodRows, "good row"), j.totals.badRows)
	if j.totals.repeats > 0 {
		summary += fmt.Sprintf("; %d loaded before", j.totals.repeats)
	}
	j.Summary("%s", summary)
}
