package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/table/detect"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// DetectOptions are the flags of the schema detect command.
type DetectOptions struct {
	source.Settings
	Schema, Encoding, SourceFormat string

	Names          []string
	Starts, Widths []int

	SkipRows, HeaderRows, RecordLength int
	RecordSeparator, Pad               string
	NoHeader                           bool // header-rows was given as 0
}

// Detection is one run of the schema detect command.
type Detection struct {
	draft   *schema.Schema
	format  *format.Format
	sources sources
}

// NewDetection refuses settings that cannot work. It reads no source.
func NewDetection(ctx context.Context, settings DetectOptions, log *slog.Logger) (d *Detection, err error) {
	d = &Detection{}
	if d.format, err = registry.Readable(settings.SourceFormat); err != nil {
		return nil, err
	}
	if d.draft, err = draft(settings); err != nil {
		return nil, err
	}
	d.sources, err = openSources(ctx, settings.Settings, source.Options{Avoid: []string{settings.Schema}, Log: log})
	return d, err
}

func draft(settings DetectOptions) (*schema.Schema, error) {
	s, err := schema.LoadDraft(settings.Schema, settings.Encoding)
	if err != nil {
		return nil, err
	}
	if s.HasPictures() {
		return nil, errors.New("the schema has pictures, which leave nothing to detect")
	}
	s.SkipRows = cmp.Or(settings.SkipRows, s.SkipRows)
	if settings.HeaderRows > 0 || settings.NoHeader {
		s.HeaderRows = settings.HeaderRows
		s.NoHeader = settings.NoHeader
	}
	s.RecordLength = cmp.Or(settings.RecordLength, s.RecordLength)
	s.RecordSeparator = cmp.Or(settings.RecordSeparator, s.RecordSeparator)
	s.Pad = cmp.Or(settings.Pad, s.Pad)
	count := max(len(settings.Names), len(settings.Widths))
	if count > 0 && len(s.InRows()) > 0 {
		return nil, errors.New("give the columns in the schema or as flags, not both")
	}
	var previous schema.Column
	for i := range count {
		column := schema.Column{Name: at(settings.Names, i, ""), Start: at(settings.Starts, i, previous.End()), Width: at(settings.Widths, i, 0)}
		if max(column.Start, column.Width, column.End()) > schema.MaxRecord {
			return nil, fmt.Errorf("column %d ends past the limit of %d characters", i+1, schema.MaxRecord)
		}
		s.Columns = append(s.Columns, column)
		previous = column
	}
	return s, s.Check(true)
}

func at[T string | int](list []T, index int, fallback T) T {
	if index < len(list) {
		return list[index]
	}
	return fallback
}

// Run samples the files, or some from all over the list if there are many.
func (d *Detection) Run(ctx context.Context) (*schema.Schema, error) {
	defer d.sources.close() //nolint:errcheck // they were only read
	files, err := d.sources.list(ctx)
	if err != nil {
		return nil, err
	}
	var samples []detect.File
	for i, f := range files {
		if _, skipped := errors.AsType[*store.SkippedError](f.problem); skipped {
			continue
		}
		if f.problem != nil {
			return nil, fmt.Errorf("%s: %w", f.url(), f.problem)
		}
		if len(samples)*len(files) <= i*detect.MaxFiles {
			samples = append(samples, detect.File{Name: f.url(), Open: func() (io.ReadCloser, error) { return f.selection.Open(ctx, f.File) }})
		}
	}
	return detect.Schema(d.draft, d.format, samples)
}
