//go:build !slim

package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"gocloud.dev/blob"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	smallestPart = 8 << 20
	// partMemory is how much may be on its way at once, unless a single part has to be larger.
	partMemory = 32 << 20
)

// limits are a service's documented bounds on an upload in parts.
type limits struct{ parts, objectSize int64 }

// plan sets the smallest parts that keep an object within the limits.
func (l limits) plan(size int64, options *blob.WriterOptions) error {
	if size > l.objectSize {
		return remote.Mark(fs.ErrInvalid, "its %d bytes are more than the %d that an object can hold", size, l.objectSize)
	}
	const step = 1 << 20
	part := max(smallestPart, (size/l.parts/step+1)*step)
	options.BufferSize = int(part)
	options.MaxConcurrency = int(max(1, partMemory/part))
	return nil
}

func (b *bucket) Put(ctx context.Context, key string, content io.Reader, size int64, options store.PutOptions) error {
	name, err := b.name(key)
	switch {
	case err != nil:
	case strings.HasSuffix(key, "/"):
		err = b.putFolder(ctx, name)
	default:
		err = b.putFile(ctx, name, content, size, options.Exclusive)
	}
	return b.address.Fail(key, err)
}

func (b *bucket) putFolder(ctx context.Context, name string) error {
	if name == "" {
		_, err := b.firstUnder(ctx, "", 1)
		return err
	}
	if found, err := b.statObject(ctx, name); err == nil {
		if !found.Mode.IsDir() {
			return remote.Mark(fs.ErrExist, "a file has that name")
		}
		return nil
	}
	marker, metadata := b.service.folderMarker(name)
	return b.upload(ctx, marker, strings.NewReader(""), 0, &blob.WriterOptions{Metadata: metadata})
}

func (b *bucket) putFile(ctx context.Context, name string, content io.Reader, size int64, exclusive bool) error {
	// Looking first spares a long upload.
	if exclusive && size > smallestPart {
		_, err := b.statObject(ctx, name)
		if err == nil {
			return remote.ErrExists
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return b.upload(ctx, name, content, size, &blob.WriterOptions{IfNotExist: exclusive})
}

func (b *bucket) upload(ctx context.Context, name string, source io.Reader, size int64, options *blob.WriterOptions) error {
	if file, isWhole := wholeFile(source, size); isWhole && size > smallestPart && b.address.Scheme == remote.S3 {
		return b.send(ctx, name, io.NewSectionReader(file, 0, size), size, options)
	}
	ctx, content := remote.NewContent(ctx, source, size)
	return content.Finish(b.send(ctx, name, content, size, options))
}

// wholeFile reports whether a source is all of a file on this host, which has this size.
func wholeFile(source io.Reader, size int64) (*os.File, bool) {
	file, isFile := source.(*os.File)
	if !isFile {
		return nil, false
	}
	info, statErr := file.Stat()
	position, seekErr := file.Seek(0, io.SeekCurrent)
	return file, statErr == nil && seekErr == nil && position == 0 && info.Size() == size
}

// send uploads content that is known to have this size.
func (b *bucket) send(ctx context.Context, name string, content io.Reader, size int64, options *blob.WriterOptions) error {
	options.ContentType = "application/octet-stream"
	err := b.explain(ctx, b.service.upload(ctx, b.blobs, name, content, size, options))
	switch {
	case errors.Is(err, store.ErrChanged): // the only condition was that there is no such object
		err = remote.ErrExists
	case errors.Is(err, fs.ErrNotExist): // and only the bucket can be missing
		err = b.errNoBucket()
	}
	return err
}
