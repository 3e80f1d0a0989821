//go:build !slim

package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"gocloud.dev/blob"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var _ store.Spooler = (*bucket)(nil)

func (b *bucket) Parallel() int { return 16 }

func (b *bucket) AddFolder(context.Context, string, fs.FileMode) error { return nil }

func (b *bucket) List(ctx context.Context, folder, prefix string, visit func(store.Object)) error {
	name, err := b.name(folder)
	if err != nil {
		return b.address.Fail(folder, err)
	}
	w := walker{bucket: b, ctx: ctx}
	return w.list(strings.TrimPrefix(name+"/", "/")+prefix, "/", func(entry *blob.ListObject) error {
		details := b.service.listed(entry)
		if !entry.IsDir && !details.folder && !strings.HasSuffix(details.name, "/") {
			visit(store.Object{Key: "/" + details.name, Size: entry.Size, ModTime: entry.ModTime, Version: details.version})
		}
		return nil
	})
}

func (b *bucket) Add(ctx context.Context, key string, content []byte, _ fs.FileMode) error {
	name, err := b.name(key)
	if err == nil {
		err = b.send(ctx, name, bytes.NewReader(content), int64(len(content)), &blob.WriterOptions{})
	}
	return b.address.Fail(key, err)
}

func (b *bucket) Load(ctx context.Context, key string, buffer []byte) error {
	name, err := b.name(key)
	if err == nil && len(buffer) > 0 {
		err = b.load(ctx, name, buffer)
	}
	return b.address.Fail(key, err)
}

func (b *bucket) load(ctx context.Context, name string, buffer []byte) error {
	reader, err := b.blobs.NewRangeReader(ctx, name, 0, int64(len(buffer)), nil)
	if err != nil {
		return remote.MarkGone(b.explain(ctx, err))
	}
	defer reader.Close()
	if reader.Size() < int64(len(buffer)) {
		return store.ErrChanged
	}
	if _, err := io.ReadFull(reader, buffer); err != nil {
		return b.explain(ctx, err)
	}
	_, _ = reader.Read(make([]byte, 1)) // only a reply that was read to its end frees its connection
	return nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	name, err := b.name(key)
	if err == nil {
		err = b.explain(ctx, b.service.delete(ctx, b.blobs, name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return b.address.Fail(key, err)
}
