package dispose

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
)

// Recover finishes the removals that a crash has cut short.
func (d *Disposer) Recover(ctx context.Context) error {
	if err := d.syncRemovals(ctx); err != nil {
		return err
	}
	return d.recordLeftEvents(ctx)
}

// syncRemovals covers an attempt that was killed between removing a source and syncing
// that. Otherwise a power loss could bring the source back, and it would be sent again.
func (d *Disposer) syncRemovals(ctx context.Context) error {
	j := d.job
	query := sendstate.Tx.Leaving
	if j.Policy.Removes && j.Options.FollowSymlinks && !j.Policy.Remembers() {
		query = sendstate.Tx.OfRun // the files behind a link are never Leaving
	}
	var last string
	return j.EachTransfer(ctx, query, func(t *sendstate.Transfer) error {
		folder := filepath.Dir(t.File.Key)
		if folder == last || locate.IsURL(t.Location) {
			return nil
		}
		last = folder
		if t.Archive != "" && !locate.IsURL(t.Archive) {
			syncNearest(filepath.Join(t.Archive, path.Dir(t.File.Relative)))
		}
		syncNearest(folder)
		return nil
	})
}

// syncNearest syncs a folder, or the nearest one above it if it has gone, as a symlink does.
func syncNearest(folder string) {
	for errors.Is(durable.SyncFolder(folder), fs.ErrNotExist) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
}

// recordLeftEvents writes the events of the sources that went just before a crash.
func (d *Disposer) recordLeftEvents(ctx context.Context) error {
	j := d.job
	var events []report.Event
	var ids []string
	ownLog := j.EventsKey()
	err := j.EachTransfer(ctx, sendstate.Tx.Leaving, func(t *sendstate.Transfer) error {
		if t.Events == ownLog && d.hasGone(ctx, t) {
			ids = append(ids, t.ID)
			events = append(events, eventOf(t, d.findArchived(ctx, t)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := j.Record(ctx, events...); err != nil {
		return err
	}
	return j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(ids, sendstate.Gone) })
}

func (d *Disposer) hasGone(ctx context.Context, t *sendstate.Transfer) bool {
	now, err := d.job.LookAtSource(ctx, t)
	return source.HasGone(t.File.Version, now, err)
}

// findArchived returns the URL of a source's copy, or "" if it cannot be found.
func (d *Disposer) findArchived(ctx context.Context, t *sendstate.Transfer) string {
	if t.Archive == "" {
		return ""
	}
	archive, object, err := input.OpenArchived(ctx, t)
	if err != nil {
		return ""
	}
	defer archive.Close()
	return archive.URL(object.Key)
}
