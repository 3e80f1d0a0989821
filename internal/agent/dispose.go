package agent

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/durable"
	"github.com/piecewise-mft/piecewise/internal/events"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

func (s *Sender) disposeAll(ctx context.Context, delivered []*sendstate.Transfer) error {
	if !s.removes() {
		return nil
	}
	var safe []*sendstate.Transfer
	var leaving, removed []string
	family := map[string][]string{}
	for _, t := range delivered {
		ids, err := s.deliveredEverywhere(ctx, t)
		if err != nil {
			return err
		}
		if len(ids) > 0 && !t.File.IsFolder() {
			safe, leaving, family[t.ID] = append(safe, t), append(leaving, ids...), ids
		}
	}
	// After a crash, another file under one of these names must not pass for the old one.
	if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(leaving, sendstate.MaybeGone) }); err != nil {
		return err
	}
	var disposals []events.Event
	for _, t := range safe {
		if event := s.dispose(ctx, t); event != nil {
			disposals, removed = append(disposals, *event), append(removed, family[t.ID]...)
		}
	}
	if err := s.emit(ctx, disposals...); err != nil {
		return err
	}
	return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(removed, sendstate.Gone) })
}

// deliveredEverywhere returns the ids under which this version of the file has reached
// its queues, or none unless it has reached them all.
func (s *Sender) deliveredEverywhere(ctx context.Context, t *sendstate.Transfer) (all []string, err error) {
	err = s.state.Do(ctx, func(tx sendstate.Tx) error {
		ids := []string{t.ID}
		for _, slot := range t.Slots {
			if slot == t.Slot {
				continue
			}
			sibling, err := tx.Latest(slot)
			if err != nil || sibling == nil || sibling.File.Version != t.File.Version || !s.isDelivered(sibling) {
				return err
			}
			ids = append(ids, sibling.ID)
		}
		all = ids
		return nil
	})
	return all, err
}

// dispose returns nil if it did not delete or archive the source.
func (s *Sender) dispose(ctx context.Context, t *sendstate.Transfer) *events.Event {
	name := s.name(t.File)
	var archivedAs string
	waiter := retry.Waiter{Log: s.waits, For: "room in the archive"}
	err := waiter.While(ctx, isWorthWaiting(false), func() (err error) {
		if archivedAs, err = s.selection.Dispose(ctx, t.File); !isChanged(err) {
			return err
		}
		if f, is := s.merelyTouched(ctx, t); is {
			archivedAs, err = s.selection.Dispose(ctx, f)
		}
		return err
	})
	event := s.event(eventDeleted, t.File, "")
	switch {
	case errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil && err != nil:
		return nil
	case isChanged(err) && s.settings.Watch:
		s.warn("%s is kept: it has changed since it was sent", name)
		return nil
	case isChanged(err):
		s.fail("%s is kept: it has changed since it was sent, so send it again", name)
		return nil
	case err != nil:
		s.fail("%s was sent, but --after %s failed: %s", name, s.settings.After, withoutPath(err, name))
		s.keeper.retryLater(t.File)
		return nil
	case archivedAs == "":
		s.result("deleted %s", name)
	default:
		s.result("archived %s as %s", name, archivedAs)
		event.Event, event.TargetFileInfo = eventArchived, &events.Target{Path: archivedAs, Filename: path.Base(archivedAs), Size: t.File.Size}
	}
	event.TransferID = t.ID
	return &event
}

// merelyTouched returns a changed source as it is now, if it still holds what was sent:
// a chmod changes its version, and so does the removal of a hard link to it.
func (s *Sender) merelyTouched(ctx context.Context, t *sendstate.Transfer) (f source.File, is bool) {
	f = t.File
	if f.Object = s.selection.Refresh(ctx, f, f.Object); f.Version == t.File.Version {
		return f, false
	}
	is, err := s.holdsWhatWasSent(ctx, t, f)
	return f, is && err == nil
}

// wasDisposed reports whether an earlier attempt at this run sent a source that is
// gone, and then deleted or archived it.
func (s *Sender) wasDisposed(ctx context.Context, top source.File) (found bool) {
	if !s.removes() {
		return false
	}
	_ = s.eachTransfer(ctx, sendstate.Tx.OfRun, func(t *sendstate.Transfer) error { // without the state, it is just missing
		found = found || t.File.Root == top.Root && s.isDelivered(t)
		return nil
	})
	return found
}

// syncDisposals covers an attempt that was killed between removing a source and
// syncing that: once the run is over, a source that came back would be sent again.
func (s *Sender) syncDisposals(ctx context.Context) error {
	if !s.removes() || s.remembers() {
		return nil
	}
	var last string
	return s.eachTransfer(ctx, sendstate.Tx.OfRun, func(t *sendstate.Transfer) error {
		if folder := filepath.Dir(t.File.Key); folder != last && s.selection.Source(t.File).IsLocal() {
			last = folder
			_ = durable.SyncFolder(folder) // it may have gone too
		}
		return nil
	})
}
