package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table"
)

// Written events leave the bookkeeping this many at a time. A crash repeats those that had not.
const droppedAtOnce = 100

// outbox writes each event at least once. An event is stored in the table's bookkeeping
// no later than what it tells of happens, and dropped once the sink has it.
type outbox struct {
	sink    *report.Sink // nil if no events are wanted
	sinkKey string
	table   *table.Table

	position int64
	written  []string
	// unwritten has the events since the sink failed, so that they keep their order.
	unwritten []*record
}

// notices returns records as the table stores them.
func (o *outbox) notices(records ...*record) (notices []table.Notice) {
	if o.sink == nil {
		return nil
	}
	for _, r := range records {
		o.position = max(o.position+1, time.Now().UnixNano())
		notices = append(notices, table.Notice{ID: r.ID, Sink: o.sinkKey, Source: r.source, Position: o.position, Body: r.body()})
	}
	return notices
}

func (o *outbox) store(ctx context.Context, records ...*record) error {
	return o.table.UpdateNotices(ctx, o.notices(records...), nil)
}

// withdraw drops the record of something that did not happen after all.
func (o *outbox) withdraw(ctx context.Context, r *record) error {
	if o.sink == nil {
		return nil
	}
	return o.table.UpdateNotices(ctx, nil, []string{r.ID})
}

// write hands events to the sink. If that fails, they are stored for finish to try again.
func (o *outbox) write(ctx context.Context, records ...*record) error {
	if o.sink == nil {
		return nil
	}
	if len(o.unwritten) > 0 || o.send(ctx, records) != nil {
		o.unwritten = append(o.unwritten, records...)
		return o.store(ctx, records...)
	}
	if len(o.written) < droppedAtOnce {
		return nil
	}
	return o.dropWritten(ctx)
}

func (o *outbox) send(ctx context.Context, records []*record) error {
	var list []report.Event
	for _, r := range records {
		list = append(list, r.event())
	}
	if err := o.sink.Write(ctx, list...); err != nil {
		return err
	}
	for _, r := range records {
		o.written = append(o.written, r.ID)
	}
	return nil
}

func (o *outbox) dropWritten(ctx context.Context) error {
	ids := o.written
	o.written = nil
	return o.table.UpdateNotices(ctx, nil, ids)
}

// finish ends a run.
func (o *outbox) finish(ctx context.Context) error {
	err := o.send(ctx, o.unwritten)
	if err != nil {
		err = fmt.Errorf("the events could not be written, and are kept for the next run: %w", err)
	}
	return cmp.Or(err, o.dropWritten(ctx))
}

// writeLeftEvents writes the events that earlier runs with this sink, or of these sources, have left.
func (j *Job) writeLeftEvents(ctx context.Context) error {
	if j.outbox.sink == nil {
		return nil
	}
	notices, err := j.table.Notices(ctx)
	if err != nil {
		return err
	}
	var due []*record
	for _, notice := range notices {
		selection := j.sources.withKey(notice.Source)
		if selection == nil && notice.Sink != j.outbox.sinkKey {
			continue
		}
		r := &record{source: notice.Source}
		if err := json.Unmarshal([]byte(notice.Body), r); err != nil {
			return fmt.Errorf("the stored event %s is damaged: %w", notice.ID, err)
		}
		isDue, err := j.settle(ctx, r, selection)
		if err != nil {
			return err
		}
		if isDue {
			due = append(due, r)
		}
	}
	return j.outbox.write(ctx, due...)
}

// settle reports whether a stored event is true. It withdraws that of a file that has
// stayed, and leaves that of a file that it cannot look at to a later run.
func (j *Job) settle(ctx context.Context, r *record, selection *source.Selection) (isDue bool, err error) {
	if r.Leaving == nil {
		return true, nil
	}
	stat := source.StatOnDisk
	if selection != nil {
		stat = selection.Store(source.File{}).Stat
	} else if locate.IsURL(r.File.File) {
		return false, nil
	}
	now, err := stat(ctx, r.Leaving.Key)
	switch {
	case source.HasGone(r.Leaving.Version, now, err):
		r.hasGone(j.findArchived(ctx, r))
		return true, nil
	case err == nil:
		return false, j.outbox.withdraw(ctx, r)
	}
	return false, nil
}

// findArchived returns "" for a file that was deleted, or whose copy cannot be found.
func (j *Job) findArchived(ctx context.Context, r *record) string {
	address := r.Leaving.Archive
	if slices.ContainsFunc(j.sources, func(s *source.Selection) bool { return s.Archive() == address }) {
		address = j.settings.Archive // with its password
	}
	location, err := locate.Parse(address)
	if err != nil || r.Kind != report.FileArchived {
		return ""
	}
	archive, err := location.Open(ctx)
	if err != nil {
		return ""
	}
	defer archive.Close()
	_, sum, _ := strings.Cut(r.Leaving.Digest, ":")
	archived := source.File{Object: store.Object{Size: r.File.Size}, Relative: r.Leaving.Relative}
	object, err := source.FindArchived(ctx, archive, location.Key, archived, checksum.XXH64, sum)
	if err != nil {
		return ""
	}
	return archive.URL(object.Key)
}
