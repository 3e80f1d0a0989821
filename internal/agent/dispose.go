package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/queue/amqp"
)

func (s *Sender) disposeAll(ctx context.Context, delivered []*sendstate.Transfer) error {
	if !s.removes() {
		return nil
	}
	var safe []*sendstate.Transfer
	var leaving, removed, staying []string
	family := map[string][]string{}
	isTaken := map[string]bool{}
	for _, t := range delivered {
		ids, err := s.deliveredEverywhere(ctx, t)
		switch {
		case err != nil:
			return err
		case len(ids) == 0 || t.File.IsFolder() || isTaken[t.ID]:
		case s.selection.LinkAbove(t.File) != "":
			s.links.add(s.selection.LinkAbove(t.File), t.File)
		default:
			safe = append(safe, t)
			leaving = append(leaving, t.ID)
			family[t.ID] = ids
			for _, id := range ids {
				isTaken[id] = true
			}
		}
	}
	// After a crash, another file under one of these names must not pass for the old one,
	// and the event of each that has gone must still be written.
	err := s.state.Do(ctx, func(tx sendstate.Tx) error {
		return cmp.Or(tx.SetSources(slices.Collect(maps.Keys(isTaken)), sendstate.MaybeGone), tx.SetSources(leaving, sendstate.Leaving))
	})
	if err != nil {
		return err
	}
	var disposals []events.Event
	disposal := s.selection.NewDisposal()
	for _, t := range safe {
		if event := s.dispose(ctx, disposal, t); event != nil {
			disposals = append(disposals, *event)
			removed = append(removed, family[t.ID]...)
		} else if ctx.Err() == nil {
			staying = append(staying, t.ID)
		}
	}
	if err := s.emit(ctx, disposals...); err != nil {
		return err
	}
	return s.state.Do(ctx, func(tx sendstate.Tx) error {
		return cmp.Or(tx.SetSources(removed, sendstate.Gone), tx.SetSources(staying, sendstate.MaybeGone))
	})
}

