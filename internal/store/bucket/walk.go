//go:build !slim

package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"gocloud.dev/blob"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

type walker struct {
	*bucket
	ctx     context.Context
	top     string // the key of the folder that is walked
	options store.WalkOptions
	visit   func(store.Object, error) error
}

// Walk lists the top level by itself, so that it never pages through a pruned
// folder there, and each folder in it as one flat list, which takes the fewest
// requests. A folder that nothing lies under is an empty one.
func (b *bucket) Walk(ctx context.Context, folder string, options store.WalkOptions, visit func(store.Object, error) error) error {
	name, err := b.name(folder)
	if err != nil {
		return b.address.Fail(folder, err)
	}
	w := walker{bucket: b, ctx: ctx, top: "/" + name, options: options, visit: visit}
	return w.list(strings.TrimPrefix(name+"/", "/"), "/", w.topEntry)
}

func (w *walker) list(prefix, delimiter string, each func(*blob.ListObject) error) error {
	entries := w.blobs.List(&blob.ListOptions{Prefix: prefix, Delimiter: delimiter, BeforeList: w.service.beforeList})
	for {
		entry, err := entries.Next(w.ctx)
		if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil { // a wrapped one is a broken connection
			return nil
		}
		if err != nil {
			return w.address.Fail("/"+prefix, w.explain(w.ctx, err))
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if err := each(entry); err != nil {
			return err
		}
	}
}

func (w *walker) topEntry(entry *blob.ListObject) error {
	if !entry.IsDir {
		return w.entry(entry)
	}
	prefix := w.service.listed(entry).name
	folder := w.folder(strings.TrimSuffix(prefix, "/"))
	if w.excluded(folder.Key) {
		return nil
	}
	if _, err := w.name("/" + prefix); err != nil {
		return w.visit(folder, w.address.Fail("/"+prefix, err))
	}
	empty := true
	err := w.list(prefix, "", func(entry *blob.ListObject) error {
		empty = false
		return w.entry(entry)
	})
	if err == nil && empty && w.isRealFolder(folder) {
		return w.visit(folder, nil)
	}
	return err
}

// isRealFolder tells an empty directory of a Data Lake account from a prefix whose objects have just gone.
func (w *walker) isRealFolder(folder store.Object) bool {
	found, err := w.statObject(w.ctx, folder.Key[1:])
	return err == nil && found.Mode.IsDir()
}

func (w *walker) entry(entry *blob.ListObject) error {
	details := w.service.listed(entry)
	isMarker := entry.Size == 0 && strings.HasSuffix(details.name, "/")
	if details.folder || isMarker {
		return w.marker(w.folder(strings.TrimSuffix(details.name, "/")))
	}
	object := w.file(details.name, details)
	object.Size = entry.Size
	object.ModTime = entry.ModTime
	if w.excluded(path.Dir(object.Key)) {
		return nil
	}
	_, err := w.name(object.Key)
	if strings.HasSuffix(object.Key, "/") {
		err = remote.Mark(fs.ErrInvalid, "it has content, but its name ends in a slash")
	}
	return w.visit(object, w.address.Fail(object.Key, err))
}

// marker visits the folder that an empty object stands for, if nothing else is in it.
func (w *walker) marker(folder store.Object) error {
	if folder.Key == w.top || w.excluded(folder.Key) {
		return nil
	}
	if _, err := w.name(folder.Key + "/"); err != nil {
		return w.visit(folder, w.address.Fail(folder.Key, err))
	}
	prefix := folder.Key[1:] + "/"
	below, err := w.firstUnder(w.ctx, prefix, 2)
	if err != nil {
		return w.address.Fail(folder.Key, err)
	}
	isContent := func(entry *blob.ListObject) bool { return w.service.listed(entry).name != prefix }
	if slices.ContainsFunc(below, isContent) {
		return nil
	}
	return w.visit(folder, nil)
}

// excluded reports whether the options keep the walk out of a folder or one above it.
func (w *walker) excluded(folder string) bool {
	for ; len(folder) > len(w.top); folder = path.Dir(folder) {
		if w.options.StaysOutOf(folder) {
			return true
		}
	}
	return false
}

func (b *bucket) firstUnder(ctx context.Context, prefix string, count int) ([]*blob.ListObject, error) {
	entries, _, err := b.blobs.ListPage(ctx, blob.FirstPageToken, count, &blob.ListOptions{Prefix: prefix})
	return entries, b.explain(ctx, err)
}
