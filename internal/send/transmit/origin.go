package transmit

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/iterator"
)

// Origin is where a transfer's bytes come from. It has a Store, an Open or both.
type Origin struct {
	// Store holds the transfer's file. It is nil for a stream.
	Store store.Store
	// Open, if set, reads the source from its start, in place of the store.
	Open func(context.Context) (io.ReadCloser, error)
	// Copy has what has been read of a stream, if that is kept.
	Copy *os.File
	// IsCopyForDelta says that only a delta will be read from it, so Compare frees what that does not need.
	IsCopyForDelta bool
}

// CheckUnchanged fails if the source is no longer the version that a transfer is of.
func (o Origin) CheckUnchanged(ctx context.Context, t *sendstate.Transfer) error {
	if o.Store == nil {
		return nil
	}
	return store.Unchanged(ctx, o.Store, t.File.Object)
}

// open returns pieces that start no later than the first wanted one, and what to close after them, if anything.
func (o Origin) open(ctx context.Context, t *sendstate.Transfer, options iterator.Options, first int64) (*iterator.Iterator, io.Closer, error) {
	isOnDisk := o.Store != nil && o.Store.Features().Paths
	// A file on this host is read from its start even to resume it, so that the checksum is of
	// what it holds now. Elsewhere, and for the last piece alone, a checkpoint spares that.
	isOnlyLast := first == t.Total && t.Confirmed == t.Total
	isRemoteRest := first == t.Confirmed+1 && !isOnDisk
	resumes := o.Open == nil && len(t.Checkpoint) > 0 && (isOnlyLast || isRemoteRest)
	if isOnDisk && !resumes {
		pieces, err := iterator.Open(t.File.Key, options)
		return pieces, nil, err
	}

	content, err := o.read(ctx, t, resumes)
	if err != nil {
		return nil, nil, err
	}
	if o.Store != nil {
		options.Template.FileSize = &t.File.Size
	}
	var pieces *iterator.Iterator
	if resumes {
		pieces, err = iterator.Resume(content, options, t.Checkpoint)
	} else {
		pieces, err = iterator.New(content, options)
	}
	if err != nil {
		return nil, nil, errors.Join(err, content.Close())
	}
	return pieces, content, nil
}

func (o Origin) read(ctx context.Context, t *sendstate.Transfer, resumes bool) (io.ReadCloser, error) {
	if o.Open != nil {
		return o.Open(ctx)
	}
	if !resumes {
		return o.Store.Open(ctx, t.File.Object, 0)
	}
	offset, err := iterator.CheckpointOffset(t.Checkpoint)
	if err != nil {
		return nil, err
	}
	return o.Store.Open(ctx, t.File.Object, offset)
}