// deliveredEverywhere returns the ids under which this version of the file has reached
// its queues, or none unless it has reached them all.
func (s *Sender) deliveredEverywhere(ctx context.Context, t *sendstate.Transfer) (all []string, err error) {
	err = s.state.Do(ctx, func(tx sendstate.Tx) error {
		if isLatest, err := tx.IsLatest(t); !isLatest {
			return err // the file's fate is up to its newer transfer
		}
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
func (s *Sender) dispose(ctx context.Context, disposal *source.Disposal, t *sendstate.Transfer) *events.Event {
	name := s.name(t.File)
	var archivedAs string
	waiter := retry.Waiter{Log: s.waits, For: "room in the archive"}
	err := waiter.While(ctx, isWorthWaiting(false), func() (err error) {
		if archivedAs, err = disposal.Dispose(ctx, t.File); !isChanged(err) {
			return err
		}
		if f, is := s.merelyTouched(ctx, t); is {
			archivedAs, err = disposal.Dispose(ctx, f)
		}
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) || (ctx.Err() != nil && err != nil):
		return nil
	case isChanged(err) && s.settings.Watch:
		s.warn("%s is kept: it has changed since it was sent", name)
		return nil
	case isChanged(err):
		s.fail("%s is kept: it has changed since it was sent, so send it again", name)
		return nil
	case err != nil:
		s.failFile(t.File, stepDispose, fmt.Sprintf("%s was sent, but --after %s failed: %s", name, s.settings.After, withoutPath(err, name)))
		s.keeper.retryLater(t.File)
		return nil
	case archivedAs == "":
		s.result("deleted %s", name)
	default:
		s.result("archived %s as %s", name, archivedAs)
	}
	s.closeProblem(t.File, stepDispose)
	return new(disposalEvent(t, archivedAs))
}

// disposalEvent needs only the record, so that any later run can write it too.
func disposalEvent(t *sendstate.Transfer, archivedAs string) events.Event {
	info := fileinfo.Get(t.Template)
	info.Size = t.File.Size
	event := events.Event{
		Event: eventDeleted, Time: time.Now().UTC(), TransferID: t.ID, TargetName: t.File.TargetName, SourceHost: t.Template.SourceHost, SourceFileInfo: &info,
	}
	if t.Archive != "" {
		event.Event = eventArchived
	}
	if archivedAs != "" {
		event.TargetFileInfo = &events.Target{Path: archivedAs, Filename: path.Base(archivedAs), Size: t.File.Size}
	}
	event.ID = checksum.Key(event.Event, t.ID)
	return event
}

// eventsKey stands for the sink, whose address may hold a password. It is "" if there is none.
func (s *Sender) eventsKey() string {
	address := s.settings.Events
	if address == "" {
		return ""
	}
	if absolute, err := filepath.Abs(address); err == nil && address != "-" && !amqp.IsURL(address) {
		address = absolute
	}
	return checksum.Key(redact.URLs(address))
}

// announceLeftDisposals writes the events of the sources that went just before a crash.
func (s *Sender) announceLeftDisposals(ctx context.Context) error {
	var list []events.Event
	var ids []string
	sink := s.eventsKey()
	err := s.eachTransfer(ctx, sendstate.Tx.Leaving, func(t *sendstate.Transfer) error {
		if t.Events == sink && s.hasLeft(ctx, t) {
			ids = append(ids, t.ID)
			list = append(list, disposalEvent(t, s.archivedAs(ctx, t)))
		}
		return nil
	})
	if err := cmp.Or(err, s.emit(ctx, list...)); err != nil {
		return err
	}
	return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(ids, sendstate.Gone) })
}

// hasLeft also knows a source whose name another file has taken since.
func (s *Sender) hasLeft(ctx context.Context, t *sendstate.Transfer) bool {
	now, err := s.lookAtSource(ctx, t)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !local.IsSameFile(now.Version, t.File.Version)
}

// archivedAs returns "" if the copy cannot be found, or no event needs it.
func (s *Sender) archivedAs(ctx context.Context, t *sendstate.Transfer) string {
	if t.Archive == "" || s.events == nil {
		return ""
	}
	archive, object, err := openArchived(ctx, t)
	if err != nil {
		return ""
	}
	defer archive.store.Close()
	return archive.store.URL(object.Key)
}

// openArchived finds what a transfer has sent in its archive. The caller closes the store.
func openArchived(ctx context.Context, t *sendstate.Transfer) (origin, store.Object, error) {
	algorithm, err := checksum.Parse(t.Cut.Checksum)
	if err != nil {
		return origin{}, store.Object{}, err
	}
	archive, key, err := openOrigin(ctx, t.Archive)
	if err != nil {
		return origin{}, store.Object{}, err
	}
	object, err := source.FindArchived(ctx, archive.store, key, t.File, algorithm, t.Checksum)
	if err != nil {
		return origin{}, object, errors.Join(err, archive.store.Close())
	}
	return archive, object, nil
}

// openOrigin opens a location that the state names, and returns its key too.
func openOrigin(ctx context.Context, text string) (origin, string, error) {
	location, err := locate.Parse(text)
	if err != nil {
		return origin{}, "", err
	}
	opened, err := location.Open(ctx)
	return origin{store: opened, isLocal: location.IsLocal()}, location.Key, err
}

// merelyTouched returns a changed source as it is now, if it still holds what was sent:
// a chmod changes its version, and so does the removal of a hard link to it.
func (s *Sender) merelyTouched(ctx context.Context, t *sendstate.Transfer) (f source.File, is bool) {
	f = t.File
	f.Object = s.selection.Refresh(ctx, f, f.Object)
	if f.Version == t.File.Version {
		return f, false
	}
	is, err := s.holdsWhatWasSent(ctx, t, f)
	return f, is && err == nil
}

// wasDisposed reports whether a source that is missing is a single file that this run has
// sent, and then deleted or archived.
func (s *Sender) wasDisposed(ctx context.Context, top source.File) bool {
	if !s.removes() {
		return false
	}
	f := s.selection.AsFile(top.Root)
	routed, err := s.router.route(f, s.info(f))
	if err != nil {
		return false
	}
	t, err := s.latest(ctx, s.slots(f, routed)[0])
	return err == nil && t != nil && t.Run == s.job.Run && t.Source != sendstate.Present && s.isDelivered(t)
}

// syncDisposals covers an attempt that was killed between removing a source and
// syncing that: once the run is over, a source that came back would be sent again.
func (s *Sender) syncDisposals(ctx context.Context) error {
	query := sendstate.Tx.Leaving
	if s.removes() && s.settings.FollowSymlinks && !s.remembers() {
		query = sendstate.Tx.OfRun // the files behind a link are never Leaving
	}
	var last string
	return s.eachTransfer(ctx, query, func(t *sendstate.Transfer) error {
		if folder := filepath.Dir(t.File.Key); folder != last && !locate.IsURL(t.Location) {
			last = folder
			if archive, err := locate.Parse(t.Archive); t.Archive != "" && err == nil && archive.IsLocal() {
				syncNearest(filepath.Join(archive.Key, path.Dir(t.File.Relative)))
			}
			syncNearest(folder)
		}
		return nil
	})
}

// syncNearest syncs a folder, or the nearest one above it if it has gone, as a symlink does.
func syncNearest(folder string) {
	for errors.Is(durable.SyncFolder(folder), fs.ErrNotExist) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
}
