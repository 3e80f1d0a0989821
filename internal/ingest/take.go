package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/modes"
)

// taking is one file on its way into the table, and out of its folder.
type taking struct {
	*Job
	file
	outcome Outcome
	// loading and leaving are its events, if it has them.
	loading, leaving *record
}

// takeInOrder holds a file of changes back behind an older one that is not ready, which else would come too late.
func (t *taking) takeInOrder(ctx context.Context) error {
	if !t.plan.IsMerge() || t.settings.Table.OrderBy != "" {
		return t.take(ctx)
	}
	series := t.place().Series()
	if older := t.waiting[series]; older != "" {
		return fmt.Errorf("%w, %s", errAwaitsOlder, older)
	}
	err := t.take(ctx)
	if !t.outcome.Loaded && isWait(err) {
		t.waiting[series] = t.url()
	}
	return err
}

// take loads a file, and deletes or archives it.
func (t *taking) take(ctx context.Context) error {
	if err := t.inspect(ctx); err != nil {
		return err
	}
	loaded := t.asSource(ctx)
	result, err := t.table.Load(ctx, loaded)
	t.outcome.Result = result
	if err != nil {
		t.loading = nil
		t.leaving = nil
		return err
	}
	t.outcome.Loaded = true
	if t.leaving == nil {
		return nil
	}
	hasGone, err := t.dispose(ctx)
	return errors.Join(err, t.table.Left(context.WithoutCancel(ctx), loaded, hasGone))
}

// inspect waits until a file that is to go is finished, and holds it against its control file.
func (t *taking) inspect(ctx context.Context) (err error) {
	if t.settings.After != source.Keep {
		if t.File, err = t.selection.AwaitFinished(ctx, t.File, t.settling); err != nil {
			return err
		}
	}
	if t.File, err = t.selection.Describe(ctx, t.File); err != nil {
		return err
	}
	t.outcome.Info = t.selection.Info(t.File)
	return t.selection.Check(ctx, &t.File)
}

func (t *taking) asSource(ctx context.Context) table.Source {
	loaded := table.Source{
		FileName: t.url(), Open: func() (io.ReadCloser, error) { return t.selection.Open(ctx, t.File) }, Announce: t.announce,
		Stamp: t.Version, StampIsProof: t.selection.VersionIsProof(t.File), Size: t.Size, ModTime: t.ModTime,
		Leaving: t.settings.After != source.Keep,
	}
	if t.outcome.Info.Permissions != "" {
		loaded.Limit = modes.Limit(t.Mode, t.selection.FolderModes(ctx, t.File))
	}
	if t.selection.Source(t.File).Features().Paths {
		loaded.RealName = table.InRealFolder(loaded.FileName)
	}
	return loaded
}

// announce returns the events to commit with the file's rows.
func (t *taking) announce(result table.Result) []table.Notice {
	if !result.Repeated {
		t.loading = t.rowsRecord(report.FileIngested, t.file, t.outcome.Info, result)
	} else if !result.IsSameFile {
		t.loading = t.rowsRecord(report.FileSkipped, t.file, t.outcome.Info, result)
	}
	if t.settings.After != source.Keep && result.Shortfall == "" {
		t.leaving = t.disposalRecord(t.file, t.outcome.Info, result.Digest)
	}
	return t.outbox.notices(t.records()...)
}

func (t *taking) records() (records []*record) {
	for _, r := range []*record{t.loading, t.leaving} {
		if r != nil {
			records = append(records, r)
		}
	}
	return records
}

func (t *taking) dispose(ctx context.Context) (hasGone bool, err error) {
	archivedAs, err := t.disposal.Dispose(ctx, t.File)
	if err == nil {
		t.leaving.hasGone(archivedAs)
		if t.loading != nil && archivedAs != "" {
			t.loading.Details["archivedAs"] = archivedAs
		}
		return true, nil
	}
	if errors.Is(err, source.ErrBehindLink) {
		t.behindLinks[t.Key] = t.Version
		err = nil
	} else {
		err = fmt.Errorf("its rows are loaded, but it could not be %sd: %w", t.settings.After, err)
	}
	untrue := t.leaving
	t.leaving = nil
	return false, errors.Join(err, t.outbox.withdraw(context.WithoutCancel(ctx), untrue))
}

// writeEvents follows take.
func (t *taking) writeEvents(ctx context.Context) error {
	if t.outcome.IsRefused() {
		t.loading = t.rowsRecord(report.FileRefused, t.file, t.outcome.Info, t.outcome.Result)
		t.loading.Reason = t.outcome.Reason()
		t.loading.Code = source.CodeOf(t.outcome.Err)
	}
	return t.outbox.write(ctx, t.records()...)
}

// removeLinks removes each symlink to a folder whose files are all loaded.
func (j *Job) removeLinks(ctx context.Context, files []file) error {
	tried := map[string]bool{}
	for _, f := range files {
		if j.behindLinks[f.Key] == "" {
			continue
		}
		if link := f.selection.LinkAbove(f.File); link != "" && !tried[link] {
			tried[link] = true
			if err := j.removeLink(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *Job) removeLink(ctx context.Context, behind file) error {
	var r *record
	announce := func(link source.File) error {
		r = newRecord(report.FileDeleted, behind, behind.selection.Info(link))
		r.Leaving = &leaving{Key: link.Key}
		return j.outbox.store(ctx, r)
	}
	isLoaded := func(f source.File) (bool, error) { return j.behindLinks[f.Key] == f.Version, nil }
	removed, err := behind.selection.RemoveLink(ctx, behind.File, isLoaded, announce)
	if removed == nil { // the next run withdraws what was announced
		return err
	}
	r.hasGone("")
	return errors.Join(err, j.outbox.write(context.WithoutCancel(ctx), r))
}
