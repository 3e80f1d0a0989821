package job

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
)

// Query returns a page of a run's transfers after a Sequence, as some methods of sendstate.Tx do.
type Query func(tx sendstate.Tx, run string, after int64) ([]*sendstate.Transfer, error)

// EachTransfer visits, page by page, the transfers that a query picks.
func (j *Job) EachTransfer(ctx context.Context, query Query, visit func(*sendstate.Transfer) error) error {
	var after int64
	for {
		page, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) ([]*sendstate.Transfer, error) { return query(tx, j.Stored.Run, after) })
		if err != nil || len(page) == 0 {
			return err
		}
		for _, t := range page {
			if err := visit(t); err != nil {
				return err
			}
			after = t.Sequence
		}
	}
}

// Latest returns the last transfer of a series, or nil.
func (j *Job) Latest(ctx context.Context, series string) (*sendstate.Transfer, error) {
	return sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.Latest(series) })
}

// IsAwaiting reports whether any transfer of the run waits for its receipt.
func (j *Job) IsAwaiting(ctx context.Context) (bool, error) {
	return sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (bool, error) { return tx.IsAwaiting(j.Stored.Run) })
}

// LookAtSource describes the source of any job's transfer. It asks only the disk and this job's own stores.
func (j *Job) LookAtSource(ctx context.Context, t *sendstate.Transfer) (store.Object, error) {
	location, err := locate.Parse(t.Location)
	if t.Location == option.Stdin || err != nil {
		return store.Object{}, fs.ErrNotExist
	}
	if location.Features().Paths {
		return source.StatOnDisk(ctx, t.File.Key)
	}
	if j.Files != nil {
		if root := slices.IndexFunc(j.Files.Sources(), location.SameStore); root >= 0 {
			return j.Files.Store(source.File{Root: root}).Stat(ctx, t.File.Key)
		}
	}
	return store.Object{}, errors.ErrUnsupported
}
