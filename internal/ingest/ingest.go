// Package ingest joins the sender's selection of files to a table.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/order"
)

// Options are the flags of the ingest command.
type Options struct {
	source.Settings
	Table  table.Options
	Settle time.Duration
	Events string
}

// Job is one run of the ingest command.
type Job struct {
	*report.Reporter
	totals   totals
	settings Options
	plan     *table.Plan
	sources  sources
	table    *table.Table
	outbox   *outbox
	settling source.Settling
	// behindLinks has the versions of the loaded files that lie behind a symlink, by key.
	behindLinks map[string]string
	// waiting has the first file of each series of changes that is left for a later run.
	waiting map[string]string
}

// New refuses settings that cannot work. It reads the schema, but no source.
func New(ctx context.Context, settings Options, output report.Output) (j *Job, err error) {
	reporter, err := report.New(output, settings.Events)
	if err != nil {
		return nil, err
	}
	j = &Job{Reporter: reporter, settings: settings, outbox: &outbox{sink: reporter.Sink(), sinkKey: report.SinkKey(settings.Events)}, behindLinks: map[string]string{}, waiting: map[string]string{}}
	changes := table.Changes{Action: settings.Table.OnChange, Repeat: settings.Table.OnRepeat, ByTime: settings.ChangedBy == source.ByTime}
	if j.plan, err = table.Check(settings.Table, settings.State, changes); err != nil {
		return nil, err
	}
	j.sources, err = openSources(ctx, settings.Settings, source.Options{
		CountRecords: countUnpacked(recordsOf(j.plan.Schema())),
		Avoid:        []string{settings.Table.Schema, settings.Table.Copybook, settings.Table.Rejects, settings.Events},
		Log:          j.Log,
	})
	if err != nil {
		return nil, err
	}
	for _, selection := range j.sources {
		if root := selection.Sources()[0]; j.plan.IsAt(root) {
			return nil, errors.Join(fmt.Errorf("%s is both a source and the table: give --into another folder, which may lie inside it", root), j.sources.close())
		}
	}
	return j, nil
}

// Table names the table without credentials.
func (j *Job) Table() string { return j.plan.String() }

// Run loads each file in turn, and reports on it. A file's
// failure stops no other; one of the table's ends the run.
func (j *Job) Run(ctx context.Context) error {
	defer j.Close()
	defer j.sources.close() //nolint:errcheck // every change to them was synced
	if err := j.load(ctx); err != nil {
		return err
	}
	j.reportTotals()
	return j.Verdict()
}

func (j *Job) load(ctx context.Context) (err error) {
	if j.table, err = j.plan.Open(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.table.Close()) }()
	if err := j.table.Recover(ctx); err != nil {
		return err
	}
	j.outbox.table = j.table
	if err := j.writeLeftEvents(ctx); err != nil {
		return err
	}
	err = j.takeAll(ctx)
	return cmp.Or(err, j.outbox.finish(context.WithoutCancel(ctx)))
}

func (j *Job) takeAll(ctx context.Context) error {
	files, err := j.sources.list(ctx)
	if err != nil {
		return err
	}
	j.settling = source.Settling{Listed: time.Now(), Settle: j.settings.Settle}
	files = slices.DeleteFunc(files, j.isOwn)
	if j.plan.IsMerge() {
		order.Sort(files, file.place)
	}
	for _, f := range files {
		t := &taking{Job: j, file: f, outcome: Outcome{Info: f.selection.Info(f.File), Err: f.problem}}
		if f.problem == nil {
			t.outcome.Err = t.takeInOrder(ctx)
		}
		if ctx.Err() != nil && !t.outcome.Loaded {
			return ctx.Err()
		}
		t.report()
		if err := t.writeEvents(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		if t.outcome.Err != nil { // the table itself may have gone away
			if err := j.table.Recover(ctx); err != nil {
				return err
			}
		}
	}
	return j.removeLinks(ctx, files)
}

// isOwn keeps a table that lies in a source folder from feeding on itself, or on
// its schema and events, by whatever path they are reached.
func (j *Job) isOwn(f file) bool {
	root := f.selection.Sources()[0]
	for _, own := range []string{j.settings.Table.Schema, j.settings.Table.Copybook, j.settings.Events} {
		if root.Features().Paths && filepath.Base(own) == filepath.Base(f.url()) && isSameFile(own, f.url()) {
			return true
		}
	}
	place := root
	place.Key = f.Key
	return j.plan.Holds(place) && !j.plan.Holds(root)
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
