package store

import (
	"context"
	"io"
)

// Stager is a Store that can upload a file before the moment at which it is to show.
type Stager interface {
	// Stage stores size bytes durably under a hidden name. The key's folder must exist.
	Stage(ctx context.Context, key string, content io.Reader, size int64, options PutOptions) (Staged, error)
}

// Staged is an upload that does not show yet. Call one of its methods, once.
type Staged interface {
	// Publish gives the file its key durably, or fails with fs.ErrExist if that is taken.
	// A failure discards the upload.
	Publish(context.Context) error
	Discard(context.Context)
}
