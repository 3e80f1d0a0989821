// Package ingest joins the sender's selection of files to a table.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/order"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/iterator"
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
func (o Outcome) Reason() string {
	if failure, is := o.Err.(*fs.PathError); is && failure.Path == o.Info.File { //nolint:errorlint // a wrapper's words must stay
		return failure.Err.Error()
	}
	return strings.TrimPrefix(o.Err.Error(), o.Info.File+": ")
}

// Job is one run of the ingest command.
type Job struct {
	settings config.Ingest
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
func New(ctx context.Context, settings config.Ingest, sink *events.Sink, log *slog.Logger) (j *Job, err error) {
	j = &Job{settings: settings, outbox: &outbox{sink: sink, sinkKey: keyOfSink(settings.Events)}, behindLinks: map[string]string{}, waiting: map[string]string{}}
	changes := table.Changes{Action: settings.Table.OnChange, Repeat: settings.Table.OnRepeat, ByTime: settings.ChangedBy == config.ByTime}
	if j.plan, err = table.Check(table.Options(settings.Table), settings.State, changes); err != nil {
		return nil, err
	}
	schema := j.plan.Schema()
	j.sources, err = openSources(ctx, settings.Selection, source.Options{
		CountRecords: countUnpacked(iterator.Options{Encoding: schema.Encoding, RecordSeparator: schema.RecordSeparator, RecordLength: int64(schema.RecordLength)}),
		Avoid:        []string{settings.Table.Schema, settings.Table.Rejects, settings.Events},
		Log:          log,
	})
	if err != nil {
		return nil, err
	}
	for _, selection := range j.sources {
		if root := selection.Sources()[0]; j.plan.IsAt(root) {
			return nil, errors.Join(fmt.Errorf("%s is both a source and the table: give --into another folder, which may lie inside it", root), j.Close())
		}
	}
	return j, nil
}

// Table names the table without credentials.
func (j *Job) Table() string { return j.plan.String() }

// Close releases the sources.
func (j *Job) Close() error { return j.sources.close() }

// Run loads each file in turn, and reports on it. A file's
// failure stops no other; one of the table's ends the run.
func (j *Job) Run(ctx context.Context, report func(Outcome)) (err error) {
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
	err = j.takeAll(ctx, report)
	return cmp.Or(err, j.outbox.finish(context.WithoutCancel(ctx)))
}

func (j *Job) takeAll(ctx context.Context, report func(Outcome)) error {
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
		report(t.outcome)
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
	for _, own := range []string{j.settings.Table.Schema, j.settings.Events} {
		if root.IsLocal() && filepath.Base(own) == filepath.Base(f.url()) && isSameFile(own, f.url()) {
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
