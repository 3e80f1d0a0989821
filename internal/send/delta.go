package send

import (
	"context"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// planDelta has a new transfer keep its signature, and makes it a delta if that pays. To find out, it reads the file.
func (p *planner) planDelta(ctx context.Context, t *sendstate.Transfer, q *job.Queue) error {
	stream, isStream := p.Input.(*input.Stream)
	mayBeLarge := isStream || t.File.Size >= decide.SmallestSigned
	// With shards, two versions may go to different receivers.
	if !p.Options.Delta || p.Options.DryRun || q.IsSharded || !mayBeLarge {
		return nil
	}
	t.Signs = true
	base, err := p.chooseBase(ctx, t)
	if base == nil || err != nil {
		return err
	}
	if isStream {
		if err := stream.KeepForDelta(p.Options.State); err != nil {
			return err
		}
	}
	origin := p.Input.Origin(t.File)
	found, err := p.Transmitter.Compare(ctx, t, origin, base)
	if found != nil && decide.GoesAsDelta(found, origin.IsCopyForDelta) {
		t.Delta = found
	} else {
		p.State.Deltas().Remove(t.ID, sendstate.Recipe)
	}
	return err
}

// chooseBase returns the earlier transfer whose signature a new one is compared with, or nil.
// It forgets the signatures that can no longer be chosen.
func (p *planner) chooseBase(ctx context.Context, t *sendstate.Transfer) (*sendstate.Transfer, error) {
	recent, err := sendstate.Get(ctx, p.State, func(tx sendstate.Tx) ([]*sendstate.Transfer, error) { return tx.Recent(t.Series) })
	if err != nil {
		return nil, err
	}
	deltas := p.State.Deltas()
	base := decide.Base(t, recent, func(earlier *sendstate.Transfer) bool {
		return deltas.Has(earlier.ID, sendstate.Pending) && !deltas.Has(earlier.ID, sendstate.Signature)
	})
	for _, older := range recent[slices.Index(recent, base)+1:] {
		deltas.Forget(older.ID)
	}
	if base == nil || !deltas.Has(base.ID, sendstate.Signature) {
		return nil, nil
	}
	return base, nil
}

// sendWhole sends the file of a delta that its receiver cannot use.
func (s *Sender) sendWhole(ctx context.Context, t *sendstate.Transfer) error {
	whole := s.job.Transmitter.Whole(t)
	if err := s.job.State.Do(ctx, func(tx sendstate.Tx) error { return tx.ReplaceDelta(t, whole) }); err != nil {
		return err
	}
	b := s.newBatch()
	b.onlyRecords = s.job.Options.KeepsWatching()
	b.tasks = []task{{Transfer: whole, action: decide.Resume}}
	if err := b.send(ctx); err != nil {
		return err
	}
	return s.recorder.Flush(ctx)
}
