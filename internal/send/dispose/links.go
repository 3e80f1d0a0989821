package dispose

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

func (d *Disposer) addLink(link string, behind source.File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.links[link] = behind
}

func (d *Disposer) takeLinks() map[string]source.File {
	d.mu.Lock()
	defer d.mu.Unlock()
	links := d.links
	d.links = map[string]source.File{}
	return links
}

// RemoveLinks removes the symlinks to folders behind which every file is delivered by now.
// Any other link is looked at again when its next file is delivered.
func (d *Disposer) RemoveLinks(ctx context.Context) error {
	for link, behind := range d.takeLinks() {
		if err := d.removeLink(ctx, link, behind); err != nil {
			return err
		}
	}
	return nil
}

func (d *Disposer) removeLink(ctx context.Context, link string, behind source.File) error {
	j := d.job
	var ids []string
	isSafe := func(f source.File) (bool, error) {
		t, err := d.latestOf(ctx, f)
		if err != nil || t == nil || t.File.Version != f.Version {
			return false, err
		}
		own, err := d.deliveredEverywhere(ctx, t)
		ids = append(ids, own...)
		return len(own) > 0, err
	}
	// The event comes first, since no later run could tell that the link was there.
	announce := func(link source.File) error { return j.Record(ctx, j.FileEvent(report.FileDeleted, link, nil)) }
	removed, err := j.Files.RemoveLink(ctx, behind, isSafe, announce)
	if err != nil {
		event := j.FileEvent(report.FileKept, behind, fault.Mark(fault.DisposalFailed, err))
		j.Fail(event, "the files behind %s were sent, but %s %s failed: %v", link, optionname.Of("after"), j.Options.After, err)
	}
	if removed == nil {
		return nil
	}
	j.Done(j.FileEvent(report.FileDeleted, *removed, nil), "deleted the symlink %s; the files that it led to stay", j.Input.URL(*removed))
	return j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(ids, sendstate.Gone) })
}
