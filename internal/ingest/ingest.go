// Package ingest joins the sender's selection of files to a table.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/expression"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/iterator"
)

// Outcome is what became of one file.
type Outcome struct {
	Info expression.FileInfo
	table.Result
	// Loaded says that its rows are in the table, be it from an earlier run. With an Err, it stayed in its place.
	Loaded     bool
	ArchivedAs string
	Err        error
}

// Job is one run of the ingest command.
type Job struct {
	settings config.Ingest
	plan     *table.Plan
	sources  sources
	table    *table.Table
	settling source.Settling
	// behindLinks has the versions of the loaded files that lie behind a symlink, by key.
	behindLinks map[string]string
}

// New refuses settings that cannot work. It reads the schema, but no source.
func New(ctx context.Context, settings config.Ingest, log *slog.Logger) (j *Job, err error) {
	j = &Job{settings: settings, behindLinks: map[string]string{}}
	changes := table.Changes{Action: settings.OnChange, ByTime: settings.ChangedBy == config.ByTime}
	if j.plan, err = table.Check(settings.Table, settings.State, changes); err != nil {
		return nil, err
	}
	schema := j.plan.Schema()
	j.sources, err = openSources(ctx, settings.Selection, source.Options{
		Records: iterator.Options{Encoding: schema.Encoding, RecordSeparator: schema.RecordSeparator, RecordLength: int64(schema.RecordLength)},
		Avoid:   []string{settings.Table.Schema, settings.Table.Rejects, settings.Events},
		Log:     log,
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

// Run loads each file in the order of their names, and reports on it. A file's
// failure stops no other; one of the table's, or an error from report, ends the run.
func (j *Job) Run(ctx context.Context, report func(Outcome) error) (err error) {
	files, err := j.sources.list(ctx)
	if err != nil {
		return err
	}
	j.settling = source.Settling{Listed: time.Now(), Settle: j.settings.Settle}
	if j.table, err = j.plan.Open(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.table.Close()) }()
	if err := j.table.Recover(ctx); err != nil {
		return err
	}
	for _, file := range slices.DeleteFunc(files, j.isOwn) {
		outcome := Outcome{Info: file.selection.Info(file.File), Err: file.problem}
		if outcome.Err == nil {
			outcome.Err = j.take(ctx, file, &outcome)
		}
		if ctx.Err() != nil && !outcome.Loaded {
			return ctx.Err()
		}
		if err := report(outcome); err != nil {
			return err
		}
		if outcome.Err != nil { // the table itself may have gone away
			if err := j.table.Recover(ctx); err != nil {
				return err
			}
		}
	}
	return j.removeLinks(ctx, files)
}

// removeLinks removes each symlink to a folder whose files are all loaded.
func (j *Job) removeLinks(ctx context.Context, files []file) error {
	isLoaded := func(f source.File) (bool, error) { return j.behindLinks[f.Key] == f.Version, nil }
	tried := map[string]bool{}
	for _, f := range files {
		if j.behindLinks[f.Key] == "" {
			continue
		}
		if link := f.selection.LinkAbove(f.File); !tried[link] {
			tried[link] = true
			if _, err := f.selection.RemoveLink(ctx, f.File, isLoaded, func(source.File) error { return nil }); err != nil {
				return err
			}
		}
	}
	return nil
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

func (j *Job) take(ctx context.Context, f file, outcome *Outcome) (err error) {
	leaving := j.settings.After != config.Keep
	if leaving {
		if f.File, err = f.selection.AwaitFinished(ctx, f.File, j.settling); err != nil {
			return err
		}
	}
	if f.File, err = f.selection.Describe(ctx, f.File); err != nil {
		return err
	}
	outcome.Info = f.selection.Info(f.File)
	if err := f.selection.Check(ctx, &f.File); err != nil {
		return err
	}
	loaded := table.Source{
		FileName: f.url(), Open: func() (io.ReadCloser, error) { return f.selection.Open(ctx, f.File) },
		Stamp: f.Version, StampIsProof: f.selection.VersionIsProof(f.File), Size: f.Size, ModTime: f.ModTime, Leaving: leaving,
	}
	if f.selection.Sources()[0].IsLocal() {
		loaded.RealName = table.InRealFolder(loaded.FileName)
	}
	outcome.Result, err = j.table.Load(ctx, loaded)
	if outcome.Loaded = err == nil; err != nil || !leaving {
		return err
	}
	outcome.ArchivedAs, err = f.disposal.Dispose(ctx, f.File)
	if errors.Is(err, source.ErrBehindLink) {
		j.behindLinks[f.Key] = f.Version
		return j.table.Left(context.WithoutCancel(ctx), loaded, false)
	}
	if err != nil {
		err = fmt.Errorf("its rows are loaded, but it could not be %sd: %w", j.settings.After, err)
	}
	return errors.Join(err, j.table.Left(context.WithoutCancel(ctx), loaded, err == nil))
}
