// Package dispose deletes or archives the sources that are safe elsewhere. decide.Policy.MayRemove
// says which those are.
package dispose

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// Disposer is safe for concurrent use.
type Disposer struct {
	job *job.Job

	mu sync.Mutex
	// links has the symlinks to folders behind which a file was delivered, with such a file for each.
	links map[string]source.File
}

// New returns the disposer of a job. If the job keeps its sources, it removes nothing.
func New(j *job.Job) *Disposer { return &Disposer{job: j, links: map[string]source.File{}} }

// removal is a source that may go.
type removal struct {
	*sendstate.Transfer
	// ids are those of its transfers to all its queues.
	ids []string
}

// Dispose removes the sources of delivered transfers, if they have reached their other queues too.
func (d *Disposer) Dispose(ctx context.Context, delivered []*sendstate.Transfer) error {
	if !d.job.Policy.Removes {
		return nil
	}
	removals, err := d.pick(ctx, delivered)
	if err != nil {
		return err
	}
	// After a crash, another file under one of these names must not pass for the old one,
	// and the event of each that has gone must still be written.
	err = d.job.State.Do(ctx, func(tx sendstate.Tx) error {
		for _, r := range removals {
			if err := errors.Join(tx.SetSources(r.ids[1:], sendstate.MaybeGone), tx.SetSources(r.ids[:1], sendstate.Leaving)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}

	var events []report.Event
	var gone, staying []string
	disposal := d.job.Files.NewDisposal()
	for _, r := range removals {
		event, hasGone := d.remove(ctx, disposal, r.Transfer)
		if event.Kind != "" {
			events = append(events, event)
		}
		if hasGone {
			gone = append(gone, r.ids...)
		} else if ctx.Err() == nil {
			staying = append(staying, r.ID)
		}
	}
	if err := d.job.Record(ctx, events...); err != nil {
		return err
	}
	return d.job.State.Do(ctx, func(tx sendstate.Tx) error {
		return errors.Join(tx.SetSources(gone, sendstate.Gone), tx.SetSources(staying, sendstate.MaybeGone))
	})
}

// pick returns each source that may go once. It leaves those behind a symlink to RemoveLinks.
func (d *Disposer) pick(ctx context.Context, delivered []*sendstate.Transfer) (removals []removal, err error) {
	isPicked := map[string]bool{}
	for _, t := range delivered {
		if isPicked[t.ID] {
			continue
		}
		ids, err := d.deliveredEverywhere(ctx, t)
		if err != nil {
			return nil, err
		}
		if len(ids) == 0 {
			continue
		}
		if link := d.job.Files.LinkAbove(t.File); link != "" {
			d.addLink(link, t.File)
			continue
		}
		removals = append(removals, removal{t, ids})
		for _, id := range ids {
			isPicked[id] = true
		}
	}
	return removals, nil
}

// deliveredEverywhere returns the ids under which a transfer's version of its file has reached
// its queues, its own first. It returns none unless the file may be removed.
func (d *Disposer) deliveredEverywhere(ctx context.Context, t *sendstate.Transfer) ([]string, error) {
	latest, err := sendstate.Get(ctx, d.job.State, func(tx sendstate.Tx) ([]*sendstate.Transfer, error) {
		if isLatest, err := tx.IsLatest(t); !isLatest {
			return nil, err // the file's fate is up to its newer transfer
		}
		latest := []*sendstate.Transfer{t}
		for _, series := range t.AllSeries {
			if series == t.Series {
				continue
			}
			other, err := tx.Latest(series)
			if err != nil {
				return nil, err
			}
			latest = append(latest, other)
		}
		return latest, nil
	})
	if err != nil || !d.job.Policy.MayRemove(t.File, latest) {
		return nil, err
	}
	var ids []string
	for _, t := range latest {
		ids = append(ids, t.ID)
	}
	return ids, nil
}

// remove deletes or archives one source, and reports on it. The event has no kind if there is nothing to say.
func (d *Disposer) remove(ctx context.Context, disposal *source.Disposal, t *sendstate.Transfer) (event report.Event, hasGone bool) {
	j := d.job
	var archivedAs string
	waiter := retry.Waiter{Log: j.Log, For: "room in the archive"}
	err := waiter.While(ctx, durable.IsFull, func() (err error) {
		archivedAs, err = disposal.Dispose(ctx, t.File)
		if !source.IsChanged(err) {
			return err
		}
		if f, is := j.Input.Retouched(ctx, t); is {
			archivedAs, err = disposal.Dispose(ctx, f)
		}
		return err
	})
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			event = d.reportKept(t, err)
		}
		return event, false
	}
	event = eventOf(t, archivedAs)
	if archivedAs == "" {
		j.Done(event, "deleted %s", j.Input.URL(t.File))
	} else {
		j.Done(event, "archived %s as %s", j.Input.URL(t.File), archivedAs)
	}
	j.CloseProblem(t.File, job.StepDispose)
	return event, true
}

func (d *Disposer) reportKept(t *sendstate.Transfer, err error) report.Event {
	j := d.job
	name := j.Input.URL(t.File)
	event := j.TransferEvent(report.FileKept, t, err)
	switch {
	case source.IsChanged(err) && j.Options.Watch:
		j.Warn(event, "%s is kept: it has changed since it was sent", name)
	case source.IsChanged(err):
		j.Fail(event, "%s is kept: it has changed since it was sent, so send it again", name)
	default:
		event.ReasonCode = fault.DisposalFailed
		j.FailFile(t.File, job.StepDispose, event, "%s was sent, but %s %s failed: %s", name, optionname.Of("after"), j.Options.After, report.WithoutPath(err, name))
		j.RetryLater(t.File)
	}
	return event
}

// eventOf needs only the record, so that any later run can write the event too.
func eventOf(t *sendstate.Transfer, archivedAs string) report.Event {
	info := fileinfo.Get(t.Template)
	info.Size = t.File.Size
	event := report.Event{
		Kind: report.FileDeleted, Time: time.Now().UTC(), TransferID: t.ID, StartTime: t.Template.StartTime.UTC(),
		TargetName: t.File.TargetName, SourceHost: t.Template.SourceHost, SourceFileInfo: &info,
	}
	if t.Archive != "" {
		event.Kind = report.FileArchived
	}
	if archivedAs != "" {
		event.TargetFileInfo = &report.Target{Path: archivedAs, Filename: path.Base(archivedAs), Size: t.File.Size}
	}
	event.ID = checksum.Key(string(event.Kind), t.ID)
	return event
}

// HasRemoved reports whether a source that is missing is a single file that this run has
// sent, and then deleted or archived.
func (d *Disposer) HasRemoved(ctx context.Context, root int) bool {
	j := d.job
	if !j.Policy.Removes {
		return false
	}
	t, err := d.latestOf(ctx, j.Files.AsFile(root))
	if err != nil || t == nil {
		return false
	}
	return t.Run == j.Stored.Run && t.Source != sendstate.Present && j.Policy.IsDelivered(t)
}

// latestOf returns the last transfer of a file to the first of its queues, or nil.
func (d *Disposer) latestOf(ctx context.Context, f source.File) (*sendstate.Transfer, error) {
	routing, err := d.job.Route(f)
	if err != nil {
		return nil, nil //nolint:nilerr // that was reported when it was to be sent
	}
	return d.job.Latest(ctx, routing.Series[0])
}
