package agent

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/internal/ranges"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// Files are recorded in batches, each with one sync, before their first piece goes.
const (
	batchFiles = 512
	batchBytes = 32 << 20
	batchTime  = 250 * time.Millisecond
)

// batch collects files whose transfers are decided and not yet recorded.
type batch struct {
	sender *Sender
	// left, if set, hears of each file that is not sent.
	left func(source.File, error)

	planned []plannedTransfer
	bytes   int64
	begun   time.Time
}

// plannedTransfer is a new transfer, or a known one that this run takes up.
type plannedTransfer struct {
	*sendstate.Transfer
	isNew bool
	// replaces is an unfinished transfer of the file that can no longer finish.
	replaces string
}

func (b *batch) leave(f source.File, problem error) {
	if b.left != nil {
		b.left(f, problem)
	} else {
		b.sender.leave(f, problem)
	}
}

// add fails only if no file can be sent any more.
func (b *batch) add(ctx context.Context, f source.File) error {
	planned, err := b.sender.plan(ctx, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		b.leave(f, err)
		return nil
	}
	if len(b.planned) == 0 {
		b.begun, b.bytes = time.Now(), 0
	}
	b.planned = append(b.planned, planned...)
	if b.bytes += f.Size; len(b.planned) >= batchFiles || b.bytes >= batchBytes || time.Since(b.begun) >= batchTime {
		return b.send(ctx)
	}
	return nil
}

func (b *batch) send(ctx context.Context) error {
	s, planned := b.sender, b.planned
	b.planned = nil
	if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return record(tx, planned) }); err != nil {
		return err
	}
	for _, p := range planned {
		var err error
		switch {
		case p.Stage == sendstate.Sending:
			err = s.sendRest(ctx, p.Transfer)
		case s.isDelivered(p.Transfer):
			s.keeper.dispose(p.Transfer)
		}
		if isQueueError(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		} else if err != nil {
			b.leave(p.File, err)
		}
	}
	return s.keeper.catchUp(ctx)
}

func record(tx sendstate.Tx, planned []plannedTransfer) error {
	for _, p := range planned {
		var err error
		if p.replaces != "" {
			err = tx.SetStage(p.replaces, sendstate.Failed)
		}
		if err == nil && p.isNew {
			err = tx.Insert(p.Transfer)
		} else if err == nil {
			err = tx.Adopt(p.Transfer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendRest publishes the pieces after the last confirmed one.
func (s *Sender) sendRest(ctx context.Context, t *sendstate.Transfer) error {
	publisher, err := s.router.lane(t.Queue).open(ctx)
	if err != nil {
		return err
	}
	if t.Confirmed > 0 {
		s.Log.Info("resuming " + s.name(t.File) + " after " + counted(t.Confirmed, "piece"))
	}
	f := s.keeper.follow(t)
	return s.transmit(ctx, pass{
		transfer: t, origin: s.originOf(t.File), wanted: ranges.Set{{First: t.Confirmed + 1, Last: ranges.Open}},
		publisher: publisher, done: f.hear, isLost: f.isLost,
	})
}

func (s *Sender) originOf(f source.File) origin {
	if s.stdin != nil {
		return origin{open: s.stdin.open}
	}
	o := origin{store: s.selection.Store(f), isLocal: s.selection.Source(f).IsLocal()}
	if s.selection.Verifies(f) {
		o.open = func(ctx context.Context) (io.ReadCloser, error) { return s.selection.Open(ctx, f) }
	}
	return o
}
