package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/order"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
	"github.com/piecewise-mft/piecewise/iterator"
)

// sources has a selection for each source, since two of them may share a base name here.
type sources []*source.Selection

// file is one that a selection takes, or cannot take for its problem.
type file struct {
	source.File
	selection *source.Selection
	disposal  *source.Disposal
	problem   error
}

func (f file) url() string { return f.selection.URL(f.File) }

// isSparksOwn reports whether a file is a marker, or a part of a job that has not finished.
func (f file) isSparksOwn() bool {
	return table.IsUncommitted(f.Relative) || (table.IsMarker(f.Key) && f.problem == nil)
}

func (f file) place() order.Place { return order.Of("", f.url(), f.ModTime.UnixNano()) }

func openSources(ctx context.Context, settings source.Settings, options source.Options) (opened sources, err error) {
	for _, root := range settings.Source {
		settings.Source = []string{root}
		selection, err := source.New(ctx, settings, options)
		if err != nil {
			return nil, errors.Join(err, opened.close())
		}
		opened = append(opened, selection)
	}
	return opened, nil
}

// keyOfSource stands for a selection in stored events.
func keyOfSource(selection *source.Selection) string {
	return checksum.Key(selection.Sources()[0].String())
}

// withKey returns the selection that has a keyOfSource, or nil.
func (s sources) withKey(key string) *source.Selection {
	for _, selection := range s {
		if keyOfSource(selection) == key {
			return selection
		}
	}
	return nil
}

func (s sources) close() (err error) {
	for _, selection := range s {
		err = errors.Join(err, selection.Close())
	}
	return err
}

// list sorts each source's files by path.
func (s sources) list(ctx context.Context) (files []file, err error) {
	for _, selection := range s {
		start := len(files)
		disposal := selection.NewDisposal()
		err := selection.Walk(ctx, func(found source.File, problem error) error {
			f := file{File: found, selection: selection, disposal: disposal, problem: problem}
			if (!f.IsFolder() || problem != nil) && !f.isSparksOwn() {
				files = append(files, f)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(files[start:], func(a, b file) int { return strings.Compare(a.Key, b.Key) })
	}
	return files, nil
}

// recordsOf says where the records of a schema's files end.
func recordsOf(s *schema.Schema) iterator.Options {
	options := iterator.Options{Encoding: s.Encoding, RecordSeparator: s.RecordSeparator, RecordLength: int64(s.RecordLength)}
	if s.HasPictures() {
		options.Encoding = cmp.Or(s.Encoding, schema.MainframeEncoding)
		options.Binary = s.RecordFormat != schema.Lines
	}
	if s.RecordFormat == schema.Lines {
		options.RecordLength = 0
	}
	if s.Framing().Format.HasWords() {
		return iterator.Options{RecordFormat: s.RecordFormat, RecordDescriptor: s.RecordDescriptor}
	}
	return options
}

// countUnpacked counts the records of a source as the table will read it.
func countUnpacked(records iterator.Options) func(io.Reader) (int64, error) {
	return func(content io.Reader) (int64, error) {
		var copies unpack.TempFiles
		defer copies.Close()
		plain, err := unpack.Open("", content, copies.Copy)
		if err != nil {
			return 0, err
		}
		return iterator.CountRecords(plain, records)
	}
}
